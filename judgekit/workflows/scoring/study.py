"""All that is settled about a run of `score` before its first call."""

from dataclasses import dataclass

import pandas as pd

from judgekit.calibration.coding import ABSENT, hard_cases
from judgekit.calibration.gate import look_alpha
from judgekit.calibration.references import References, find_references
from judgekit.calibration.release import Plan, plan_gate
from judgekit.calibration.scope import outside_scope
from judgekit.calibration.slices import slice_columns
from judgekit.calibration.systems import Systems, shared_sources
from judgekit.schema.dataset import Sampling
from judgekit.schema.errors import InputError
from judgekit.schema.scoring import ScoreRequest
from judgekit.schema.tables import SYSTEM_COLUMNS, TEXT_COLUMNS
from judgekit.stats.leaning import Bools, Ints
from judgekit.workflows.sampled import Sampled, sampling_of
from judgekit.workflows.scoring.permit import Permit


@dataclass(frozen=True)
class Study:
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
    gate: Plan


def prepare_study(request: ScoreRequest, permit: Permit) -> Study:
    dataset, rubric = permit.dataset, permit.dataset.rubric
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
    if permit.calibrated and permit.certificate:
        unmeasured = outside_scope(permit.certificate.scope, items, rubric)
    return Study(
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
