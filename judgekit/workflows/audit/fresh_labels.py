"""`audit --human`: the certificate's gate on fresh labels, and whether the raters moved."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.calibration.coding import ABSENT, group_codes, places
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.drift.anchor_audit import compare_humans
from judgekit.calibration.drift.anchors import Codes, decode, text_checksums
from judgekit.calibration.gate.assessment import assess
from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.calibration.references import find_references
from judgekit.calibration.slices import check_slices
from judgekit.calibration.verdicts import combine_calls
from judgekit.data.dataset import load_dataset
from judgekit.schema.auditing import HumanShift
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.metrics import PROBE_METRICS, Gate
from judgekit.schema.rubric import Criterion
from judgekit.schema.validation import CriterionResult
from judgekit.stats.bootstrap import Bools, Design
from judgekit.workflows.audit.inputs import AuditInputs
from judgekit.workflows.judges import naming_verdicts
from judgekit.workflows.labelled import Study, prepare_study
from judgekit.workflows.validate.request import ValidateOptions

_MOST_LACKING = 0.05


def read_fresh_labels(inputs: AuditInputs) -> Study | None:
    request = inputs.request
    if not request.sources.human:
        return None
    named = request.sources
    columns = {**inputs.sources.columns, **named.columns}
    sources = replace(inputs.sources, human=named.human, columns=columns)
    dataset = _new_traffic(inputs, sources) or load_dataset(sources)
    gated = [column for each in inputs.certificate.results for column in _gate_of(each).slices]
    check_slices(dataset.items, gated)
    dataset = naming_verdicts(dataset, inputs.candidate.instrument.judge)
    study = prepare_study(dataset, ValidateOptions(sampling=request.sampling))
    if inputs.candidate.is_recorded:
        _check_replies(study, inputs.candidate.instrument.judge.model)
    return study


def _check_replies(study: Study, model: str) -> None:
    """A verdict file that lacks these items would fail the gate, and latch a drift that is none."""
    calls, ids = study.dataset.verdicts, study.dataset.items["id"].iloc[study.labelled.rows]
    replied = (calls["judge"] == model.removeprefix("recorded/")) & ~calls["status"].isin(["error"])
    lacking = ids[~ids.isin(calls["id"][replied])]
    if len(lacking) > _MOST_LACKING * len(ids):
        raise InputError(
            f"{model} has no verdict on {len(lacking):,} of the {len(ids):,} freshly labelled "
            f"items: {name_some(lacking)}. Give them with --verdicts, or beside the labels in a "
            "judge column."
        )


def _new_traffic(inputs: AuditInputs, sources: Sources) -> Dataset | None:
    """The fresh labels as a dataset of their own, if they bring texts that the old one lacks."""
    with suppress(InputError):  # they cannot stand alone; read with the dataset, any fault is named
        verdicts = inputs.request.sources.verdicts
        own = load_dataset(replace(sources, dataset=None, items=None, verdicts=verdicts))
        labelled = own.items[own.items["id"].isin(own.labels["id"])]
        if text_checksums(labelled, own.rubric) and not _known(inputs, labelled).all():
            return own
    return None


def _known(inputs: AuditInputs, items: pd.DataFrame) -> Bools:
    """Which of these items the certified dataset has, with the same texts."""
    old = inputs.dataset.items
    place = places(items["id"], old["id"])
    known: Bools = place != ABSENT
    for column in set(inputs.dataset.rubric.show) & set(items) & set(old):
        known &= items[column].fillna("").to_numpy() == old[column].fillna("").to_numpy()[place]
    return known


def rerun_gate(
    inputs: AuditInputs, study: Study, calls: pd.DataFrame
) -> tuple[CriterionResult, ...]:
    items, results = study.dataset.items, []
    for certified in inputs.certificate.results:
        criterion = study.dataset.rubric.criterion(certified.criterion)
        comparison = Comparison(
            inputs.candidate.title,
            criterion,
            items,
            study.references[criterion.name],
            combine_calls(items, calls, criterion),
            study.sampling,
            study.weights,
        )
        gate, criteria = _gate_of(certified), len(study.references)
        by = [*dict.fromkeys([*inputs.request.by, *gate.slices])]
        results.append(assess(comparison, gate, look_alpha(1, 1), by, criteria=criteria))
    return tuple(results)


def _gate_of(certified: CriterionResult) -> Gate:
    """The thresholds that the judge was held to, but for the probes, which labels do not move."""
    sides: dict[str, dict[str, float]] = {"min": {}, "max": {}}
    slices: dict[str, dict[str, None]] = {}
    for check in certified.gate:
        if check.slice:
            column, _, value = check.slice.partition("=")
            slices.setdefault(column, {})[value] = None
        elif check.metric not in PROBE_METRICS:
            sides[check.side][check.metric] = check.threshold
    named = {column: tuple(values) for column, values in slices.items()}
    return Gate(min=sides["min"], max=sides["max"], slices=named)


def human_shifts(inputs: AuditInputs, study: Study) -> dict[str, HumanShift | None]:
    items = study.dataset.items
    return {
        criterion.name: compare_humans(
            _certified_references(inputs, items, criterion),
            study.references[criterion.name].code.astype(np.int16),
            criterion,
            Design(group_codes(items)),
        )
        for criterion in study.dataset.rubric.criteria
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
