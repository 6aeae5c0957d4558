"""What a gate claims, how small a drop its suite can rule out, and what to do about its result."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from judgekit.jobs.score.next_command import best_help, open_change
from judgekit.jobs.score.releases.result import Change, Forecast, Resolution
from judgekit.jobs.score.report.changes import deciding_changes, drop_size
from judgekit.jobs.score.result import ScoreResult
from judgekit.report.blocks import Step, Summary
from judgekit.report.wording import explained_step
from judgekit.schema.phrases import count

_ENOUGH_RUNS = 5
_RETIRE = "If the missing items were dropped on purpose, retire them:"


def claim_line(result: ScoreResult) -> Iterator[str]:
    if result.claim == "items like these":
        yield "Claim: items like these, of which yours are taken to be a random sample."
    elif result.claim:
        prompts = max((one.prompts for one in result.against), default=0)
        which = f"these {count(prompts, 'prompt')}" if prompts else "them"
        yield f"Claim: these items. It holds on {which}, and says nothing of others."


def after_failing(result: ScoreResult) -> Step:
    if not any(one.decision == "fail" for one in deciding_changes(result)):
        return Step("Read the failing outputs in the report, fix their cause, and score again.")
    return Step(
        "Read what got worse in the report, and fix it. If the drop is meant, score these outputs "
        "without --against, and keep them with --save-baseline."
    )


def what_would_decide(result: ScoreResult) -> Step | None:
    """The next step where a change leaves the gate inconclusive."""
    if (change := open_change(result)) is None:
        return None
    if change.resolution is None:
        if change.needed:
            return Step(_needed(change).strip(), result.next_command)
        text = f"More items would not decide it: {change.reason}."
        if any("retire" in each.facts for each in result.findings):
            text += f" {_RETIRE}"
        return Step(text, result.next_command)
    text = f"{_smallest(change.resolution, change)} {_help(change, change.resolution, result)}"
    return explained_step(text, result.next_command)


def clearing_step(result: ScoreResult) -> Step:
    """For the command that clears a blocker, where no change is open."""
    if any("retire" in each.facts for each in result.findings):
        return Step(_RETIRE, result.next_command)
    return explained_step("This hands out the items to label.", result.next_command)


def label_gaps(result: ScoreResult) -> Step:
    """For the release that was just kept as a baseline."""
    return explained_step(
        f"Later gates count the {count(result.gaps, 'item')} without a verdict against the new "
        "release. Label them, and save the baseline again.",
        result.next_command,
    )


def with_forecast(summary: Summary, result: ScoreResult) -> Summary:
    """A dry run's summary, with what its gate could show."""
    if not result.forecasts:
        return summary
    one = max(result.forecasts, key=lambda each: each.smallest_drop / (each.max_drop or 1e-9))
    where = f' on "{one.criterion}"' if len(result.forecasts) > 1 else ""
    suite = f"{count(one.prompts, 'prompt')} and {count(one.runs, 'run')} of each"
    assumed = one.assumed_flips and f", if {one.assumed_flips:.0%} of verdicts change between runs"
    text = f"With {suite}, the smallest drop that this suite can rule out{where} is about "
    text += f"{drop_size(one.smallest_drop, one.measure)}{assumed or ''}."
    if one.max_drop >= one.smallest_drop:
        text += " So an equal release should pass."
    else:
        text += f" {_foreseen_help(one)}"
        if one.max_drop and one.from_gaps < one.smallest_drop / 3:
            text += " --max-drop 0 --allow-inconclusive would block only a drop that is shown."
    return replace(summary, observations=(text, *summary.observations))


def _foreseen_help(one: Forecast) -> str:
    what = {
        "gap labels": "Labels on the unanswered items",
        "missing items": "Outputs for the missing items",
    }.get(one.help)
    if what is None:
        return _against_noise(one)
    return f"{what} would help most: gaps could hide {drop_size(one.from_gaps, one.measure)}."


def _smallest(resolution: Resolution, change: Change) -> str:
    size = drop_size(resolution.smallest_drop, change.measure)
    return f"The smallest drop that this suite can rule out is about {size}."


def _help(change: Change, resolution: Resolution, result: ScoreResult) -> str:
    hidden = drop_size(resolution.from_gaps, change.measure)
    most = best_help(result, resolution)
    if most == "missing items":
        retire = f" {_RETIRE}" if result.next_command else ""
        return f"Generating what is missing would help most.{retire}"
    if most == "gap labels":
        where = _where_gaps_are(change, result)
        return f"Labels on the unanswered items would help most: they could hide {hidden}. {where}"
    if result.sample and result.next_command:
        return f"{_needed(change).strip()} Judge more of the file:"
    if resolution.help == "labels":
        return f"More labels would help most.{_needed(change)}"
    # With no drop allowed, more data would decide only between equal and worse.
    needed = _needed(change) if change.max_drop else ""
    return _against_noise(resolution, change.claim == "these items") + needed


def _where_gaps_are(change: Change, result: ScoreResult) -> str:
    if result.gaps:
        later = "; the old ones come after" if change.unanswered_before else ""
        return f"This makes a sheet of the {count(result.gaps, 'new one')}{later}."
    if not result.next_command:
        return (
            "They are the old release's: score its outputs with --save-baseline, which "
            "prints the command that labels them."
        )
    how = "Label them" if result.old_release and result.old_release.run else "This prints how"
    return f"They are the old release's. {how}; then name the labelled one in --against."


def _against_noise(resolution: Resolution, is_fixed: bool = False) -> str:
    if resolution.help == "fixed suite":
        return "--fixed-suite would help most, by claiming only these prompts."
    if resolution.help == "prompts":
        return "More prompts would help most."
    if is_fixed or resolution.runs > 1:
        return "More runs of each prompt, on both sides, would help most."
    return f"More runs would help most: {_ENOUGH_RUNS} of each prompt, with --fixed-suite."


def _needed(change: Change) -> str:
    """How much more data would decide it, as a sentence with a space before it."""
    resolution, needed = change.resolution, change.needed
    if needed is None or (resolution and resolution.help == "fixed suite"):
        return ""
    runs = resolution.runs if resolution else 1
    unit, size = ("items", 1) if runs == 1 else ("prompts", runs)
    if change.basis == "corrected":
        unit, size = "labels", 1
    elif resolution and resolution.help == "runs" and change.claim == "these items":
        unit, size = "runs", change.prompts
    if needed.even_chance is None:
        return f" It is too close to call with any likely number of {unit}."
    surer = f", and {ceil(needed.likely / size):,} four times in five" if needed.likely else ""
    even = ceil(needed.even_chance / size)
    more = f"{even:,} more {unit if even > 1 else unit.removesuffix('s')}"
    lead = "Or about" if resolution and resolution.help == "runs" and unit != "runs" else "About"
    return f" {lead} {more} on each side would decide it half the time{surer}."
