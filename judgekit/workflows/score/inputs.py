"""What a score needs before its first call: the judge, its certificate, and the items."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from judgekit.calibration.correction.release_gate import ReleaseGate, plan_gate
from judgekit.calibration.correction.systems import Systems
from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.outcome_codes import ABSENT, hard_cases
from judgekit.calibration.scope import outside_scope
from judgekit.calibration.slices import slice_columns
from judgekit.data.dataset import load_dataset
from judgekit.judging.judges.protocol import Grader
from judgekit.judging.judges.recorded import (
    every_recorded_judge,
    name_in_files,
    naming_verdicts,
    recorded_judges,
)
from judgekit.schema.certificate import Certificate
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.judge import JudgeLike
from judgekit.schema.scoring import ScoreRequest
from judgekit.schema.tables import SYSTEM_COLUMNS, TEXT_COLUMNS
from judgekit.stats.bootstrap import Bools
from judgekit.store.certificates import read_certificate
from judgekit.workflows.certificates.sources import audit_command, validate_command
from judgekit.workflows.certificates.status import CertificateStatus
from judgekit.workflows.judges import certified_grader, named_grader
from judgekit.workflows.labelled_items import read_labelled


@dataclass(frozen=True)
class ScoreInputs:
    dataset: Dataset
    grader: Grader
    path: Path | None = None
    certificate: Certificate | None = None
    lapse: str | None = None
    """Why the certificate no longer holds, and what would mend that."""
    next_command: str | None = None
    calibrated: bool = False


def read_inputs(request: ScoreRequest) -> ScoreInputs:
    if request.certificate is None:
        return _without_certificate(request)
    path, sources = Path(request.certificate), request.sources
    certificate = read_certificate(path)
    dataset = load_dataset(replace(sources, rubric=sources.rubric or certificate.instrument.rubric))
    judge = request.judge
    if judge is None:
        dataset = naming_verdicts(dataset, name_in_files(certificate.instrument.judge))
    if judge is None and (sources.verdicts or certificate.identity == "declared"):
        known = recorded_judges(dataset.verdicts)
        # Verdicts of another judge are not scored under the certified one's name.
        if known and name_in_files(certificate.instrument.judge) not in known:
            judge = _only_recorded_judge(dataset)
    grader = certified_grader(
        certificate, path, request.options, judge, dataset.rubric, sources.threshold
    )
    asked = {"orders": request.orders, "repeats": request.repeats}
    changes = {name: value for name, value in asked.items() if value is not None}
    grader = grader.changed(**changes)
    inputs = ScoreInputs(dataset, grader, path, certificate)
    lapse = CertificateStatus(certificate, path, grader).lapse()
    if lapse is None:
        return replace(inputs, calibrated=not request.uncalibrated)
    mending = None
    if lapse.remedy == "validate":
        mending = validate_command(certificate, path, grader, Sources(rubric=sources.rubric))
    elif lapse.remedy == "audit":
        mending = audit_command(certificate, path, request.judge, request.options)
    return replace(inputs, lapse=lapse.reason, next_command=mending)


def _without_certificate(request: ScoreRequest) -> ScoreInputs:
    if not request.uncalibrated:
        raise InputError(
            "Scoring needs a certificate: give --certificate FILE, which `judgekit validate` "
            "writes. To score with a judge that nobody has checked, add --uncalibrated."
        )
    dataset = load_dataset(request.sources)
    judge = request.judge or _only_recorded_judge(dataset)
    orders, repeats = request.orders or "both", request.repeats or 1
    return ScoreInputs(
        dataset,
        named_grader(
            judge,
            dataset.rubric,
            request.options,
            orders,
            repeats,
            threshold=request.sources.threshold,
        ),
    )


def _only_recorded_judge(dataset: Dataset) -> JudgeLike:
    known = every_recorded_judge(dataset)
    if len(known) > 1:
        raise InputError(
            f"{dataset.name} has verdicts of {name_some(known, 12)}. Pick one with --judge."
        )
    return known[0]


@dataclass(frozen=True)
class ScoreSetup:
    labelled: LabelledItems
    unmeasured: pd.Series
    """Why each item is outside the certificate's scope, or NA."""
    usual: Bools
    """The items that are no hard cases. What follows is about these alone."""
    facts: pd.DataFrame
    """Their columns, but for the texts."""
    slices: pd.DataFrame
    systems: Systems
    gate: ReleaseGate


def prepare_scoring(request: ScoreRequest, inputs: ScoreInputs) -> ScoreSetup:
    dataset, rubric = inputs.dataset, inputs.dataset.rubric
    items = dataset.items
    usual = ~hard_cases(items)
    if not usual.any():
        raise InputError(f"{dataset.name} has nothing to score but hard cases. Add usual items.")
    facts = items[[name for name in items if name not in TEXT_COLUMNS]][usual]
    systems = Systems(facts, rubric.mode == "pairwise")
    slices = slice_columns(items, request.by)[usual]
    unasked = [name for name in SYSTEM_COLUMNS if name in slices and name not in request.by]

    labelled = read_labelled(dataset, request.sampling)
    if dataset.labels.empty:
        labelled = replace(labelled, sampling="random")
    # Items that name no system are gated by way of the overall score.
    gated = [*systems.names, *([None] if (systems.sides == ABSENT).all(axis=0).any() else [])]
    gate = plan_gate(request.minimum, rubric, gated, look_alpha(1 + labelled.top_ups, judges=1))
    for criterion, _ in gate:
        if (labelled.references[criterion].code[usual] == ABSENT).all():
            raise InputError(
                f'--min needs human labels on "{criterion}" for a random sample of these items, '
                "since a judge's error rates do not carry over to a new system. Score without "
                "--min, fill the sheet from `judgekit labels sample`, and give it with --human."
            )

    unmeasured = pd.Series(pd.NA, index=items.index, dtype="str")
    if inputs.calibrated and inputs.certificate:
        unmeasured = outside_scope(inputs.certificate.scope, items, rubric)
    return ScoreSetup(
        labelled=labelled,
        unmeasured=unmeasured,
        usual=usual,
        facts=facts,
        slices=slices.drop(columns=unasked),
        systems=systems,
        gate=gate,
    )
