"""The stored runs: listing them, and deleting some."""

from collections.abc import Sequence

from judgekit.jobs.audit.result import AuditResult
from judgekit.jobs.improve.result import ImproveResult
from judgekit.jobs.monitor.result import MonitorResult
from judgekit.jobs.runs.result import Forgotten, RunEntry, RunList
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.validate.result import ValidationResult
from judgekit.schema.errors import InputError
from judgekit.store.ledger import read_ledger
from judgekit.store.runs import Run

AnyResult = ValidationResult | ImproveResult | AuditResult | ScoreResult | MonitorResult
RESULTS: tuple[type[AnyResult], ...] = (
    ValidationResult,
    ImproveResult,
    AuditResult,
    ScoreResult,
    MonitorResult,
)
"""The kinds of result that a run can have."""


def list_runs() -> RunList:
    """Every run from oldest to newest, including attempts whose folders are gone."""
    forgotten: dict[str, RunEntry] = {}
    for attempt in read_ledger().attempts:
        earlier = forgotten[attempt.run].judges if attempt.run in forgotten else ()
        forgotten[attempt.run] = RunEntry(
            run=attempt.run,
            command="validate",
            started=attempt.time,
            decision="forgotten",
            judges=(*earlier, attempt.judge),
        )
    entries = forgotten | {run.id: _entry(run) for run in Run.all()}
    return RunList(runs=tuple(entries[id_] for id_ in sorted(entries)))


def _entry(run: Run) -> RunEntry:
    try:
        manifest = run.read_manifest()
        decision = run.read_result(*RESULTS).decision if run.has_result else "unfinished"
    except InputError:
        return RunEntry(run=run.id, decision="unreadable")
    return RunEntry(
        run=run.id,
        command=manifest.command,
        started=manifest.started,
        decision=decision,
        dataset=manifest.dataset,
        judges=tuple(judge.instrument.judge.title for judge in manifest.judges),
    )


def forget_runs(names: Sequence[str]) -> Forgotten:
    """The ledger keeps their attempts, or deleting a run would hide that a judge was tried."""
    runs = {run.id: run for run in map(Run.find, names)}
    for run in runs.values():
        run.delete()
    return Forgotten(runs=tuple(runs))
