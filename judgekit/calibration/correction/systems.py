"""Several systems in one table of items: whose items are whose, and which belong together."""

import numpy as np
import pandas as pd

from judgekit.calibration.correction.scored_items import ScoredItems
from judgekit.stats.bootstrap import Bools, Ints


class Systems:
    """The system behind each item, or for pairs, behind each side. `ABSENT` where none is named."""

    def __init__(self, items: pd.DataFrame, pairwise: bool) -> None:
        sides = items.reindex(columns=["model_a", "model_b"] if pairwise else ["model"])
        codes, names = pd.factorize(sides.to_numpy(object).ravel(), sort=True)
        self.names: list[str] = names.tolist()
        self.pairwise = pairwise
        self.sides: Ints = codes.astype(np.int64).reshape(sides.shape).T

    def rows(self, system: int) -> Bools:
        """A system's items. A pair that it plays against itself says nothing about it."""
        rows: Bools = (self.sides == system).sum(axis=0) == 1
        return rows

    def own(self, scored: ScoredItems, system: int, rows: Bools | None = None) -> ScoredItems:
        """The system's items, or these rows of them; in pairs it always stands as `a`."""
        rows = self.rows(system) if rows is None else rows
        if not self.pairwise:
            return scored[rows]
        return scored[rows].seen_from_b(self.sides[1, rows] == system)
