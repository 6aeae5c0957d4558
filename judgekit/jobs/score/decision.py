"""From a score's checks and findings to its decision, its claim and its exit code."""

from collections.abc import Iterator, Sequence

from judgekit.jobs.score.release_gate import EVERY_CRITERION, release_checks
from judgekit.jobs.score.releases.result import Change
from judgekit.jobs.score.result import ScoreResult
from judgekit.options import ScoreOptions, several
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding, decide
from judgekit.schema.phrases import count

# A crash may cost a few prompts a run. Those count with all of their change taken for noise.
_MOST_SINGLE = 0.1


def check_gate_options(options: ScoreOptions) -> None:
    if options.drops and options.against is None:
        raise InputError("--max-drop needs the last release: name it with --against.")
    if options.allow_inconclusive and not (options.drops or options.min):
        raise InputError("--allow-inconclusive needs a gate: add --max-drop or --min.")
    if not options.fixed_suite:
        return
    if options.against is None and not options.min:
        raise InputError("--fixed-suite needs the last release: name it with --against.")
    if options.unpaired or options.sample:
        flag = "--unpaired" if options.unpaired else "--sample"
        raise InputError(
            f"--fixed-suite compares every prompt with itself, which {flag} does not. "
            "Leave one of them out."
        )


def conclude_gate(result: ScoreResult, options: ScoreOptions) -> ScoreResult:
    """The result with what `--min` and `--max-drop` make of it. Without them it stays scored."""
    result = result.with_findings(*_of_runs(result.against))
    if not (options.drops or options.min):
        return result
    result = result.with_findings(*_of_ungated(result, options))
    checks = release_checks(result.results, result.against)
    findings = (*result.findings, *(each for row in result.results for each in row.findings))
    decision = decide(checks, findings)
    # The whole claims no more than its narrowest part.
    is_narrow = any(isinstance(one, Change) and one.claim == "these items" for one in checks)
    claim = "these items" if is_narrow else result.claim or "items like these"
    result = updated(result, decision=decision, claim=claim)
    if decision != "inconclusive" or not options.allow_inconclusive:
        return result
    is_blocked = any(each.level == "blocks" for each in findings)
    if why := "something blocks a pass" if is_blocked else next(_beyond_noise(result), None):
        message = f"--allow-inconclusive does not apply: {why}."
        return result.with_findings(Finding.warning("not_excused", message))
    return updated(result, excused=True)


def _beyond_noise(result: ScoreResult) -> Iterator[str]:
    """Whatever leaves the gate open that is not just too little data."""
    if any(check.estimate is None for row in result.results for check in row.gate):
        yield "a score under --min has no labels"
    undecided = (one for one in result.against if one.decides and one.decision == "inconclusive")
    open_ = {(one.name, one.system, one.hard_cases) for one in undecided}
    for one in result.against:
        # Few labels make a corrected change wide, which must not excuse what the verdicts show.
        if (one.name, one.system, one.hard_cases) not in open_:
            continue
        if one.decision == "fail":
            yield f"the raw score {one.worsened} by more than is allowed"
        elif one.decision == "inconclusive" and one.difference is None:
            yield one.reason or "a score could not be compared"
        elif _is_cut_short(one):
            yield "the new release has under half as many items as the old, as if it were cut short"
        elif one.decision == "inconclusive" and not one.only_noise:
            yield "missing or unanswered items could hide more than the noise does"
    if not release_checks(result.results, result.against):
        yield "nothing was compared"


def _is_cut_short(change: Change) -> bool:
    """Whole files are compared without pairing, so nothing else counts what is missing."""
    before, after = change.before, change.after
    return bool(not change.paired and before and after and 2 * after.n < before.n)


def _of_ungated(result: ScoreResult, options: ScoreOptions) -> Iterator[Finding]:
    """The criteria that `--max-drop` does not name, and that have no floor either."""
    left_out = several(options.ungated)
    gated = {row.criterion for row in result.results if row.gate}
    for name in dict.fromkeys(one.criterion for one in result.against) if options.drops else ():
        own = [one for one in result.against if one.criterion == name and one.decides]
        is_named = any(key in options.drops for one in own for key in (EVERY_CRITERION, one.name))
        if name not in left_out and (is_named or name in gated):
            continue
        # Where the good end is unknown, any change may be for the worse.
        fell = [o for o in own if o.established and (o.gain < 0 or o.direction == "unknown")]
        moved = f", and it {fell[0].worsened} by more than noise" if fell else ""
        message = f'"{name}" is in no gate{moved}.'
        if name in left_out:
            yield (Finding.warning if fell else Finding.note)("ungated", message, criterion=name)
        else:
            target = name if own[0].category is None else f"{name}.CATEGORY"
            message += f" Add --max-drop {target}=X, or --ungated {name}."
            yield (Finding.blocker if fell else Finding.warning)("ungated", message, criterion=name)


def _of_runs(changes: Sequence[Change]) -> Iterator[Finding]:
    """Where a fixed suite's runs cannot show its noise."""
    for one in changes:
        if not one.decides or one.hard_cases:
            continue
        whose = f" of {one.system}" if one.system else ""
        if one.single_runs:
            yield single_runs(one.single_runs, one.prompts, whose)
        if one.copied_runs:
            is_most = 2 * one.copied_runs > one.prompts
            yield (Finding.warning if is_most else Finding.note)(
                "identical_runs",
                f"The runs of {count(one.copied_runs, 'prompt')}{whose} are identical copies on "
                "one side or both, so they count as one run. If your system is cached, or the "
                "runs were pasted, make them afresh.",
                prompts=one.copied_runs,
            )


def single_runs(single: int, prompts: int, whose: str = "") -> Finding:
    said = f"{single:,} of {count(prompts, 'prompt')}{whose} had only one run on a side"
    if single <= _MOST_SINGLE * prompts:
        return Finding.note("single_runs", f"{said}, which widens the interval.", prompts=single)
    return Finding.blocker(
        "single_runs",
        f"{said}, and --fixed-suite needs two or more to see the noise. Give each prompt a row "
        "for each run, in both releases, or leave --fixed-suite out.",
        prompts=single,
    )
