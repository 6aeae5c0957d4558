"""`audit --human`: the certificate's gate on fresh labels, and whether the raters moved."""

from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.calibration.anchors import Codes, decode
from judgekit.calibration.assessment import assess
from judgekit.calibration.audits import compare_humans
from judgekit.calibration.coding import ABSENT, group_codes, places
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.gate import look_alpha
from judgekit.calibration.references import find_references
from judgekit.calibration.slices import check_slices
from judgekit.calibration.verdicts import combine_calls
from judgekit.data.dataset import load_dataset
from judgekit.schema.auditing import HumanShift
from judgekit.schema.metrics import PROBE_METRICS, Gate
from judgekit.schema.rubric import Criterion
from judgekit.schema.validation import CriterionResult
from judgekit.stats.leaning import Design
from judgekit.workflows.auditing.setting import Setting
from judgekit.workflows.validation.request import Choices
from judgekit.workflows.validation.study import Study, prepare_study


def read_fresh_labels(setting: Setting) -> Study | None:
    request = setting.request
    if not request.sources.human:
        return None
    dataset = load_dataset(replace(setting.sources, human=request.sources.human))
    gated = [column for each in setting.certificate.results for column in _gate_of(each).slices]
    check_slices(dataset.items, gated)
    return prepare_study(dataset, Choices(sampling=request.sampling))


def rerun_gate(setting: Setting, study: Study, calls: pd.DataFrame) -> tuple[CriterionResult, ...]:
    items, results = study.dataset.items, []
    for certified in setting.certificate.results:
        criterion = study.dataset.rubric.criterion(certified.criterion)
        comparison = Comparison(
            setting.candidate.title,
            criterion,
            items,
            study.references[criterion.name],
            combine_calls(items, calls, criterion),
            study.sampling,
            study.weights,
        )
        gate, criteria = _gate_of(certified), len(study.references)
        by = [*dict.fromkeys([*setting.request.by, *gate.slices])]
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


def human_shifts(setting: Setting, study: Study) -> dict[str, HumanShift | None]:
    items = study.dataset.items
    return {
        criterion.name: compare_humans(
            _certified_references(setting, items, criterion),
            study.references[criterion.name].code.astype(np.int16),
            criterion,
            Design(group_codes(items)),
        )
        for criterion in study.dataset.rubric.criteria
    }


def _certified_references(setting: Setting, items: pd.DataFrame, criterion: Criterion) -> Codes:
    """The certificate keeps the anchors'; the dataset has the rest, if its labels are unchanged."""
    certificate, dataset = setting.certificate, setting.dataset
    certified = {file.sha256 for file in certificate.dataset.files}
    labelling = [file for file in dataset.files if file.role in ("dataset", "human")]
    references = np.full(len(items), ABSENT, dtype=np.int16)
    if all(file.sha256 in certified for file in labelling):
        references[:] = find_references(items, dataset.labels, criterion).code
    anchor = places(items["id"], setting.anchors["id"])
    kept = decode(certificate.baseline.references[criterion.name], criterion)
    return np.where(anchor == ABSENT, references, kept[anchor])
