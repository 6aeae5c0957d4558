"""Deleting a run, or what is stored about some items."""

import re
from collections.abc import Collection, Sequence
from contextlib import closing

from judgekit.calibration.outcome_codes import hash_ids
from judgekit.schema.base import updated
from judgekit.schema.ledger import Ledger
from judgekit.schema.runs import Forgotten
from judgekit.schema.scoring import ScoreResult
from judgekit.schema.validation import ValidationResult
from judgekit.store.cache import ReplyCache
from judgekit.store.files import cache_path
from judgekit.store.ledger import update_ledger
from judgekit.store.runs import AnyResult, Run

_FORGOTTEN = "(forgotten)"


def forget_runs(names: Sequence[str]) -> Forgotten:
    """The ledger keeps their attempts, or deleting a run would hide that a judge was tried."""
    runs = {run.id: run for run in map(Run.find, names)}
    for run in runs.values():
        run.delete()
    return Forgotten(runs=tuple(runs))


def forget_items(ids: Collection[str]) -> Forgotten:
    """Remove the items' rows, texts and cached replies. Figures computed from them stay.

    The report of each run that is touched is deleted, for the caller to build anew.
    """
    with closing(ReplyCache(cache_path())) as cache:
        replies = cache.forget(list(ids))
    update_ledger(lambda ledger: _without_hashes(ledger, set(hash_ids(list(ids)).tolist())))
    touched, reports, rows = [], [], 0
    for run in Run.all():
        removed = run.remove_rows(ids)
        rows += removed
        result = run.read_result() if run.has_result else None
        unnamed = _without_names(result, ids) if result else None
        if unnamed and (removed or unnamed != result):
            run.write_result(unnamed)
        if removed or unnamed != result:
            touched.append(run.id)
            if run.report_path.exists():
                run.report_path.unlink()
                reports.append(run.id)
    return Forgotten(runs=tuple(touched), reports=tuple(reports), rows=rows, replies=replies)


def _without_names(result: AnyResult, ids: Collection[str]) -> AnyResult:
    # A bare number cannot be told from a count, and says nothing of its item.
    words = "|".join(re.escape(id_) for id_ in ids if not id_.isdigit()) or "(?!)"
    named = re.compile(rf"(?<![\w-])(?:{words})(?![\w-])")
    changes: dict[str, object] = {
        field: tuple(named.sub(_FORGOTTEN, line) for line in getattr(result, field))
        for field in ("notes", "warnings")
    }
    if isinstance(result, ValidationResult):
        result = result.with_listed_items(
            lambda item: updated(item, id=_FORGOTTEN) if item.id in ids else item
        )
    if isinstance(result, ScoreResult):
        result = result.with_worse_items(lambda item: None if item.id in ids else item)
    return result.model_copy(update=changes)


def _without_hashes(ledger: Ledger, hashes: Collection[int]) -> Ledger:
    attempts = tuple(
        attempt.model_copy(
            update={"sketch": {key: v for key, v in attempt.sketch.items() if key not in hashes}}
        )
        for attempt in ledger.attempts
    )
    return ledger.model_copy(update={"attempts": attempts})
