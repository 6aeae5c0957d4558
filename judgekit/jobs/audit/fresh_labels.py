"""`audit --human`: the certificate's gate on fresh labels, and whether the raters moved."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from judgekit.calibration.evaluation import Evaluation, Gates, evaluate
from judgekit.calibration.gate.thresholds import check_sampling, for_sampling
from judgekit.calibration.item_key import text_keys
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.sampling import among, weigh_labels
from judgekit.calibration.outcome_codes import ABSENT, places
from judgekit.calibration.references import find_references
from judgekit.calibration.slices import check_slices
from judgekit.certificates.drift.anchors import Codes, decode, text_checksums
from judgekit.data.dataset import load_dataset
from judgekit.jobs.audit.anchor_audit import compare_humans
from judgekit.jobs.audit.inputs import AuditInputs
from judgekit.jobs.audit.result import HumanShift
from judgekit.jobs.judges import fitted_on
from judgekit.jobs.labelled_items import designs_of, noisy_elsewhere, read_test_items
from judgekit.judging.judges.recorded import (
    name_in_files,
    naming_verdicts,
    recorded_calls,
    recorded_members,
)
from judgekit.judging.session import Session
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.base import updated
from judgekit.schema.certificate import Certificate
from judgekit.schema.choices import Sampling
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.gate import Gate
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Bools

_MOST_LACKING = 0.05


@dataclass(frozen=True)
class FreshLabels:
    sources: Sources
    dataset: Dataset
    labelled: LabelledItems
    gates: Gates
    """The certificate's, as they apply to labels that were picked like these."""


def read_fresh_labels(inputs: AuditInputs) -> FreshLabels | None:
    options = inputs.options
    if not options.sources.human:
        return None
    named = options.sources
    columns = {**inputs.sources.columns, **named.columns}
    sources = replace(inputs.sources, human=named.human, columns=columns, is_certified=False)
    sources = replace(sources, since=named.since or sources.since, until=None)
    alone = replace(sources, dataset=None, items=None, verdicts=named.verdicts, since=named.since)
    if given := inputs.with_traffic:
        alone = replace(alone, dataset=given.sources.dataset, items=given.sources.items)
        alone = replace(alone, verdicts=given.sources.verdicts, columns=named.columns)
    traffic = load_dataset(alone) if given else _new_traffic(inputs, alone)
    sources, dataset = (alone, traffic) if traffic else (sources, load_dataset(sources))
    gated = [column for gate in inputs.certificate.gates.values() for column in gate.slices]
    check_slices(dataset.items, gated)
    judge = inputs.runner.instrument.judge
    dataset = naming_verdicts(dataset, name_in_files(judge))
    fitted = fitted_on([judge], [inputs.runner.instrument.rubric])
    labelled = read_test_items(dataset, options.sampling, fitted_on=fitted)
    if traffic:
        labelled = _weighted_for_their_pool(labelled, dataset)
    gates = {
        row.criterion: _gate_for(inputs.certificate, row, labelled.sampling)
        for row in inputs.certificate.results
    }
    fresh = FreshLabels(sources, replace(dataset, items=labelled.items), labelled, gates)
    for model in recorded_members(judge):
        _check_replies(fresh, model)
    return fresh


def _gate_for(certificate: Certificate, certified: CriterionResult, sampling: Sampling) -> Gate:
    criterion = certificate.instrument.rubric.criterion(certified.criterion)
    gate = certificate.gates[criterion.name]
    least = for_sampling(gate.min or {}, criterion, sampling)
    for name, limit in least.items():
        then = certified.metrics.get(name)
        # An unchanged judge would fail, and that would latch a drift that is none.
        if limit != (gate.min or {}).get(name) and then and then.value < limit:
            raise InputError(
                f"Items that were picked by label need {name} of {limit:g} in place of kappa, but "
                f'on "{criterion.name}" the judge was certified with {then}. Label a random '
                "sample, or one from `judgekit labels sample`."
            )
    gate = updated(gate, min=least)
    check_sampling(gate, criterion, sampling)
    return gate


def _check_replies(fresh: FreshLabels, model: str) -> None:
    """A verdict file that lacks these items would fail the gate, and latch a drift that is none."""
    calls = recorded_calls(fresh.dataset.verdicts, [model])
    ids = fresh.labelled.items["id"].iloc[fresh.labelled.rows]
    lacking = ids[~ids.isin(calls["id"][~calls["status"].isin(["error"])])]
    if len(lacking) > _MOST_LACKING * len(ids):
        raise InputError(
            f"{model} has no verdict on {len(lacking):,} of the {len(ids):,} freshly labelled "
            f"items: {name_some(lacking)}. Give them with --verdicts, or beside the labels in a "
            "judge column."
        )


def _new_traffic(inputs: AuditInputs, sources: Sources) -> Dataset | None:
    """The fresh labels as a dataset of their own, if they bring items that the old one lacks."""
    with suppress(InputError):  # they cannot stand alone; read with the dataset, any fault is named
        own = load_dataset(sources)
        labelled = own.items[own.items["id"].isin(own.labels["id"])]
        has_verdicts = len(own.verdicts) and not inputs.runner.traits.live
        is_whole = text_checksums(labelled, own.rubric) or has_verdicts
        if is_whole and not _known(inputs, labelled).all():
            return own
    return None


def _weighted_for_their_pool(labelled: LabelledItems, dataset: Dataset) -> LabelledItems:
    """A sheet alone lacks the items that it was drawn from, among which rare verdicts are rarer."""
    items, designs = labelled.items.filter(["id", "hard_case"]), designs_of(dataset)
    designs = [each for each in designs if among(items, each.drawn).any()]
    pool = {id_ for design in designs for each in design.strata for id_ in each.items}
    if not (absent := sorted(pool - {*dataset.items["id"]})):
        return labelled
    whole = pd.concat([items, pd.DataFrame({"id": absent}, dtype="str")], ignore_index=True)
    if "hard_case" in whole:
        whole["hard_case"] = whole["hard_case"].eq(True)
    weights, _ = weigh_labels(whole, among(whole, dataset.labels["id"]), designs)
    if weights is None:
        return labelled
    return replace(labelled, weights=weights[: len(items)], sampling="by-verdict", is_declared=True)


def _known(inputs: AuditInputs, items: pd.DataFrame) -> Bools:
    """Which of these items the certified dataset has, with the same texts."""
    old = inputs.dataset.items
    place = places(items["id"], old["id"])
    shown = [name for name in inputs.dataset.rubric.show if name in items and name in old]
    known: Bools = (place != ABSENT) & (text_keys(items, shown) == text_keys(old, shown)[place])
    return known


def rerun_gate(inputs: AuditInputs, fresh: FreshLabels, session: Session) -> Evaluation:
    gated = [column for gate in fresh.gates.values() for column in gate.slices]
    by = [*dict.fromkeys([*inputs.options.slices, *gated])]
    session = session.on(fresh.dataset)
    rerun = evaluate(inputs.runner, fresh.labelled, fresh.gates, session, by=by, diagnostics=False)
    noisy = noisy_elsewhere(fresh.sources, fresh.dataset, (row.metrics for row in rerun.results))
    return replace(rerun, findings=(*rerun.findings, *noisy))


def human_shifts(inputs: AuditInputs, labelled: LabelledItems) -> dict[str, HumanShift | None]:
    items = labelled.items
    return {
        criterion.name: compare_humans(
            _certified_references(inputs, items, criterion),
            labelled.references[criterion.name].code.astype(np.int16),
            criterion,
            labelled.grouping.design(),
        )
        for criterion in labelled.criteria
    }


def _certified_references(inputs: AuditInputs, items: pd.DataFrame, criterion: Criterion) -> Codes:
    """The certificate keeps the anchors'; the dataset has the rest, if its labels are unchanged."""
    certificate, dataset = inputs.certificate, inputs.dataset
    certified = {file.sha256 for file in certificate.dataset.files}
    labelling = [file for file in dataset.files if file.role in ("dataset", "human")]
    references = np.full(len(items), ABSENT, dtype=np.int16)
    if all(file.sha256 in certified for file in labelling):
        references[:] = find_references(items, dataset.labels, criterion).code
    anchor = places(items["id"], inputs.anchors["id"])
    kept = decode(certificate.baseline.references[criterion.name], criterion)
    references[anchor != ABSENT] = kept[anchor[anchor != ABSENT]]
    return np.where(_known(inputs, items), references, ABSENT)
