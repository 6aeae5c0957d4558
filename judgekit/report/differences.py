"""Paired differences, of judges or of systems, as a table."""

from collections.abc import Sequence
from dataclasses import replace

from judgekit.calibration.agreement.metrics import METRICS, is_share
from judgekit.report.blocks import Axis, Cell, Gauge, Table, estimate_cell
from judgekit.schema.estimate import Difference
from judgekit.schema.phrases import listed

_MOST_DRAWN = 20
LUCK = "could be luck"


def differences_table(
    differences: Sequence[Difference], share: bool | None = None, several: bool = False
) -> Table:
    """First less second. `share` says whether to read percentages, where the metric does not, and
    `several` whether to name even a single criterion."""
    metrics = {gap.metric for gap in differences}
    drawn = len(metrics) == 1 and metrics <= METRICS.keys() and len(differences) <= _MOST_DRAWN
    rows = []
    for gap in differences:
        percent = is_share(gap.metric) if share is None else share
        figure = estimate_cell(gap.estimate, percent, gap.reason, signed=True)
        finding = finding_cell(gap)
        if drawn:
            axis = Axis.around((one.estimate for one in differences), 0.0, percent)
            gauge = Gauge(gap.metric, gap.estimate, figure, axis, mark=0.0, status=finding)
            figure = replace(figure, gauge=gauge)
        pair = Cell(f"{gap.first} vs {gap.second}")
        rows.append((pair, Cell(gap.criterion), Cell(gap.metric), figure, finding))
    caveats = (
        gap
        for gap in differences
        if gap.estimate and gap.reason and not gap.reason.startswith(LUCK)
    )
    remarks = " ".join(dict.fromkeys(f"{gap.metric}: {gap.reason}" for gap in caveats))
    alike = [] if several or len({gap.criterion for gap in differences}) > 1 else ["criterion"]
    alike += ["metric"] if len(metrics) < 2 else []
    return Table(
        f"Differences in {listed(sorted(metrics))}" if metrics else "Differences",
        ("pair", "criterion", "metric", "difference", "finding"),
        tuple(rows),
        f'First less second{"" if remarks else ", on the same items"}. "Not established": noise '
        f"could explain it, given how many pairs were compared. {remarks}".rstrip(),
    ).without(*alike)


def finding_cell(gap: Difference) -> Cell:
    if gap.established:
        return Cell("established")
    if not gap.may_be_luck:
        return Cell("not established", "faint")
    counted = gap.reason and gap.reason.startswith(LUCK)
    return Cell(f"not established: {gap.reason if counted else f'{LUCK} among so many'}", "faint")
