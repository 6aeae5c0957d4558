"""The items of a score that the judge left unanswered, for people to label in its place."""

from judgekit.jobs.labels.pool import Pool
from judgekit.jobs.score.gap_labels import open_gaps
from judgekit.options import ScoreOptions
from judgekit.schema.errors import InputError
from judgekit.store.runs import Run


def unanswered_ids(pool: Pool) -> list[str]:
    """Those with neither a verdict nor a label on some criterion, in the order of the run."""
    if pool.run is None or not isinstance(pool.repeat, ScoreOptions):
        raise InputError(
            "--unanswered needs a run of score: name it by its id, or as last, in place of "
            f"{pool.dataset.name}."
        )
    rows = Run.find(pool.run).read_rows("scores")
    if rows.empty:
        raise InputError(f"Run {pool.run} has no rows. Score the outputs again, and name that run.")
    present = set(pool.dataset.items["id"])
    return [id_ for id_ in open_gaps(rows, pool.dataset.rubric) if id_ in present]
