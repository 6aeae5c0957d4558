"""The command that would move a score on: label its gaps, judge more, or narrow the claim."""

from dataclasses import replace
from pathlib import Path

from judgekit.commands import has_name, spell
from judgekit.jobs.score.releases.result import Change, Help, Resolution
from judgekit.jobs.score.result import ScoreResult
from judgekit.options import SampleOptions, ScoreOptions, several

_OF_GAPS = ("too_many_unanswered", "hard_cases_unanswered")


def open_change(result: ScoreResult) -> Change | None:
    """Of the changes that leave the gate inconclusive, the one that is furthest from deciding."""

    def distance(one: Change) -> tuple[bool, float]:
        needed = one.needed and one.needed.likely
        return one.needed is None, needed or float("inf")

    changes = (one for one in result.against if one.decides and one.decision == "inconclusive")
    return max(changes, key=distance, default=None) if result.decision == "inconclusive" else None


def best_help(result: ScoreResult, resolution: Resolution) -> Help:
    """What blocks the gate comes before what would only narrow it."""
    if any("retire" in each.facts for each in result.findings):
        return "missing items"
    return "gap labels" if _is_blocked_by_gaps(result) else resolution.help


def next_command(result: ScoreResult, options: ScoreOptions) -> str | None:
    change = open_change(result)
    if change is None or change.resolution is None:
        is_kept = result.baseline and result.decision in ("scored", "pass")
        is_due = result.gaps and (is_kept or _is_blocked_by_gaps(result))
        return _label_gaps(result, options) if is_due else None
    most = best_help(result, change.resolution)
    if most == "gap labels":
        return _label_gaps(result, options) if result.gaps else _label_old_gaps(result, options)
    if result.sample:
        return _larger_sample(result, options)
    if most == "fixed suite" and not options.unpaired:
        return spell(replace(options, fixed_suite=True))
    return None


def _is_blocked_by_gaps(result: ScoreResult) -> bool:
    return any(each.code in _OF_GAPS for each in result.blockers)


def _label_gaps(result: ScoreResult, options: ScoreOptions) -> str | None:
    is_named = all(map(has_name, (options.items, *several(options.verdicts))))
    return spell(SampleOptions(result.run, items=None if is_named else "FILE", unanswered=True))


def _label_old_gaps(result: ScoreResult, options: ScoreOptions) -> str | None:
    """A baseline has no texts to label, and does not say where they are."""
    old = result.old_release
    if old and old.run:
        return spell(SampleOptions(old.run, unanswered=True))
    if not (old and old.has_outputs and has_name(options.against)):
        return None
    unasked = {"against": None, "max_drop": None, "min": None, "human": None, "verdicts": None}
    switches = dict.fromkeys(("fixed_suite", "allow_inconclusive", "unpaired"), False)
    baseline = f"{Path(old.name).stem}-baseline.csv"
    alone = {"items": options.against, "out": None, "retire": None, "save_baseline": baseline}
    return spell(replace(options, **unasked, **switches, **alone))  # type: ignore[arg-type]


def _larger_sample(result: ScoreResult, options: ScoreOptions) -> str | None:
    """Where a sample left the comparison open, the command for one that is likely to decide."""
    needs = [one.needed for one in result.against if one.decides and one.basis == "raw"]
    if result.sample is None or not any(needs):
        return None
    more = max(each.likely or result.sample.of for each in needs if each)
    size = result.sample.n + more * len({one.system for one in result.against})
    return spell(replace(options, sample=size if size < result.sample.of else None))
