"""What a system's outputs took, from the items' own `cost` and `latency`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.calibration.groups import stored_groups
from judgekit.calibration.outcome_codes import hard_cases
from judgekit.jobs.score.correction.poststratification import (
    Sample,
    draw_mean,
    fold_groups,
    post_stratify,
)
from judgekit.jobs.score.correction.scored_items import Systems
from judgekit.jobs.score.releases.result import System
from judgekit.jobs.score.releases.sides import scored_rows
from judgekit.schema.base import updated
from judgekit.schema.estimate import Estimate
from judgekit.schema.rubric import Rubric
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.stats.bootstrap import Design, Floats, Measured
from judgekit.stats.means import quantile

EXPENSES = ("cost", "latency")
UNNAMED = "all"


def expenses_by_system(rows: pd.DataFrame, rubric: Rubric) -> list[System]:
    """Each system's cost and latency, from a score's rows. Unnamed systems count as one."""
    rows = rows.drop(columns=["reasoning", "reason", TEXT_DIGEST], errors="ignore")
    rows = rows[~hard_cases(rows)]
    systems = Systems(rows, rubric.mode == "pairwise")
    if systems.names:
        named = enumerate(systems.names)
        return [_expenses(name, rows[systems.rows(place)], rubric) for place, name in named]
    if not any(f"output_{column}" in rows for column in EXPENSES):
        return []
    return [_expenses(UNNAMED, rows, rubric)]


def _expenses(name: str, rows: pd.DataFrame, rubric: Rubric) -> System:
    items = rows[rows["criterion"] == rubric.criteria[0].name]
    drawn = items["sampled"].to_numpy(bool) if "sampled" in items else np.ones(len(items), bool)
    system = System(system=name, n=int(drawn.sum()))
    found: dict[str, object] = {}
    for column in (each for each in EXPENSES if f"output_{each}" in items):
        values = items[f"output_{column}"].to_numpy(float, na_value=np.nan)
        sample = up_to_largest(np.where(drawn, values, np.nan), stored_groups(items).design())
        if not sample.valued.any():
            continue
        found[column] = post_stratify(sample).estimate()
        if column == "latency":
            known = sample[sample.valued]
            found["latency_p95"] = quantile(known.values, 0.95, known.design).estimate()
        elif passing := _passing(rows, rubric):
            found["cost_per_pass"] = _ratio(sample, passing[0])
            found["passing_by"] = passing[1]
    return updated(system, **found)


def up_to_largest(values: Floats, design: Design) -> Sample:
    """Cost and latency have no upper end, so the largest value seen stands in for it."""
    return Sample.complete(values, 0, float(np.nanmax(values, initial=0.0)), design)


def _passing(rows: pd.DataFrame, rubric: Rubric) -> tuple[Sample, str] | None:
    """Whether each output passes every pass/fail criterion; one alone may be corrected."""
    binary = [each for each in rubric.criteria if each.kind == "binary"]
    scored = [scored_rows(rows[rows["criterion"] == each.name], each) for each in binary]
    if not scored or any(each.better == "unknown" for each in binary):
        return None
    if len(scored) == 1 and scored[0].rated.any():
        return scored[0].by_raters(), "corrected"
    passes = np.all([each.by_judge().values == 1 for each in scored], axis=0)
    return replace(scored[0].by_judge(), values=np.where(scored[0].sampled, passes, np.nan)), "raw"


def _ratio(cost: Sample, passing: Sample) -> Estimate | None:
    groups = cost.design.numbers(len(cost.values))
    units = fold_groups(groups, passing.labelled)
    spent, rate = draw_mean(cost, units), draw_mean(passing, units)
    if rate.lower.min() <= 0:
        return None
    lower, upper = spent.lower / rate.upper, spent.upper / rate.lower
    return Measured.from_draws(spent.value / rate.value, rate.n, lower, upper).estimate()
