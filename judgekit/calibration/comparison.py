"""One judge beside the raters, item by item: what every finding about a judge starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.calibration.coding import ABSENT, group_codes
from judgekit.calibration.references import References
from judgekit.calibration.verdicts import Verdicts
from judgekit.schema.dataset import Sampling
from judgekit.schema.rubric import Criterion
from judgekit.stats.leaning import Bools, Design, Floats


@dataclass(frozen=True)
class Comparison:
    """Every array has an entry for each row of `items`, labelled or not."""

    judge: str
    criterion: Criterion
    items: pd.DataFrame
    references: References
    verdicts: Verdicts
    sampling: Sampling = "random"
    weights: Floats | None = None
    """How many items each labelled one stands for, where they were not drawn alike."""

    @cached_property
    def hard_case(self) -> Bools:
        if "hard_case" not in self.items:
            return np.zeros(len(self.items), dtype=np.bool_)
        return self.items["hard_case"].to_numpy(dtype=np.bool_)

    @cached_property
    def counted(self) -> Bools:
        """The items that estimates rest on: labelled, not set aside, and not picked as hard."""
        return np.logical_and(self.references.code != ABSENT, ~self.hard_case)

    @cached_property
    def agrees(self) -> Bools:
        same: Bools = self.verdicts.code == self.references.code
        return same

    @cached_property
    def both_labelled(self) -> Bools:
        """Counted items to which both judge and reference gave a label of the scale."""
        size = len(self.criterion.labels)
        return self.counted & (self.references.code < size) & (self.verdicts.code < size)

    @cached_property
    def design(self) -> Design:
        return Design(group_codes(self.items), self.weights)
