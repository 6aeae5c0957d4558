"""`panel/weighted` and `panel/majority`: several judges with one verdict."""

from judgekit.judging.judges.fitted import FittedJudge


class PanelJudge(FittedJudge):
    """A fitted judge with more members. On a criterion without a fit, each has one vote."""
