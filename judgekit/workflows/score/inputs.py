"""Which judge scores which items, and whether its certificate still lets it."""

from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from shlex import join

import pandas as pd

from judgekit.calibration.coding import ABSENT, hard_cases
from judgekit.calibration.correction.release_gate import ReleaseGate, plan_gate
from judgekit.calibration.correction.systems import Systems, shared_sources
from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.calibration.references import References, find_references
from judgekit.calibration.scope import outside_scope
from judgekit.calibration.slices import slice_columns
from judgekit.data.dataset import load_dataset
from judgekit.schema.base import now
from judgekit.schema.certificate import Certificate
from judgekit.schema.commands import FRESH_VERDICTS, option_words
from judgekit.schema.dataset import Dataset, Sampling, Sources
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.scoring import ScoreRequest
from judgekit.schema.tables import SYSTEM_COLUMNS, TEXT_COLUMNS
from judgekit.stats.bootstrap import Bools, Ints
from judgekit.store.certificates import read_certificate
from judgekit.store.ledger import read_ledger
from judgekit.workflows.certificates.sources import validate_command
from judgekit.workflows.judges import (
    Candidate,
    JudgeLike,
    certified_candidate,
    every_recorded_judge,
    name_candidate,
    naming_verdicts,
    recorded_judges,
    why_void,
)
from judgekit.workflows.labelled import Sampled, sampling_of


@dataclass(frozen=True)
class ScoreInputs:
    dataset: Dataset
    candidate: Candidate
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
        dataset = naming_verdicts(dataset, certificate.instrument.judge)
    if judge is None and (sources.verdicts or certificate.identity == "declared"):
        known = recorded_judges(dataset.verdicts)
        # Verdicts of another judge are not scored under the certified one's name.
        if known and certificate.instrument.judge.model not in known:
            judge = _only_recorded_judge(dataset)
    candidate = certified_candidate(certificate, path, request.options, judge, dataset.rubric)
    asked = {"orders": request.orders, "repeats": request.repeats}
    changes = {name: value for name, value in asked.items() if value is not None}
    candidate = replace(candidate, instrument=candidate.instrument.model_copy(update=changes))
    lapse, command = _why_lapsed(certificate, path, candidate, request)
    calibrated = not (lapse or request.uncalibrated)
    return ScoreInputs(dataset, candidate, path, certificate, lapse, command, calibrated)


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
        dataset, name_candidate(judge, dataset.rubric, request.options, orders, repeats)
    )


def _only_recorded_judge(dataset: Dataset) -> JudgeLike:
    known = every_recorded_judge(dataset)
    if len(known) > 1:
        raise InputError(
            f"{dataset.name} has verdicts of {name_some(known, 12)}. Pick one with --judge."
        )
    return known[0]


def _why_lapsed(
    certificate: Certificate, path: Path, candidate: Candidate, request: ScoreRequest
) -> tuple[str | None, str | None]:
    """The reason, and the command that would mend it."""
    certified, named = certificate.instrument.judge, Sources(rubric=request.sources.rubric)
    if candidate.is_recorded and certificate.identity == "measured":
        return (
            f"{path} certifies {certified.title} as judgekit calls it, and nothing shows that "
            "recorded verdicts are that judge's. Give the outputs without verdicts."
        ), None
    if void := why_void(certificate, path, candidate):
        # Another recorded judge has verdicts on these items, which are not the labelled ones.
        is_stranger = candidate.is_recorded and candidate.instrument.judge.model != certified.model
        return (
            f"The fingerprint no longer matches: {void}. Go back to what was certified "
            f"({certified.title}), or run `judgekit validate` on the change."
        ), None if is_stranger else validate_command(certificate, path, candidate, named)
    drifted = certificate.drifted
    if drifted is None and certificate.identity == "measured":
        # The drift may have been found under another certificate, or another copy of this one.
        known = read_ledger().drifts.get(certificate.fingerprint)
        fresh_since = max(certificate.issued, certificate.replies_since or certificate.issued)
        drifted = known if known and known > fresh_since else None
    if drifted:
        return (
            f"An audit found drift on {drifted:%Y-%m-%d}, so {path} no longer describes this "
            "judge. Run `judgekit validate` again."
        ), validate_command(certificate, path, candidate, named)
    days = candidate.instrument.rubric.audit_every_days
    if (age := now() - certificate.last_checked) > timedelta(days=days):
        return (
            f"The audit is overdue: the judge was last checked {age.days:,} days ago, and the "
            f"rubric allows {days}. Run `judgekit audit` on {path}."
        ), join(["judgekit", "audit", str(path), *_audit_options(certificate, request)])
    return None, None


def _audit_options(certificate: Certificate, request: ScoreRequest) -> list[str]:
    """An audit reaches the judge as this run would have."""
    if certificate.identity == "declared":
        return ["--verdicts", FRESH_VERDICTS]
    options = request.options
    given = {
        "--judge": request.judge,
        "--api-base": options.api_base,
        "--api-key-env": options.api_key_env,
    }
    return [*option_words(given.items())] + ["--trust"] * options.trust


@dataclass(frozen=True)
class ScoreSetup:
    references: dict[str, References]
    sampling: Sampling
    sampled: Sampled
    groups: Ints | None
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

    declared = request.sampling or dataset.card.sampling
    sampled = sampling_of(dataset, declared)
    references = {c.name: find_references(items, dataset.labels, c) for c in rubric.criteria}
    # Items that name no system are gated by way of the overall score.
    gated = [*systems.names, *([None] if (systems.sides == ABSENT).all(axis=0).any() else [])]
    gate = plan_gate(request.minimum, rubric, gated, look_alpha(1 + sampled.top_ups, judges=1))
    for criterion, _ in gate:
        if (references[criterion].code[usual] == ABSENT).all():
            raise InputError(
                f'--min needs human labels on "{criterion}" for a random sample of these items, '
                "since a judge's error rates do not carry over to a new system. Score without "
                "--min, fill the sheet from `judgekit labels sample`, and give it with --human."
            )

    unmeasured = pd.Series(pd.NA, index=items.index, dtype="str")
    if inputs.calibrated and inputs.certificate:
        unmeasured = outside_scope(inputs.certificate.scope, items, rubric)
    return ScoreSetup(
        references=references,
        sampling="by-verdict" if sampled.weights is not None else declared or "random",
        sampled=sampled,
        groups=shared_sources(items),
        unmeasured=unmeasured,
        usual=usual,
        facts=facts,
        slices=slices.drop(columns=unasked),
        systems=systems,
        gate=gate,
    )
