"""Why two scores differ: the judge moved, or the system did."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from judgekit.calibration.questions import share_questions
from judgekit.certificates.renewal import advised_on_drift, audit_command
from judgekit.commands import restore, spell
from judgekit.data.tidy.direction import turned_criteria
from judgekit.jobs.audit.result import AuditResult
from judgekit.jobs.runs.result import RunComparison
from judgekit.jobs.score.releases.regression_gate import raw_change
from judgekit.jobs.score.releases.result import Basis, Change
from judgekit.jobs.score.releases.sides import Release, Sides
from judgekit.jobs.score.result import Figures, Score, ScoreResult, ScoringJudge
from judgekit.judging.judges.registry import runner_for
from judgekit.options import ListOptions, ScoreOptions, several
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError
from judgekit.schema.estimate import Difference, Estimate
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import listed
from judgekit.schema.rubric import Rubric
from judgekit.schema.runs import Manifest
from judgekit.stats.association import difference_of
from judgekit.stats.multiplicity import beyond_noise
from judgekit.store.certificates import read_certificate
from judgekit.store.runs import FinishedRun, find_runs

_StoredScore = FinishedRun[ScoreResult]
_UNPAIRED = "Not paired: the runs are taken to be independent."


class _Cause(NamedTuple):
    """Those fields of a comparison."""

    moved: str
    explanation: str
    next_step: str | None = None
    next_command: str | None = None


@dataclass(frozen=True)
class ScoredRun:
    rubric: Rubric
    scores: Sequence[Score]
    rows: pd.DataFrame
    """As `score --out` writes them."""

    def figures(self) -> dict[tuple[object, ...], tuple[Score, Figures]]:
        """Under keys that two runs share only where they measure the same thing."""
        return {
            (row.criterion, row.system, one.category, row.scale, row.lowest, row.highest): (
                row,
                one,
            )
            for row in self.scores
            for one in row.shares or [row]
        }

    def behind(self, score: Score) -> Release:
        criterion = self.rubric.criterion(score.criterion)
        # This describes what the judge said, and is no gate.
        rows = self.rows.drop(columns=["unmeasured", "out_of_scope"], errors="ignore")
        release = Release(rows).of(criterion).usual
        if score.system is None:
            return release
        is_pair = criterion.kind == "pairwise"
        return release.as_side_a(score.system) if is_pair else release.by_system(score.system)


def compare_scored_runs(old: ScoredRun, new: ScoredRun) -> list[Change]:
    """Corrected scores are compared only where one method made both."""
    found: list[tuple[Score, Figures, Basis, Estimate, Estimate]] = []
    later = new.figures()
    for key, (score, before) in old.figures().items():
        if key not in later:
            continue
        new_score, after = later[key]
        if before.raw and after.raw:
            found.append((score, before, "raw", before.raw, after.raw))
        if before.corrected and after.corrected and score.method == new_score.method:
            found.append((score, before, "corrected", before.corrected, after.corrected))
    changes = []
    for score, figures, basis, first, second in found:
        paired = _paired(old, new, score, figures.category, len(found)) if basis == "raw" else None
        gap = difference_of(second, first)
        apart = Change(
            criterion=score.criterion,
            category=figures.category,
            measure=score.measure,
            direction=score.direction,
            share_of=score.share_of,
            basis=basis,
            before=first,
            after=second,
            difference=gap.estimate(),
            established=beyond_noise(gap, len(found)),
        )
        changes.append(updated(paired or apart, system=score.system))
    return changes


def _paired(
    old: ScoredRun, new: ScoredRun, score: Score, category: str | None, comparisons: int
) -> Change | None:
    """The raw change on the items that both runs have, if they have most in common."""
    if old.rows.empty or new.rows.empty:
        return None
    before, after = old.behind(score), new.behind(score)
    if before.rows.empty or after.rows.empty:
        return None
    sides = Sides.of(before, after, old.rubric.criterion(score.criterion))
    if not sides.paired or 2 * (~sides.missing).sum() <= max(len(before.rows), len(after.rows)):
        return None
    change = raw_change(sides, category, comparisons)
    return change if change.difference else None


def first_less_second(change: Change) -> Difference:
    gap, name = change.difference, change.system or "all"
    return Difference(
        first=f"A: {name}",
        second=f"B: {name}",
        criterion=change.name,
        metric=change.basis,
        estimate=gap and gap.subtracted_from(0),
        established=change.established,
        reason=None if change.paired else _UNPAIRED,
    )


def compare_scores(
    comparison: RunComparison, first: _StoredScore, second: _StoredScore, unpaired: bool
) -> RunComparison:
    old, new = _scored(first), _scored(second)
    if not (unpaired or old.rows.empty or new.rows.empty or share_questions(old.rows, new.rows)):
        raise InputError(
            f"Runs {first.run.id} and {second.run.id} are of other texts: most inputs differ, so a "
            "change in the score could be that of the inputs. To compare anyway, add --unpaired."
        )
    if turned := turned_criteria(old.rubric, new.rubric):
        raise InputError(
            f'Runs {first.run.id} and {second.run.id} read the labels of "{turned[0]}" in opposite '
            "ways. Score both with the same --scale."
        )
    changes, damaged = tuple(compare_scored_runs(old, new)), list[Finding]()
    differences = tuple(map(first_less_second, changes))
    earlier, later = sorted((first, second), key=lambda stored: stored.run.id)
    cause = _what_moved(earlier, later, damaged)
    if not differences:
        step = "Pick two scores of the same criteria."
        cause = _Cause("unknown", "The runs have no score in common.", step, spell(ListOptions()))
    elif cause.moved != "judge" and not any(each.established for each in differences):
        cause = _Cause("neither", "Noise could explain every difference between the scores.")
    found = {"against": changes, "differences": differences, "findings": tuple(damaged)}
    return updated(comparison, **found, **cause._asdict())


def _scored(score: _StoredScore) -> ScoredRun:
    return ScoredRun(score.manifest.rubric, score.result.results, score.run.read_rows("scores"))


def _what_moved(earlier: _StoredScore, later: _StoredScore, damaged: list[Finding]) -> _Cause:
    """Run ids sort by time, so they place each audit before, between or after the two runs."""
    if earlier.result.fingerprint != later.result.fingerprint:
        explanation = "The judge moved: the runs used different judges, prompts or rubrics."
        return _Cause("judge", explanation, *_scoring_again(earlier, later))
    start, end, manifests = earlier.run.id, later.run.id, [earlier.manifest, later.manifest]
    found, judges = [], later.result.each_judge
    for judge in judges:
        moved, why = _moved_under(_audits(manifests, judge.fingerprint, damaged), start, end)
        why = f"On {listed(judge.criteria)}: {why}" if len(judges) > 1 else why
        step = () if moved == "system" else _checking(judge, moved, earlier, later)
        found.append(_Cause(moved, why, *step))
    return min(found, key=lambda one: ("judge", "unknown", "system").index(one.moved))


def _scoring_again(earlier: _StoredScore, later: _StoredScore) -> tuple[str, str | None]:
    text = "To see what the system did, score the earlier outputs as the later were, and compare."
    old, new = (restore(ScoreOptions, each.manifest.options) for each in (earlier, later))
    judging = ("judge", "rubric", "certificate", "uncalibrated", "trust", "api_base", "api_key_env")
    again = replace(
        ScoreOptions(old.items, columns=old.columns), **{k: getattr(new, k) for k in judging}
    )
    is_live = all(runner_for(each.instrument).traits.live for each in later.manifest.judges)
    return text, spell(again) if is_live else None


def _checking(
    judge: ScoringJudge, moved: str, earlier: _StoredScore, later: _StoredScore
) -> tuple[str, str | None]:
    if not (judge.certificate and Path(judge.certificate).exists()):
        return "Only a certified judge can be audited: validate this one first.", None
    path, options = Path(judge.certificate), restore(ScoreOptions, later.manifest.options)
    certificate = read_certificate(path)
    if certificate.drifted:
        text = "Certify the judge again, and then score both sets of outputs under it."
        return text, advised_on_drift(certificate, path)
    if moved == "judge":
        return _scoring_again(earlier, later)
    named, *others = several(options.judge) or [None]
    audit = audit_command(certificate, path, None if others else named, options)
    return "Audit the judge, and then compare again.", audit


def _moved_under(audits: dict[str, str], start: str, end: str) -> tuple[str, str]:
    since = sorted((run, decision) for run, decision in audits.items() if run > start)
    drift = next((run for run, decision in since if decision == "drift"), None)
    stable = max((run for run, decision in since if decision == "stable"), default=None)
    if drift and drift < end:
        return "judge", f"The judge moved: audit {drift}, between the runs, found drift."
    if drift and not (stable and end < stable < drift):
        return "unknown", f"The judge may have moved before the later run: {drift} found drift."
    if stable and stable > end:
        return "system", f"The system moved: audit {stable}, after both runs, was stable."
    if stable:
        return "system", (
            f"The system moved, as far as is known: audit {stable}, between the runs, was stable. "
            "An audit now would cover the time since."
        )
    return "unknown", (
        "No audit was made since the earlier run, so a change in the judge cannot be told from one "
        "in the system."
    )


def _audits(scores: Sequence[Manifest], fingerprint: str, damaged: list[Finding]) -> dict[str, str]:
    """This judge's audits: those in its certificates, and those run from this home folder.

    One that only read old verdicts again says nothing of the judge, and is left out.
    """
    audits: dict[str, str] = {}
    for path in (path for manifest in scores for path in manifest.certificates):
        if Path(path).exists():
            certificate = read_certificate(Path(path))
            if certificate.fingerprint == fingerprint:
                audits |= {each.run: each.decision for each in certificate.audits if each.renews}
    for audit in find_runs(AuditResult, damaged=damaged):
        for judge, result in zip(audit.manifest.judges, audit.result.each_audit, strict=False):
            is_own = judge.fingerprint == fingerprint and result.kind != "replacement"
            if is_own and result.results and result.renews:
                audits[audit.run.id] = result.decision
    return audits
