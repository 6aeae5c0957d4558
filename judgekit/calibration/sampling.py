"""Which items to label next, and how much the labels of such samples weigh."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from judgekit.calibration.coding import ABSENT, places
from judgekit.schema.labels import SampleDesign
from judgekit.stats.leaning import Bools, Floats
from judgekit.stats.sampling import Round, label_weights


def hard_cases(items: pd.DataFrame) -> Bools:
    if "hard_case" not in items:
        return np.zeros(len(items), dtype=np.bool_)
    return items["hard_case"].to_numpy(dtype=np.bool_)


def among(items: pd.DataFrame, ids: "Sequence[str] | pd.Series") -> Bools:
    """Whether each item is one of `ids`."""
    found = places(pd.Series(ids), items["id"])
    return np.bincount(found[found != ABSENT], minlength=len(items)) > 0


def weigh_labels(
    items: pd.DataFrame, labelled: Bools, designs: Sequence[SampleDesign]
) -> tuple[Floats | None, int]:
    """A weight for each item, or `None` if all labels weigh alike; and the items out of reach."""
    usual = ~hard_cases(items)
    if not (labelled & usual).any():
        return None, 0
    rounds = [_as_round(items[["id"]][usual], design) for design in designs]
    weights = np.ones(len(items))
    weights[usual], unreached = label_weights(rounds, labelled[usual])
    alike = np.ptp(weights[labelled & usual]) < 1e-9
    return None if alike else weights, int(unreached.sum())


def count_top_ups(designs: Sequence[SampleDesign]) -> int:
    """Every round but the first adds to earlier labels, and the first may too."""
    return len(designs) - any(design.labelled_before == 0 for design in designs)


def _as_round(items: pd.DataFrame, design: SampleDesign) -> Round:
    ids = [id_ for stratum in design.strata for id_ in stratum.items]
    sizes = [len(stratum.items) for stratum in design.strata]
    stratum = np.append(np.repeat(np.arange(len(sizes)) + 1, sizes), 0)
    return Round(stratum[places(items["id"], ids)], among(items, design.drawn))
