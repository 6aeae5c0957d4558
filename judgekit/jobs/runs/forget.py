"""`runs forget --item`: taking some items out of all that judgekit has stored."""

import re
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judgekit.calibration.outcome_codes import hash_ids
from judgekit.calibration.slices import LENGTH, NO_VALUE
from judgekit.commands import spell
from judgekit.jobs.monitor.draws import read_draws, write_draw
from judgekit.jobs.runs.item_files import other_files
from judgekit.jobs.runs.result import Forgotten
from judgekit.jobs.runs.stored import RESULTS
from judgekit.jobs.score.settling.pools import POOLS_FILE, OutputPools
from judgekit.jobs.validate.result import ItemVerdict
from judgekit.options import ForgetOptions
from judgekit.schema.base import Model, updated
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.findings import Finding
from judgekit.store.cache import ReplyCache
from judgekit.store.certificates import FOLDER
from judgekit.store.files import cache_path, from_here, read_stored
from judgekit.store.ledger import forget_in_ledger
from judgekit.store.page_labels import LabelLog, page_files
from judgekit.store.runs import Run

_FORGOTTEN = "(forgotten)"
_PROSE = ("message", "reason", "slice", "uneven_gap", "next_step", "facts")
"""The fields of a result whose text may name an item or a slice."""
SliceName = tuple[str, str]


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
    touched, reports, findings, rows = [], [], [], 0
    weekly = set[Path]() if others else {*FOLDER.resolve().glob("*.labels")}
    for run in (run for run in Run.all() if run.id not in spared):
        had_report = run.report_path.exists()
        try:
            rows += (removed := run.remove_rows(ids))
            if _forget_in_result(run, ids, rewrite=bool(removed)) or removed:
                touched.append(run.id)
                run.report_path.unlink(missing_ok=True)
            _forget_pools(run.folder / POOLS_FILE, ids)
            weekly |= {Path(c).with_suffix(".labels") for c in run.read_manifest().certificates}
        except InputError as error:
            run.report_path.unlink(missing_ok=True)
            message = (
                f"Run {run.id} is damaged, and may still hold the items. {error} To be sure, "
                f"delete it with `{spell(ForgetOptions([run.id]))}`."
            )
            findings.append(Finding.warning("damaged_run", message, run=run.id))
        else:
            if had_report and not run.report_path.exists():
                reports.append(run.id)
    changed = []
    for folder in sorted(weekly):
        try:
            changed += [from_here(folder)] if _forget_weekly(folder, ids) else []
        except InputError as error:
            message = f"{from_here(folder)} may still hold the items. {error}"
            findings.append(Finding.warning("damaged_labels", message))
    if changed:
        message = (
            f"In {name_some(changed)} their labels are kept without ids, notes or tags. Commit "
            "that, and mind that git's history still has them."
        )
        findings.append(Finding.note("weekly_labels", message))
    if others:
        names = name_some(f"{file.name} (run {file.runs[-1].id})" for file in others)
        message = f"Left as they are, since they read other files or versions: the runs of {names}."
        findings.append(Finding.note("other_files", message))
    return Forgotten(
        runs=tuple(touched),
        reports=tuple(reports),
        rows=rows,
        replies=replies,
        findings=tuple(findings),
    )


def _forget_pools(path: Path, ids: Collection[str]) -> None:
    """The outputs that labels could be drawn from. Scoring again lists those that are left."""
    pools = read_stored(path, OutputPools, "list of outputs").pools if path.exists() else ()
    if any(id_ in ids for pool in pools for release in pool.releases for id_ in release.ids):
        path.unlink()


def _forget_weekly(folder: Path, ids: Collection[str]) -> bool:
    """The labels stay under random ids, since to drop one could silence an alarm or raise one."""
    names, is_changed = {id_: f"forgotten-{secrets.token_hex(6)}" for id_ in ids}, False
    for path in page_files(folder):
        is_changed |= LabelLog(path).anonymize(names)
    for draw in (each for each in read_draws(folder) if names.keys() & each.ids):
        items = (updated(each, id=names.get(each.id, each.id)) for each in draw.items)
        sheets = (updated(s, items=tuple(names.get(i, i) for i in s.items)) for s in draw.sheets)
        write_draw(updated(draw, items=tuple(items), sheets=tuple(sheets)), folder)
        is_changed = True
    return is_changed


def _forget_in_result(run: Run, ids: Collection[str], rewrite: bool) -> bool:
    """Returns whether the result named any of the items."""
    if not run.has_result:
        return False
    result = run.read_result(*RESULTS)
    emptied = _emptied_slices(run, result) if rewrite else {}
    # A bare number cannot be told from a count, and says nothing of its item.
    words = {id_: _FORGOTTEN for id_ in ids if not id_.isdigit()}
    words |= {f"{column}={value}": f"{column}={new}" for (column, value), new in emptied.items()}
    unnamed = _Eraser(ids, emptied, words).apply(result)
    if rewrite or unnamed != result:
        run.write_result(unnamed)
    return bool(unnamed != result)


def _emptied_slices(run: Run, result: Model) -> dict[SliceName, str]:
    """New names for the slices that may have held only forgotten items, such as one customer's."""
    sizes: dict[SliceName, int] = {}
    for name, size in _slices_in(result.model_dump()):
        sizes[name] = max(size, sizes.get(name, 0))
    forgotten = run.read_manifest().forgotten
    small = [name for name, size in sizes.items() if size <= forgotten and name[1] != NO_VALUE]
    small = [name for name in small if name[0] != LENGTH]
    for row in run.all_rows() if small else ():
        small = [(c, v) for c, v in small if v not in (row.get(c), row.get("slices", {}).get(c))]
    return {name: f"(forgotten {place})" for place, name in enumerate(small, start=1)}


def _slices_in(value: object) -> Iterator[tuple[SliceName, int]]:
    if isinstance(value, dict):
        with suppress(KeyError):
            yield (value["column"], value["value"]), value.get("after", value)["n"]
        value = [*value.values()]
    for each in value if isinstance(value, list | tuple) else ():
        yield from _slices_in(each)


@dataclass(frozen=True)
class _Eraser:
    ids: Collection[str]
    slices: Mapping[SliceName, str]
    words: Mapping[str, str]
    """What replaces each in a sentence."""

    def apply(self, value: Any, is_prose: bool = False) -> Any:
        """The value without these items and slices, wherever in a result they are listed."""
        if isinstance(value, ItemVerdict):  # these are counted
            return updated(value, id=_FORGOTTEN) if value.id in self.ids else value
        if isinstance(value, Model):
            fields = {name: self.apply(each, name in _PROSE) for name, each in value}
            if "column" in fields and (name := (fields["column"], fields["value"])) in self.slices:
                fields["value"] = self.slices[name]
            if "blank" in fields:
                fields["blank"] = tuple(_FORGOTTEN if i in self.ids else i for i in fields["blank"])
            return updated(value, **fields)
        if isinstance(value, dict):
            return {key: self.apply(each, is_prose) for key, each in value.items()}
        if isinstance(value, tuple | list):
            kept = (self.apply(each, is_prose) for each in value)
            return type(value)(each for each in kept if getattr(each, "id", None) not in self.ids)
        if is_prose and isinstance(value, str) and self.words:
            words = "|".join(map(re.escape, sorted(self.words, key=len, reverse=True)))
            return re.sub(rf"(?<![\w-])(?:{words})(?![\w-])", lambda m: self.words[m[0]], value)
        return value
