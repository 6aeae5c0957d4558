"""Why two scores differ: the judge moved, or the system did."""

from pathlib import Path

from judgekit.calibration.correction.comparing_runs import (
    ScoredRun,
    compare_scored_runs,
    first_less_second,
)
from judgekit.schema.auditing import AuditResult
from judgekit.schema.base import updated
from judgekit.schema.runs import RunComparison
from judgekit.schema.scoring import ScoreResult
from judgekit.store.certificates import read_certificate
from judgekit.store.runs import Run

_StoredScore = tuple[Run, ScoreResult]


def compare_scores(
    comparison: RunComparison, first: _StoredScore, second: _StoredScore
) -> RunComparison:
    changes = tuple(compare_scored_runs(_scored(*first), _scored(*second)))
    differences = tuple(map(first_less_second, changes))
    earlier, later = sorted((first, second), key=lambda stored: stored[0].id)
    moved, explanation = _what_moved(earlier, later)
    if not differences:
        moved, explanation = "unknown", "The runs have no score in common."
    elif moved != "judge" and not any(difference.established for difference in differences):
        moved, explanation = "neither", "Noise could explain every difference between the scores."
    return updated(
        comparison, against=changes, differences=differences, moved=moved, explanation=explanation
    )


def _scored(run: Run, result: ScoreResult) -> ScoredRun:
    rubric = run.read_manifest().judges[0].instrument.rubric
    return ScoredRun(rubric, result.results, run.read_rows("scores"))


def _what_moved(earlier: _StoredScore, later: _StoredScore) -> tuple[str, str]:
    """Run ids sort by time, so they place each audit before, between or after the two runs."""
    if earlier[1].fingerprint != later[1].fingerprint:
        return "judge", "The judge moved: the runs used different judges, prompts or rubrics."
    start, end = earlier[0].id, later[0].id
    audits = _audits(earlier[0], later[0], earlier[1].fingerprint)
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
        "in the system. Run `judgekit audit`, then compare again."
    )


def _audits(earlier: Run, later: Run, fingerprint: str) -> dict[str, str]:
    """This judge's audits: those in its certificates, and those run from this home folder.

    One that only read old verdicts again says nothing of the judge, and is left out.
    """
    audits: dict[str, str] = {}
    for run in (earlier, later):
        path = run.read_manifest().certificate
        if path and Path(path).exists():
            certificate = read_certificate(Path(path))
            if certificate.fingerprint == fingerprint:
                audits |= {each.run: each.decision for each in certificate.audits if each.renews}
    for run in Run.all():
        manifest = run.read_manifest()
        own = any(judge.fingerprint == fingerprint for judge in manifest.judges)
        if manifest.command == "audit" and own and run.has_result:
            result = run.read_result()
            if not isinstance(result, AuditResult) or result.kind == "replacement":
                continue
            if result.results and result.renews:
                audits[run.id] = result.decision
    return audits
