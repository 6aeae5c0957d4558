"""The dev/test split, and keeping test items out of a judge's prompt."""

import numpy as np
import pandas as pd

from judgekit.calibration.groups import Grouping
from judgekit.calibration.item_key import text_keys
from judgekit.schema.rubric import Rubric
from judgekit.stats.bootstrap import Bools, Ints


def draw_split(
    items: pd.DataFrame, grouping: Grouping, labelled: Bools, dev: float, seed: int, tuned_on: Bools
) -> pd.Series:
    """`dev` or `test` for each item, whatever the order of rows. Any `split` it has stays.

    An item joins the side that its group is on already. The other groups are dealt out, those
    with labels apart from those without, so that both sides get their share of the labels. Those
    with an item that was `tuned_on` are dealt to dev first.
    """
    items = items.sort_values("id")
    group, labelled = grouping[items.index.to_numpy()].numbers(len(items)), labelled[items.index]
    given = items.get("split", pd.Series(index=items.index, dtype="str"))
    given = given.fillna(given.groupby(group).transform("min"))

    sizes = np.bincount(group, given.isna()).astype(np.int64)
    has_labels = np.bincount(group, labelled) > 0
    in_dev = np.bincount(group, tuned_on[items.index]) > 0
    # The second word keeps this draw apart from others that were given the same seed.
    rng = np.random.default_rng([seed, 1])
    for kind in (has_labels, ~has_labels):
        dealt = rng.permutation(np.flatnonzero(kind & (sizes > 0)))
        dealt = dealt[np.argsort(~in_dev[dealt], kind="stable")]
        in_dev[dealt[: _cut(sizes[dealt], dev)]] = True
    drawn = pd.Series(np.where(in_dev[group], "dev", "test"), items.index, dtype="str")
    return given.fillna(drawn).sort_index()


def _cut(sizes: Ints, share: float) -> int:
    """How many of the first groups come nearest to the share. Of several, each side gets one."""
    if len(sizes) < 2:
        return 0
    return 1 + int(np.abs(sizes.cumsum()[:-1] - share * sizes.sum()).argmin())


def leaked_examples(rubric: Rubric, items: pd.DataFrame) -> list[tuple[int, str]]:
    """The place of each few-shot example that is one of the items, and that item's id."""
    if not rubric.examples:
        return []
    own_columns = [name for name in rubric.show if name not in ("context", "reference")]
    columns = tuple(name for name in own_columns if name in items)
    examples = pd.DataFrame([example.texts(columns) for example in rubric.examples], dtype="str")
    keys, leaked = text_keys(items, columns), []
    pairs = zip(rubric.examples, text_keys(examples, columns), strict=True)
    for place, (example, key) in enumerate(pairs, start=1):
        same = (items["id"] == example.id) | ((keys == key) & (keys != 0))
        if same.any():
            leaked.append((place, items["id"][same].iloc[0]))
    return leaked
