"""More labels are no advice where the estimate misses the gate and too few items are left."""

import judgekit
from tests.support.pasting import commands, said
from tests.support.project import sums


def test_the_next_step_is_a_better_judge():
    rows = sums(90)
    rows["judge"] = (
        rows["human"].mask(rows.index % 6 == 0, "pass").mask(rows.index % 25 == 1, "fail")
    )
    rows.assign(human=rows["human"][:75]).to_csv("set.csv", index=False)
    result = judgekit.validate("set.csv", min={"kappa": 0.66}, report=False)
    assert result.decision == "inconclusive" and "Try another judge" in said(result)
    assert "labels" not in commands(result)[0]
