"""The judge file and the rubric that `improve` writes."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any, Self

from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.scalarstring import FoldedScalarString, LiteralScalarString

from judgekit.data.settings import as_yaml, read_settings, yaml_editor
from judgekit.jobs.improve.result import ImproveResult
from judgekit.jobs.validate.result import ValidationResult
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Judge
from judgekit.schema.rubric import Example, Rubric
from judgekit.schema.tables import TEXT_COLUMNS
from judgekit.store.certificates import FOLDER, beside_certificate, read_certificate
from judgekit.store.files import check_writable, keep_copy, would_overwrite, write_text
from judgekit.store.own_output import check_replaceable, is_edited, with_checksum
from judgekit.store.runs import find_runs

JUDGE_FILE = "judge.yaml"
RUBRIC_FILE = "rubric.yaml"
_HEADER = "# Written by `judgekit improve`. Give it wherever --judge takes a judge.\n"


def check_out(out: Path, inputs: Sequence[Path | None], tunes_rubric: bool, force: bool) -> None:
    for target in (out / JUDGE_FILE, out / RUBRIC_FILE):
        check_writable(target)
        if would_overwrite(target, inputs):
            raise InputError(f"--out {out} would overwrite {target}, an input. Choose another.")
        if not force and (tunes_rubric or target.name == JUDGE_FILE):
            check_replaceable(target, "improve", _is_own)


def _is_own(path: Path) -> bool:
    text = path.read_text(encoding="utf-8")
    is_rubric = re.search(r"(?ms)\A(?=.*^name: [^\n]*-improved\b).*^fitted_on:", text)
    return bool(text.startswith(_HEADER) or is_rubric) and not is_edited(text)


@dataclass(frozen=True)
class Draft:
    """A file of the judge under test. It takes the place of another only once that has passed."""

    path: Path
    """Where it is now."""
    target: Path
    """Where it is after a pass, and so where the certificate looks for it."""
    is_new: bool = False
    """Whether this run made `path`. If not, a certificate may name it."""

    @classmethod
    def write(cls, target: Path, text: str, is_needed: Callable[[Path], bool]) -> Self:
        """`is_needed`: whether a certificate that a pass would not replace names a file."""
        text = with_checksum(text)
        names = chain([target], (target.with_stem(f"{target.stem}-{n}") for n in count(2)))
        path = next(each for each in names if not each.exists() or _holds(each, text))
        if is_new := not path.exists():
            write_text(path, text)
        return cls(path, path if is_needed(target) else target, is_new)

    def adopt(self) -> str | None:
        """Move it to its target. Returns a note on the file that was there."""
        if self.path == self.target:
            return None
        kept = keep_copy(self.target)
        write_text(self.target, read_settings(self.path))
        if self.is_new:
            self.path.unlink()
        return f"The earlier {self.target.name} is kept as {kept}."


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_text(encoding="utf-8", errors="replace") == text


def is_certified_elsewhere(file: Path, certificate: Path) -> bool:
    """Whether another certificate rests on the file: one nearby, or one that this home issued."""
    results = [each.result for each in find_runs(ImproveResult, ValidationResult, damaged=[])]
    issued = [each.certificate for each in results if isinstance(each, ImproveResult)]
    issued += [j.certificate for r in results if isinstance(r, ValidationResult) for j in r.judges]
    nearby = (*certificate.parent.glob("*.json"), *FOLDER.glob("*.json"))
    for path in {*nearby, *map(Path, filter(None, issued))}:
        with suppress(InputError):  # not every JSON file is a certificate
            other = read_certificate(path)
            names = filter(None, (other.judge_file, other.rubric_file))
            named = (beside_certificate(name, path) for name in names)
            if path.resolve() != certificate.resolve() and would_overwrite(file, named):
                return True
    return False


def judge_text(judge: Judge, fitted_on: str) -> str:
    """What it was fitted on comes last, and once: the members' own is part of it."""
    fields = _forgetting(judge).model_dump(mode="json", exclude_defaults=True)
    return _HEADER + as_yaml(_inline(fields) | {"fitted_on": FoldedScalarString(fitted_on)})


def rubric_texts(old: Rubric, new: Rubric, source: Path | None, fitted_on: str) -> tuple[str, str]:
    """The new rubric as an edit of the old one's file, which keeps its comments; and the diff."""
    plain = as_yaml(old.model_dump(mode="json", exclude_defaults=True))
    text = read_settings(source) if source else plain
    added = new.examples[len(old.examples) :]

    def edited(examples: Iterable[Example], **more: object) -> str:
        fields = yaml_editor().load(text)
        if new.instructions != old.instructions:
            fields["instructions"] = LiteralScalarString(new.instructions)
        for example in examples:
            own = example.model_dump(mode="json", exclude_defaults=True)
            fields.setdefault("examples", []).append(own)
        fields.update(more)
        return as_yaml(fields)

    before = as_yaml(yaml_editor().load(text)).splitlines()
    diff = difflib.unified_diff(before, edited(map(_elided, added)).splitlines(), lineterm="", n=2)
    whole = edited(added, name=new.name, fitted_on=FoldedScalarString(fitted_on))
    return whole, "\n".join(list(diff)[2:])


def _forgetting(judge: Judge) -> Judge:
    return updated(judge, fitted_on="", members=tuple(map(_forgetting, judge.members)))


def _elided(example: Example) -> Example:
    texts = {name: "..." for name in (*TEXT_COLUMNS, "reasoning") if getattr(example, name)}
    return updated(example, columns=dict.fromkeys(example.columns, "..."), **texts)


def _inline(value: Any) -> Any:
    """The value with each list of numbers set to be written on one line."""
    if isinstance(value, dict):
        return {key: _inline(part) for key, part in value.items()}
    if not isinstance(value, list):
        return value
    parts = CommentedSeq(map(_inline, value))
    if all(isinstance(part, float) for part in value):
        parts.fa.set_flow_style()
    return parts
