"""From what was measured, or the reason why it was not, to the fields of a result."""

from collections.abc import Mapping

from judgekit.schema.estimate import Difference, Estimate
from judgekit.stats.bootstrap import Measured
from judgekit.stats.multiplicity import beyond_noise

FEWEST_ITEMS = 10
TOO_LITTLE_DATA = f"too little data: needs {FEWEST_ITEMS} items of each kind compared"


def estimate_of(found: Measured | str) -> Estimate | None:
    return None if isinstance(found, str) else found.estimate()


def estimates_of(metrics: Mapping[str, Measured | str]) -> dict[str, Estimate | None]:
    return {key: estimate_of(found) for key, found in metrics.items()}


def reasons_of(metrics: Mapping[str, Measured | str]) -> dict[str, str]:
    return {key: found for key, found in metrics.items() if isinstance(found, str)}


def difference_row(
    pair: tuple[str, str],
    criterion: str,
    metric: str,
    gap: Measured | str,
    comparisons: int,
    caveat: str | None = None,
) -> Difference:
    """The first of `pair` less the second. So many `comparisons` share the chance of a fluke."""
    return Difference(
        first=pair[0],
        second=pair[1],
        criterion=criterion,
        metric=metric,
        estimate=estimate_of(gap),
        established=not isinstance(gap, str) and beyond_noise(gap, comparisons),
        reason=gap if isinstance(gap, str) else caveat,
    )
