"""What a gate claims, how small a drop its suite can rule out, and what to do about its result."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from judgekit.commands import spell
from judgekit.jobs.score.next_command import (
    alone,
    baseline_path,
    best_help,
    is_blocked,
    open_change,
    open_lead,
    score_to_label,
)
from judgekit.jobs.score.releases.result import Change, Forecast, Resolution
from judgekit.jobs.score.report.changes import deciding_changes, drop_size
from judgekit.jobs.score.report.leaders import what_would_settle
from judgekit.jobs.score.result import ScoreResult
from judgekit.options import ScoreOptions
from judgekit.report.blocks import Detail, Step, Summary
from judgekit.report.text import percent
from judgekit.report.wording import CLEAR_BLOCKERS, explained_step
from judgekit.schema.phrases import count

_ENOUGH_RUNS = 5
_CLEARS = {
    "generate": "Generate the missing outputs, and score again.",
    "label gaps": "Label the items that have no verdict.",
    "label old gaps": "Label the old items that have no verdict, and save that baseline again.",
    "label a sample": "Label a sample, then score again with --human.",
    "settle": "Labels on a new, blind sample would decide the gate in its place.",
    "unpaired": "If the inputs are meant to differ, compare the files as wholes.",
    "no fixed suite": "Add runs of each prompt, or claim items like these from the runs you have.",
    "ungated": "Fix what got worse. Or, if it does not matter, leave it out of the gate.",
}


def claim_line(result: ScoreResult) -> Iterator[str]:
    if result.claim == "items like these":
        yield "Claim: items like these. The interval allows for inputs that you did not try."
    elif result.claim:
        prompts = max((one.prompts for one in result.against), default=0)
        which = f"these {count(prompts, 'prompt')}" if prompts else "them"
        yield f"Claim: these items. It holds on {which}, and says nothing of others."


def next_steps(result: ScoreResult, options: ScoreOptions | None) -> Iterator[Step | Detail[Step]]:
    """`options` are those of the run, where they are known."""
    action, command, change = result.next_action, result.next_command, open_change(result)
    if result.decision == "fail":
        yield from _after_failing(result, options)
    elif is_blocked(result) and action is None:
        yield Step(CLEAR_BLOCKERS, spell(options) if options else None)
    elif is_blocked(result) and action:
        if len({each.code for each in result.blockers}) > 1:
            yield Step(CLEAR_BLOCKERS)
        is_its_remedy = action in ("generate", "label gaps", "label old gaps", "label a sample")
        text = _on_change(change, result) if change and is_its_remedy else _CLEARS[action]
        yield explained_step(text, command)
    elif advice := _on_change(change, result) if change else _on_labels(result):
        yield explained_step(advice, command)


def _after_failing(
    result: ScoreResult, options: ScoreOptions | None
) -> Iterator[Step | Detail[Step]]:
    # The same command works on any machine, where a run's id from CI does not.
    again, old = spell(options) if options else None, result.old_release
    if not (old and any(one.decision == "fail" for one in deciding_changes(result))):
        yield Step("Read the failing outputs, fix their cause, and score again.", again)
        return
    yield Step("Fix what got worse, and score again. Each run's report has the texts.", again)
    command = None
    if options:
        path = options.save_baseline or baseline_path(
            options, is_one=not (old.run or old.has_outputs)
        )
        command = spell(replace(alone(options), save_baseline=path))
    meant = "If the drop is meant, score these outputs with --save-baseline and no --against."
    yield Detail(Step(meant, command), brief=Step(meant), if_room=Step(meant, command))


def _on_change(change: Change, result: ScoreResult) -> str:
    """What would decide a change that leaves the gate inconclusive."""
    if change.resolution:
        return f"{_smallest(change.resolution, change)} {_help(change, change.resolution, result)}"
    if change.needed:
        return _needed(change).strip()
    remedy = f" {_CLEARS[result.next_action]}" if result.next_action else ""
    return f"More items would not decide it: {change.reason}.{remedy}"


def _on_labels(result: ScoreResult) -> str | None:
    if result.next_action == "label gaps":
        return (
            f"Later gates count the {count(result.gaps, 'item')} without a verdict against the "
            "new release. Label them, and save the baseline again."
        )
    if any(each.code == "cannot_settle" for each in result.findings):
        return "Add items, and score again."
    if lead := open_lead(result):
        return what_would_settle(lead, len(result.overall) > 1, result.next_action is not None)
    row, is_open = score_to_label(result), result.decision == "inconclusive"
    if row is None:
        return "Nothing could be compared. Name another release in --against." if is_open else None
    if not (row.unlabelled or result.next_command):
        return (
            "Every item has a label. To decide it, add items and label them." if is_open else None
        )
    aim = "To narrow it" if row.method == "post-stratified" else "To correct it on these items"
    aim = "To compare the systems by the raters' measure" if result.leads and not is_open else aim
    return f"{aim}, label a sample, then score again with --human."


def with_forecast(summary: Summary, result: ScoreResult) -> Summary:
    """A dry run's summary, with what its gate could show."""
    if not result.forecasts:
        return summary
    one = max(result.forecasts, key=lambda each: each.smallest_drop / (each.max_drop or 1e-9))
    where = f' on "{one.criterion}"' if len(result.forecasts) > 1 else ""
    suite = f"{count(one.prompts, 'prompt')} and {count(one.runs, 'run')} of each"
    flips = one.assumed_flips
    assumed = f", if {percent(flips)} of verdicts change between runs" if flips else ""
    text = f"With {suite}, the smallest drop that this suite can rule out{where} is about "
    text += f"{drop_size(one.smallest_drop, one.measure, one.max_drop)}{assumed}."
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
    size = drop_size(resolution.smallest_drop, change.measure, change.max_drop)
    return f"The smallest drop that this suite can rule out is about {size}."


def _help(change: Change, resolution: Resolution, result: ScoreResult) -> str:
    hidden = drop_size(resolution.from_gaps, change.measure)
    most = best_help(result, resolution)
    if most == "missing items":
        again = " Then score again." if result.next_action == "generate" else ""
        return f"Generating what is missing would help most.{again}"
    if most == "gap labels":
        where = _where_gaps_are(change, result)
        return f"Labels on the unanswered items would help most: they could hide {hidden}. {where}"
    if result.next_action == "larger sample":
        return f"{_needed(change).strip()} Judge more of the file."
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
