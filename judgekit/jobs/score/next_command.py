"""The command that would move a score on: clear what blocks it, label more, or judge more."""

from dataclasses import replace
from pathlib import Path

from judgekit.commands import FRESH_VERDICTS, has_name, spell
from judgekit.jobs.score.leaders import Lead
from judgekit.jobs.score.releases.result import Change, Help, Resolution
from judgekit.jobs.score.result import Action, Score, ScoreResult
from judgekit.options import Options, SampleOptions, ScoreOptions, several
from judgekit.schema.base import updated
from judgekit.schema.findings import decide

OVERRULED_BY_RATERS = {
    *("agreement_fell", "labels_may_be_stale", "labels_not_random", "labels_favour_a_system"),
    *("labels_were_fitted_on", "items_raters_could_not_score", "labels_on_one_side"),
    *("too_many_unanswered", "old_release_uncalibrated", "served_model_changed", "raw_score_fell"),
}
"""Doubts about the judge or other labels, on which a pass of the betting test does not rest."""
OLD_OUTPUTS = "OLD_OUTPUTS"
"""In a command, the place of the old release's file, which a baseline does not name."""
_OF_GAPS = {"too_many_unanswered", "hard_cases_unanswered", "failed_traces"}
SMALLEST_SHEET, _USUAL_SHEET, LARGEST_SHEET = 20, 100, 200

_Way = tuple[Action, Options | None]


def with_next_command(result: ScoreResult, options: ScoreOptions, can_settle: bool) -> ScoreResult:
    """`can_settle` where the run has kept outputs for the betting test to draw from."""
    if result.next_action or result.decision not in ("scored", "pass", "inconclusive"):
        return result
    way = _past_blockers(result, options, can_settle) if is_blocked(result) else None
    if (way := way or _onward(result, options)) is None:
        return result
    return updated(result, next_action=way[0], next_command=spell(way[1]) if way[1] else None)


def is_blocked(result: ScoreResult) -> bool:
    return result.decision == "inconclusive" and bool(result.blockers)


def sample_of(run: str | None, options: ScoreOptions) -> SampleOptions:
    is_named = all(map(has_name, (options.items, *several(options.verdicts))))
    return SampleOptions(run, items=None if is_named else "FILE")


def alone(options: ScoreOptions) -> ScoreOptions:
    """The same score, without the last release and what goes with it."""
    return replace(
        options,
        against=None,
        max_drop=None,
        retire=None,
        unpaired=False,
        fixed_suite=options.fixed_suite and bool(options.min),
        allow_inconclusive=options.allow_inconclusive and bool(options.min),
    )


def baseline_path(options: ScoreOptions, is_one: bool) -> str:
    """Where to save a new baseline: over the old one, but never over outputs."""
    return str(options.against) if is_one and has_name(options.against) else "baseline.csv"


def baseline_anew(options: ScoreOptions, is_file: bool) -> ScoreOptions:
    """For an old release whose verdicts are not this judge's."""
    verdicts = FRESH_VERDICTS if several(options.verdicts) else None
    own = alone(replace(options, min=None, human=None, verdicts=verdicts, out=None))
    return replace(own, items=OLD_OUTPUTS, save_baseline=baseline_path(options, is_file))


def open_change(result: ScoreResult) -> Change | None:
    """Of the changes that leave the gate inconclusive, the one that is furthest from deciding."""

    def distance(one: Change) -> tuple[bool, float]:
        needed = one.needed and one.needed.likely
        return one.needed is None, needed or float("inf")

    changes = (one for one in result.against if one.decides and one.decision == "inconclusive")
    return max(changes, key=distance, default=None) if result.decision == "inconclusive" else None


def open_lead(result: ScoreResult) -> Lead | None:
    """Of the criteria whose labels show no best system, one that more labels could settle."""
    leads = [one for one in result.leads if one.basis == "corrected" and not one.winner]
    if result.decision != "scored" or result.old_release or not leads:
        return None
    return next((one for one in leads if _takes_labels(one)), leads[0])


def _takes_labels(lead: Lead) -> bool:
    return bool(lead.labels_needed or lead.unlabelled or lead.contenders[2:]) and not lead.never_met


def score_to_label(result: ScoreResult) -> Score | None:
    """The overall score that is not yet corrected on its own items, or that leaves a floor open."""
    gated = {row.criterion for row in result.results if row.gate}
    unsure = {row.criterion for row in result.results if row.gate and decide(row.gate) != "pass"}
    rows = [row for row in result.overall if row.criterion in (unsure or gated or {row.criterion})]
    is_open = result.decision == "inconclusive" and bool(unsure)
    if result.old_release and not is_open:
        return None
    uncorrected = (row for row in rows if row.method != "post-stratified")
    return next(uncorrected, rows[0] if is_open else None)


def best_help(result: ScoreResult, resolution: Resolution) -> Help:
    """What blocks the gate comes before what would only narrow it."""
    if result.next_action == "generate":
        return "missing items"
    return "gap labels" if _OF_GAPS & {each.code for each in result.blockers} else resolution.help


def _past_blockers(result: ScoreResult, options: ScoreOptions, can_settle: bool) -> _Way | None:
    """`None` where the files themselves must be put right."""
    codes = {each.code for each in result.blockers}
    if "unpaired" in codes:
        return "unpaired", replace(options, unpaired=True, fixed_suite=False)
    if "single_runs" in codes:
        return "no fixed suite", replace(options, fixed_suite=False)
    if codes & _OF_GAPS:
        return _label_gaps(result, options)
    if names := [
        str(each.facts["criterion"]) for each in result.blockers if each.code == "ungated"
    ]:
        return "ungated", replace(options, ungated=[*several(options.ungated), *names])
    # More labels of the same raters would lack a score just as often.
    settled = {*OVERRULED_BY_RATERS, "raters_failed_these_outputs"}
    if can_settle and codes & settled - {"items_raters_could_not_score"}:
        return "settle", sample_of(result.run, options)
    return (
        ("label a sample", sample_of(result.run, options)) if "items_unreached" in codes else None
    )


def _onward(result: ScoreResult, options: ScoreOptions) -> _Way | None:
    if is_blocked(result) or any(each.code == "cannot_settle" for each in result.findings):
        return None
    if change := open_change(result):
        return _narrow(result, options, change.resolution) if change.resolution else None
    if result.baseline and result.gaps and result.decision != "inconclusive":
        return _label_gaps(result, options)
    if lead := open_lead(result):
        # A sample is shared among all the systems.
        size = (lead.labels_needed or SMALLEST_SHEET) * len(result.systems)
        size = max(size, _USUAL_SHEET if lead.unlabelled else SMALLEST_SHEET)
        row = next(row for row in result.overall if row.criterion == lead.criterion)
        return _label(result, options, row, size) if _takes_labels(lead) else None
    score = score_to_label(result)
    return _label(result, options, score, _USUAL_SHEET) if score else None


def _narrow(result: ScoreResult, options: ScoreOptions, resolution: Resolution) -> _Way | None:
    if resolution.help == "gap labels":
        return _label_gaps(result, options)
    if result.sample and (larger := _larger_sample(result, options)):
        return "larger sample", larger
    if resolution.help == "fixed suite" and not (options.unpaired or options.sample):
        return "fixed suite", replace(options, fixed_suite=True)
    if resolution.help == "labels":
        return _label(result, options, result.overall[0], _USUAL_SHEET)
    return None


def _label(result: ScoreResult, options: ScoreOptions, row: Score, size: int) -> _Way | None:
    if not row.unlabelled:
        return None
    criterion = None if row.criterion == result.results[0].criterion else row.criterion
    size = min(size, row.unlabelled)
    return "label a sample", replace(sample_of(result.run, options), n=size, criterion=criterion)


def _label_gaps(result: ScoreResult, options: ScoreOptions) -> _Way:
    """The new release's come first. A baseline has no texts, and does not say where they are."""
    old = result.old_release
    if result.gaps:
        return "label gaps", replace(sample_of(result.run, options), unanswered=True)
    if old and old.run:
        return "label old gaps", SampleOptions(old.run, unanswered=True)
    if not (old and old.has_outputs and isinstance(options.against, str | Path)):
        return "label old gaps", None
    own = alone(replace(options, min=None, human=None, verdicts=None, out=None))
    baseline = f"{Path(old.name).stem}-baseline.csv"
    return "label old gaps", replace(own, items=options.against, save_baseline=baseline)


def _larger_sample(result: ScoreResult, options: ScoreOptions) -> ScoreOptions | None:
    """Where a sample left the comparison open, one that is likely to decide."""
    needs = [one.needed for one in result.against if one.decides and one.basis == "raw"]
    if result.sample is None or not any(needs):
        return None
    more = max(each.likely or result.sample.of for each in needs if each)
    size = result.sample.n + more * len({one.system for one in result.against})
    return replace(options, sample=size if size < result.sample.of else None)
