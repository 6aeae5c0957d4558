"""`monitor --write-back`: the series' verdicts on this run's traffic, with their reasons."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from judgekit.calibration.verdicts import combine_calls, telling_calls
from judgekit.jobs.monitor.rows import is_in
from judgekit.jobs.score.calls import ScorerCalls
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.write_back import write_back
from judgekit.schema.findings import Finding
from judgekit.schema.tables import STATUSES
from judgekit.stats.bootstrap import Bools


def write_onto_traces(
    own: pd.DataFrame, inputs: ScoreInputs, judged: Sequence[ScorerCalls]
) -> tuple[Finding, pd.DataFrame]:
    """The account, and the rows to keep for the next run.

    Rows hold no reasons, so a new verdict that did not reach its trace is asked for again.
    """
    items = inputs.dataset.items
    rows = own.loc[is_in(own["id"], items["id"]), ["id", "criterion", "status", "label"]]
    reasons: dict[tuple[str, str], Any] = {}
    for each in judged:
        for criterion in each.scorer.dataset.rubric.criteria:
            verdicts = combine_calls(items, each.parts[0].calls, criterion)
            told = telling_calls(verdicts, ["id", "reasoning"]).to_numpy()
            reasons |= {(id_, criterion.name): reason for id_, reason in told}
    keys = list(zip(rows["id"], rows["criterion"], strict=True))
    rows = rows.assign(
        reasoning=[reasons.get(key, "") for key in keys],
        earlier=[key not in reasons for key in keys],
        calibrated=inputs.calibrated,
    )
    done = write_back(rows, inputs.dataset, [each.runner for each in inputs.scorers])
    again = pd.Series([*{id_ for id_, _ in reasons}.intersection(done.unwritten)], dtype="str")
    return done.account, _as_failed(own, is_in(own["id"], again))


def _as_failed(rows: pd.DataFrame, which: Bools) -> pd.DataFrame:
    """A failed call's trace is fetched and judged again, however old it is."""
    status = rows["status"].cat.set_categories(STATUSES).mask(which, "error")
    return rows.assign(status=status, label=rows["label"].mask(which))
