"""All that can be found wrong with a validation before a call is paid for."""

from collections.abc import Sequence

from judgekit.calibration.gate import check_gate
from judgekit.calibration.holdout import leaked_examples
from judgekit.calibration.slices import check_slices
from judgekit.schema.errors import InputError
from judgekit.workflows.caller import Caller
from judgekit.workflows.validation.lineup import Entrant
from judgekit.workflows.validation.request import Choices
from judgekit.workflows.validation.study import Study


def check_validation(
    caller: Caller, entrants: Sequence[Entrant], study: Study, choices: Choices
) -> None:
    items = study.items(study.to_judge)
    if choices.probe and all(entrant.candidate.is_recorded for entrant in entrants):
        raise InputError(
            "--probe asks the judge again, which recorded verdicts cannot do. Name a live judge "
            "with --judge, or leave --probe out."
        )
    if choices.stop_early and study.sampling == "by-verdict" and study.weights is None:
        raise InputError(
            "Labels picked by verdict are weighted by the verdicts on all items, so the run "
            "cannot stop early. Leave --stop-early out."
        )
    check_slices(study.dataset.items, choices.by)
    for entrant in entrants:
        rubric = entrant.rubric
        for gate in (rubric.gate, choices.gate):
            check_gate(gate, rubric)
            if gate.slices:
                check_slices(study.dataset.items, list(gate.slices))
        if study.split != "dev" and (leaked := leaked_examples(rubric, items)):
            place, item = leaked[0]
            raise InputError(
                f'{entrant.rubric_file or rubric.name}, example {place}: this is item "{item}", '
                "on which the judge is about to be tested. Take examples from a dev split "
                "(`judgekit labels split`), or remove the item."
            )
        caller.check(entrant.candidate, study.dataset, items, choices.dry_run)
