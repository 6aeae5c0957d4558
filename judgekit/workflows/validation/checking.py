"""All that can be found wrong with a validation before a call is paid for."""

from collections.abc import Sequence

import pandas as pd

from judgekit.calibration.gate import check_gate
from judgekit.calibration.holdout import leaked_examples
from judgekit.calibration.slices import check_slices, slice_columns
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.metrics import Gate
from judgekit.store.files import check_writable
from judgekit.workflows.caller import Caller
from judgekit.workflows.validation.lineup import Entrant
from judgekit.workflows.validation.request import Choices
from judgekit.workflows.validation.study import Study


def check_validation(
    caller: Caller, entrants: Sequence[Entrant], study: Study, choices: Choices
) -> None:
    items = study.items(study.to_judge)
    weighs_by_verdict = study.sampling == "by-verdict" and study.weights is None
    if weighs_by_verdict and len(study.labelled.rows) == len(items):
        raise InputError(
            "Sampling is by-verdict, but every item is labelled, so how common each verdict is "
            "cannot be told. Give the whole set that the labels were drawn from."
        )
    if weighs_by_verdict and choices.stop_early:
        raise InputError(
            "Labels picked by verdict are weighted by the verdicts on all items, so the run "
            "cannot stop early. Leave --stop-early out."
        )
    check_slices(study.dataset.items, choices.by)
    for entrant in entrants:
        rubric = entrant.rubric
        for gate in (rubric.gate, choices.gate):
            check_gate(gate, rubric)
            _check_gated_slices(gate, study.dataset.items)
        if entrant.probed_items and entrant.candidate.is_recorded:
            raise InputError(
                f"Probes ask the judge again, and {entrant.candidate.title} is only recorded. "
                "Name a live judge with --judge, or leave out --probe and any gate on a probe."
            )
        check_writable(entrant.certificate_path)
        if study.split != "dev" and (leaked := leaked_examples(rubric, items)):
            place, item = leaked[0]
            raise InputError(
                f'{entrant.rubric_file or rubric.name}, example {place}: this is item "{item}", '
                "on which the judge is about to be tested. Take examples from a dev split "
                "(`judgekit labels split`), or remove the item."
            )
        caller.check(entrant.candidate, study.dataset, items, choices.dry_run)


def _check_gated_slices(gate: Gate, items: pd.DataFrame) -> None:
    for column, values in gate.slices.items():
        known = slice_columns(items, [column])[column].unique().tolist()
        if unknown := [value for value in values if value not in known]:
            hint = did_you_mean(unknown[0], known) or f" Choose from {name_some(known, 10)}."
            raise InputError(f'gate.slices: no item has {column} "{unknown[0]}".{hint}')
