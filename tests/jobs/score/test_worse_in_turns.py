"""One criterion's falls leave room on the page for another's."""

import numpy as np
import pandas as pd

from tests.support.project import sums
from tests.support.scoring import score


def test_the_items_that_got_worse_are_of_every_criterion_and_the_failing_one_leads():
    def judged(**fails):
        items = sums(40).drop(columns="human")
        return pd.concat(
            items.assign(criterion=name, judge=np.where(items.index < size, "fail", "pass"))
            for name, size in fails.items()
        )

    old = score(judged(facts=1, tone=1))
    result = score(judged(facts=3, tone=30), against=old.run, max_drop=0)
    assert [item.criterion for item in result.old_release.worse_items[:2]] == ["tone", "facts"]
    assert "| facts | pass |" not in result.markdown() and "| tone | pass |" in result.markdown()
    assert "went from" in str(score(judged(facts=3, tone=1), against=old.run, max_drop=0))
