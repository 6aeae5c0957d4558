"""The stored runs: listing them, deleting one, and forgetting some items in all."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing

from judgekit.calibration.outcome_codes import hash_ids
from judgekit.commands import spell
from judgekit.jobs.audit.result import AuditResult
from judgekit.jobs.improve.result import ImproveResult
from judgekit.jobs.monitor.result import MonitorResult
from judgekit.jobs.runs.item_files import ItemFile, other_files
from judgekit.jobs.runs.result import Forgotten, RunEntry, RunList
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.validate.result import ValidationResult
from judgekit.options import ForgetOptions
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.findings import Finding
from judgekit.schema.results import Result
from judgekit.store.cache import ReplyCache
from judgekit.store.files import cache_path
from judgekit.store.ledger import forget_in_ledger, read_ledger
from judgekit.store.runs import Run

_FORGOTTEN = "(forgotten)"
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


def forget_items(ids: Collection[str], of_runs: Sequence[str] = ()) -> Forgotten:
    """Remove the items' rows, texts and cached replies. Figures computed from them stay.

    With `of_runs`, only in the runs that read the same file as one of those. The report of each
    run that is touched is deleted, for the caller to build anew.
    """
    others = other_files(ids, of_runs)
    spared = {run.id for file in others for run in file.runs}
    with closing(ReplyCache(cache_path())) as cache:
        replies = cache.forget(list(ids), [file.sha256 for file in others])
    forget_in_ledger(set(hash_ids(list(ids)).tolist()))
    touched, reports, damaged, rows = [], [], [], 0
    for run in (run for run in Run.all() if run.id not in spared):
        had_report = run.report_path.exists()
        try:
            rows += (removed := run.remove_rows(ids))
            if _forget_in_result(run, ids, rewrite=bool(removed)) or removed:
                touched.append(run.id)
                run.report_path.unlink(missing_ok=True)
            run.read_manifest()
        except InputError as error:
            run.report_path.unlink(missing_ok=True)
            message = (
                f"Run {run.id} is damaged, and may still hold the items. {error} To be sure, "
                f"delete it with `{spell(ForgetOptions([run.id]))}`."
            )
            damaged.append(Finding.warning("damaged_run", message, run=run.id))
        else:
            if had_report and not run.report_path.exists():
                reports.append(run.id)
    return Forgotten(
        runs=tuple(touched),
        reports=tuple(reports),
        rows=rows,
        replies=replies,
        findings=(*damaged, *_left_alone(others)),
    )


def _left_alone(files: Sequence[ItemFile]) -> Iterator[Finding]:
    if files:
        names = name_some(f"{file.name} (run {file.runs[-1].id})" for file in files)
        message = f"Left as they are, since they read other files or versions: the runs of {names}."
        yield Finding.note("other_files", message)


def _forget_in_result(run: Run, ids: Collection[str], rewrite: bool) -> bool:
    """Returns whether the result named any of the items."""
    if not run.has_result:
        return False
    result = run.read_result(*RESULTS)
    unnamed = _without_names(result, ids)
    if rewrite or unnamed != result:
        run.write_result(unnamed)
    return unnamed != result


def _without_names(result: Result, ids: Collection[str]) -> Result:
    # A bare number cannot be told from a count, and says nothing of its item.
    words = "|".join(re.escape(id_) for id_ in ids if not id_.isdigit()) or "(?!)"
    named = re.compile(rf"(?<![\w-])(?:{words})(?![\w-])")
    findings = (
        updated(each, message=named.sub(_FORGOTTEN, each.message)) for each in result.findings
    )
    changes: dict[str, object] = {"findings": tuple(findings)}
    if isinstance(result, ImproveResult) and result.validation:
        changes["validation"] = _without_names(result.validation, ids)
    if isinstance(result, ValidationResult):
        result = result.with_listed_items(
            lambda item: updated(item, id=_FORGOTTEN) if item.id in ids else item
        )
    if isinstance(result, ScoreResult):
        result = result.with_worse_items(lambda item: None if item.id in ids else item)
    if isinstance(result, MonitorResult):
        changes["alarms"] = tuple(
            updated(alarm, items=tuple(item for item in alarm.items if item.id not in ids))
            for alarm in result.alarms
        )
    return updated(result, **changes)
