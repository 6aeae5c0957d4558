"""What `improve` changed: the prompt, a cascade's rule, a panel's weights, and where scores go."""

from collections.abc import Iterator, Sequence

from judgekit.jobs.improve.result import ImproveResult, Tuning
from judgekit.report.blocks import Block, Cell, Detail, Table
from judgekit.report.text import one_line, percent, sentence
from judgekit.schema.phrases import count, listed

_MOST_TOLD, _MOST_WEIGHTS, _MOST_POINTS = 2, 3, 7


def changes_block(result: ImproveResult) -> Iterator[Detail[Block]]:
    """A table of them all, and for one screen a few sentences."""
    rows = tuple((Cell(part), Cell(words)) for part, words in _changes(result, is_brief=False))
    if not rows:
        return
    alike: dict[str, list[str]] = {}
    for part, words in _changes(result, is_brief=True):
        alike.setdefault(words, []).append(part)
    criteria = [gain.criterion for gain in result.results]
    told = [
        sentence(f"on {listed(parts, 3)}, {words}") if {*parts} < {*criteria} else f"{words}."
        for words, parts in alike.items()
    ]
    if more := len(told[_MOST_TOLD:]):
        told[_MOST_TOLD:] = [f"And {count(more, 'more change')}."]
    yield Detail(Table("What changed", ("in", "change"), rows), f"Changed: {' '.join(told)}")


def _changes(result: ImproveResult, is_brief: bool) -> Iterator[tuple[str, str]]:
    added = [count(len(result.guidelines), "guideline")] if result.guidelines else []
    if added and is_brief:
        added[0] += f' ("{one_line(result.guidelines[0], 60)}")'
    added += [count(result.examples, "worked example")] if result.examples else []
    if added:
        yield "the prompt", f"the prompt gains {listed(added)}"
    if rule := result.escalate:
        unsure = ["has no verdict"]
        unsure += [f"a confidence below {rule.below:g}"] if rule.below else []
        tied = f", and {percent(rule.ties)} of those at just {rule.below:g}" if rule.ties else ""
        yield (
            "the cascade",
            f"{result.first_judge} gets the items on which {result.cheap_judge} "
            f"{listed(unsure, word='or')}{tied}",
        )
    for gain in result.results:
        if gain.tuning and (words := "; ".join(_tuned(gain.tuning, result, is_brief))):
            yield gain.criterion, words


def _tuned(tuning: Tuning, result: ImproveResult, is_brief: bool) -> Iterator[str]:
    weights = [f"{judge} {percent(weight)}" for judge, weight in tuning.weights.items()]
    if len(weights) > 1:
        yield f"the panel weighs {listed(weights, _MOST_WEIGHTS if is_brief else len(weights))}"
        return
    (judge,) = tuning.weights
    if judge != result.first_judge and not result.escalate:
        yield f"{judge} takes the place of {result.first_judge}"
    if tuning.remap:
        moves = [f"{old} becomes {new}" for old, new in tuning.remap.items() if old != new]
        yield _some(moves) if moves else "scores between two points are rounded"
    elif tuning.low_passes and tuning.cuts:
        yield f"pass takes a score of at most {tuning.cuts['pass']:g}"
    elif tuning.cuts:
        (label, cut), *others = tuning.cuts.items()
        first = f"{label} takes a score of at least {cut:g}"
        yield _some([first, *(f"{label} takes {cut:g}" for label, cut in others)])


def _some(points: Sequence[str]) -> str:
    """Of a long scale, the ends and the middle."""
    if len(points) <= _MOST_POINTS:
        return listed(points, _MOST_POINTS)
    return f"{points[0]}, {points[len(points) // 2]}, {points[-1]}, and likewise in between"
