"""One criterion's falls leave room on the page for another's."""

import pandas as pd

from tests.support.project import sums
from tests.support.scoring import score


def test_the_items_that_got_worse_are_of_every_criterion():
    def judged(verdict):
        items = sums(20).drop(columns="human")
        return pd.concat(items.assign(criterion=name, judge=verdict) for name in ("tone", "facts"))

    old = score(judged("pass"))
    worse = score(judged("fail"), against=old.run).old_release.worse_items
    assert {item.criterion for item in worse[:2]} == {"tone", "facts"}
