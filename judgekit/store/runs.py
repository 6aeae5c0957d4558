"""Run folders. The manifest is written first and finished last, so a torn run shows as one."""

import io
import json
import re
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import pandas as pd

from judgekit.schema.assessment import ItemCard
from judgekit.schema.base import FORMAT, updated
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import listed
from judgekit.schema.results import Result
from judgekit.schema.runs import Manifest
from judgekit.store.files import (
    home,
    parse_stored,
    read_fields,
    replacing,
    write_stored,
    write_text,
)
from judgekit.store.migrations import changed_rows, upgrade_manifest, upgrade_result, upgrade_rows
from judgekit.store.tables import json_lines

ResultT = TypeVar("ResultT", bound=Result, covariant=True)


def _runs_folder() -> Path:
    return (home() / "runs").resolve()


def _rows_in(path: Path) -> Iterator[dict[str, Any]]:
    """The rows of a table of a run, each without its format."""
    with path.open("rb") if path.exists() else io.BytesIO() as file:
        for number, line in enumerate(file, start=1):
            try:
                row = json.loads(line)
                del row["format"]
            except (ValueError, KeyError, TypeError) as error:
                raise _damaged(path, f"line {number}") from error
            yield row


def _damaged(table: Path, where: str) -> InputError:
    return InputError(
        f"{table}, {where}: damaged. Repeat the run, and delete this one with "
        f"`judgekit runs forget {table.parent.name}`."
    )


def _count_lines(path: Path) -> int:
    with path.open("rb") if path.exists() else io.BytesIO() as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))


def _is_of(row: dict[str, Any], ids: Collection[str]) -> bool:
    return row.get("id") in ids or row.get("id_before") in ids


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def new(cls) -> Self:
        """Ids sort by time; the last two digits keep two processes apart."""
        time = datetime.now(UTC)
        id_ = f"{time:%Y%m%d-%H%M%S}-{time.microsecond // 16:04x}{secrets.token_hex(1)}"
        return cls(_runs_folder() / id_)

    @classmethod
    def all(cls) -> list[Self]:
        """Every run, from oldest to newest."""
        return [cls(path) for path in sorted(_runs_folder().glob("*")) if path.is_dir()]

    @classmethod
    def find(cls, name: str) -> Self:
        """A run by its id, a part of the id that fits only one, `last`, or its folder."""
        if (Path(name) / "manifest.json").is_file():
            return cls(Path(name).resolve())
        runs = cls.all()
        found = runs[-1:] if name == "last" else [run for run in runs if name and name in run.id]
        if len(found) > 1:
            fitting = name_some(run.id for run in found)
            raise InputError(f'"{name}" fits several runs: {fitting}. Give more of the id.')
        if not found:
            hint = did_you_mean(name, (run.id for run in runs))
            raise InputError(f'No run "{name}" in {home()}. `judgekit runs list` shows all.{hint}')
        return found[0]

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def report_path(self) -> Path:
        return self.folder / "report.html"

    @property
    def has_result(self) -> bool:
        return (self.folder / "result.json").exists()

    def write_manifest(self, manifest: Manifest) -> None:
        write_stored(self.folder / "manifest.json", manifest)

    def read_manifest(self) -> Manifest:
        path = self.folder / "manifest.json"
        return parse_stored(path, read_fields(path, "manifest"), Manifest, upgrade_manifest)

    def write_result(self, result: Result) -> None:
        write_stored(self.folder / "result.json", result)

    def read_result(self, *kinds: type[ResultT]) -> ResultT:
        """The result, as whichever of these classes is its command's."""
        path = self.folder / "result.json"
        if not self.has_result:
            raise InputError(
                f"Run {self.id} was cut short and has no result. The same command resumes it."
            )
        fields, by_command = read_fields(path, "result"), _by_command(kinds)
        if (kind := by_command.get(str(fields.get("command")))) is None:
            raise InputError(
                f"Run {self.id} is no run of {listed(by_command, word='or')}. "
                "`judgekit runs list` shows all."
            )
        return parse_stored(path, fields, kind, upgrade_result)

    def write_rows(self, name: str, tables: Sequence[pd.DataFrame]) -> None:
        """Store tables one after another as `<name>.jsonl`."""
        with (
            replacing(self.folder / f"{name}.jsonl") as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            for table in tables:
                file.writelines(json_lines(table.assign(format=FORMAT)))

    def read_rows(self, name: str) -> pd.DataFrame:
        """Any table but the verdicts may be absent from a finished run, and is then empty."""
        path = self.folder / f"{name}.jsonl"
        if name == "verdicts" and self.has_result and not path.exists():
            raise InputError(f"{path} is missing. Restore it, or repeat the run.")
        return upgrade_rows(pd.DataFrame(self._rows(name)))

    def first_rows(self, name: str, most: int | None) -> list[dict[str, Any]]:
        return list(islice(self._rows(name), most))

    def _rows(self, name: str) -> Iterator[dict[str, Any]]:
        path = self.folder / f"{name}.jsonl"
        if name == "changed" and self.has_result and not path.exists():
            return changed_rows(read_fields(self.folder / "result.json", "result"))
        written = read_fields(self.folder / "manifest.json", "manifest").get("rows", {}).get(name)
        if written and _count_lines(path) < written:
            found = sum(1 for _ in _rows_in(path))  # which names a torn line
            raise _damaged(path, f"with {found:,} of its {written:,} rows")
        return _rows_in(path)

    def count_rows(self) -> dict[str, int]:
        return {path.stem: _count_lines(path) for path in self._tables}

    def write_cards(self, items: Sequence[ItemCard], name: str = "disagreements") -> None:
        lines = (json.dumps({"format": FORMAT, **row.model_dump(mode="json")}) for row in items)
        write_text(self.folder / f"{name}.jsonl", "".join(f"{line}\n" for line in lines))

    def read_cards(self) -> list[ItemCard]:
        """The items that the run's page lists."""
        return [
            ItemCard(**row) for name in ("disagreements", "failing") for row in self._rows(name)
        ]

    def has_rows(self, ids: Collection[str]) -> bool:
        """Whether any table has one of these items."""
        return any(_is_of(row, ids) for row in self.all_rows())

    def all_rows(self) -> Iterator[dict[str, Any]]:
        return (row for path in self._tables for row in _rows_in(path))

    @property
    def _tables(self) -> list[Path]:
        return sorted(self.folder.glob("[!.]*.jsonl"))

    def remove_rows(self, ids: Collection[str]) -> int:
        """Take these items out of every table; returns how many rows that was."""
        removed, found = Counter[str](), set[str]()
        if not (self.folder / "changed.jsonl").exists() and self.has_result:
            result = read_fields(self.folder / "result.json", "result")
            if changed := list(changed_rows(result)):
                self.write_rows("changed", [pd.DataFrame(changed)])
        for path in self._tables:
            with replacing(path) as draft, path.open("rb") as old, draft.open("wb") as new:
                for line, row in zip(old, _rows_in(path), strict=True):
                    if _is_of(row, ids):
                        removed[path.stem] += 1
                        found.add(row["id"])
                    else:
                        new.write(line)
        if removed:
            was = self.read_manifest()
            rows = {name: count - removed[name] for name, count in was.rows.items()}
            self.write_manifest(updated(was, rows=rows, forgotten=was.forgotten + len(found)))
        return removed.total()

    def delete(self) -> None:
        if self.folder.parent != _runs_folder():
            raise InputError(f"{self.folder} is not a run in {home()}, so it is left as it is.")
        shutil.rmtree(self.folder)


def _by_command(kinds: Iterable[type[ResultT]]) -> dict[str, type[ResultT]]:
    return {kind.model_fields["command"].default: kind for kind in kinds}


@dataclass(frozen=True)
class FinishedRun(Generic[ResultT]):
    run: Run
    manifest: Manifest
    result: ResultT


def find_runs(*kinds: type[ResultT], damaged: list[Finding]) -> Iterator[FinishedRun[ResultT]]:
    """The finished runs with these kinds of result, newest first.

    A run that cannot be read is skipped, and a warning that names it is added to `damaged`.
    """
    commands = _by_command(kinds)
    for run in reversed(Run.all()):
        try:
            if run.has_result and (manifest := run.read_manifest()).command in commands:
                yield FinishedRun(run, manifest, run.read_result(*kinds))
        except InputError as error:
            message = f"Run {run.id} is damaged, and was left out. {error}"
            damaged.append(Finding.warning("damaged_run", message, run=run.id))


def pick_run(
    name: str,
    *kinds: type[ResultT],
    why_unfit: Callable[[FinishedRun[ResultT]], str | None],
    damaged: list[Finding],
) -> FinishedRun[ResultT]:
    """The run that a user named. For every command, `last` is the latest one that it can use.

    `why_unfit` completes the sentence "Run X ..." for a run that the command cannot use.
    """
    if name == "last":
        candidates = find_runs(*kinds, damaged=damaged)
    else:
        run = Run.find(name)
        candidates = iter([FinishedRun(run, run.read_manifest(), run.read_result(*kinds))])
    fault = None
    for each in candidates:
        if (why := why_unfit(each)) is None:
            return each
        fault = fault or f"Run {each.run.id} {why}."
    if name == "last":
        none = f"last: no run of {listed(_by_command(kinds), word='or')} that would do is stored."
        fault = " ".join(filter(None, [none, fault, *map(str, damaged)]))
    raise InputError(f"{fault} `judgekit runs list` shows all runs.")


def names_run(name: object) -> bool:
    """Whether an argument that takes a dataset or a run names a run."""
    if not isinstance(name, str | Path):
        return False
    if (path := Path(name)).exists():
        return (path / "manifest.json").is_file() and (
            path.parent.name == "runs" or (path / "result.json").is_file()
        )
    return bool(re.fullmatch(r"last|[0-9a-f-]{3,}", str(name)))
