"""Re-judging a sample of the items after each probe."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from judgekit.calibration.coding import ABSENT
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.diagnostics.probes import Probed
from judgekit.judging.probes import PROBES, perturb
from judgekit.schema.dataset import Dataset
from judgekit.workflows.baseline import in_fixed_orders
from judgekit.workflows.caller import Caller, why_incomplete
from judgekit.workflows.judges import Candidate

# A scope of its own, or the control would read back the very replies that it checks.
SCOPE = "probes"
CONTROL = "control"


def probe_variants(
    sample: pd.DataFrame, candidate: Candidate
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The sample unchanged, then after each probe that fits the rubric."""
    yield CONTROL, sample
    for probe in PROBES:
        if (changed := perturb(sample, candidate.instrument.rubric, probe)) is not None:
            yield probe, changed


def run_probes(
    caller: Caller,
    candidate: Candidate,
    dataset: Dataset,
    comparisons: Sequence[Comparison],
    size: int,
) -> Probed | str:
    """Text is the reason why the calls are incomplete."""
    counted = np.flatnonzero(np.any([each.counted for each in comparisons], axis=0))
    rows = np.random.default_rng(caller.options.seed).permutation(counted)[:size]
    swapped = comparisons[0].verdicts.by_order[0][rows] == ABSENT
    sample = in_fixed_orders(dataset.items.iloc[rows], candidate, swapped)
    calls = {}
    for name, items in probe_variants(sample, candidate):
        judged = caller.collect(candidate, dataset, items, SCOPE)
        if reason := why_incomplete(f"The probes of {candidate.title}", judged):
            return reason
        calls[name] = judged.calls
    return Probed(calls.pop(CONTROL), calls)
