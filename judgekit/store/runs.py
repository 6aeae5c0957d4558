"""Run folders. The manifest is written first and finished last, so a torn run shows as one."""

import json
import secrets
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import pandas as pd

from judgekit.schema.auditing import AuditResult
from judgekit.schema.base import FORMAT
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.manifest import Manifest
from judgekit.schema.scoring import ScoreResult
from judgekit.schema.validation import Disagreement, ValidationResult
from judgekit.store.files import (
    home,
    parse_stored,
    read_fields,
    read_stored,
    replacing,
    write_stored,
    write_text,
)

AnyResult = ValidationResult | AuditResult | ScoreResult
_RESULTS: dict[str, type[AnyResult]] = {
    "validate": ValidationResult,
    "audit": AuditResult,
    "score": ScoreResult,
}
_ROWS_AT_ONCE = 5_000


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def new(cls) -> Self:
        """Ids sort by time; the last two digits keep two processes apart."""
        time = datetime.now(UTC)
        id_ = f"{time:%Y%m%d-%H%M%S}-{time.microsecond // 16:04x}{secrets.token_hex(1)}"
        return cls(home() / "runs" / id_)

    @classmethod
    def all(cls) -> list[Self]:
        """From oldest to newest."""
        return [cls(path.parent) for path in sorted((home() / "runs").glob("*/manifest.json"))]

    @classmethod
    def find(cls, name: str) -> Self:
        """By id, a part of the id that fits only one run, `last`, or folder."""
        if (Path(name) / "manifest.json").is_file():
            return cls(Path(name))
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
        return read_stored(self.folder / "manifest.json", Manifest, "manifest")

    def write_result(self, result: AnyResult) -> None:
        write_stored(self.folder / "result.json", result)

    def read_result(self) -> AnyResult:
        path = self.folder / "result.json"
        if not self.has_result:
            raise InputError(
                f"Run {self.id} was interrupted and has no result. The same command resumes it."
            )
        fields = read_fields(path, "result")
        return parse_stored(path, fields, _RESULTS.get(fields.get("command", ""), ValidationResult))

    def write_rows(self, name: str, tables: Sequence[pd.DataFrame]) -> None:
        """Store tables one after another as `<name>.jsonl`."""
        with (
            replacing(self.folder / f"{name}.jsonl") as draft,
            draft.open("w", encoding="ascii", newline="\n") as file,
        ):
            for table in tables:
                for start in range(0, len(table), _ROWS_AT_ONCE):
                    rows = table[start : start + _ROWS_AT_ONCE].assign(format=FORMAT)
                    file.write(rows.to_json(orient="records", lines=True, double_precision=15))

    def read_rows(self, name: str) -> pd.DataFrame:
        path = self.folder / f"{name}.jsonl"
        if not path.exists() or not path.stat().st_size:
            return pd.DataFrame()
        try:
            with path.open("rb") as file:
                rows = pd.DataFrame(map(json.loads, file))
        except ValueError as error:
            raise InputError(f"{path}: damaged ({error}). Repeat the run.") from error
        return rows.drop(columns="format")

    def write_disagreements(self, disagreements: Sequence[Disagreement]) -> None:
        lines = (
            json.dumps({"format": FORMAT, **row.model_dump(mode="json")}) for row in disagreements
        )
        write_text(self.folder / "disagreements.jsonl", "".join(f"{line}\n" for line in lines))

    def read_disagreements(self) -> list[Disagreement]:
        path = self.folder / "disagreements.jsonl"
        lines = path.read_bytes().splitlines() if path.exists() else []
        return [Disagreement.model_validate(json.loads(line)) for line in lines]

    def remove_rows(self, ids: Collection[str]) -> int:
        """Take these items out of every table; returns how many rows that was."""
        removed = 0
        for path in sorted(self.folder.glob("[!.]*.jsonl")):
            with replacing(path) as draft, path.open("rb") as old, draft.open("wb") as new:
                for line in old:
                    if json.loads(line)["id"] in ids:
                        removed += 1
                    else:
                        new.write(line)
        return removed

    def delete(self) -> None:
        shutil.rmtree(self.folder)
