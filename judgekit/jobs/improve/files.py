"""The judge file and the rubric that `improve` writes."""

import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.scalarstring import FoldedScalarString, LiteralScalarString

from judgekit.data.settings import as_yaml, read_settings, yaml_editor
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Judge
from judgekit.schema.rubric import Example, Rubric
from judgekit.schema.tables import TEXT_COLUMNS
from judgekit.store.files import check_writable, keep_copy, would_overwrite, write_text

JUDGE_FILE = "judge.yaml"
RUBRIC_FILE = "rubric.yaml"
_HEADER = "# Written by `judgekit improve`. Give it wherever --judge takes a judge.\n"


def check_out(out: Path, inputs: Sequence[Path | None]) -> None:
    for target in (out / JUDGE_FILE, out / RUBRIC_FILE):
        check_writable(target)
        if would_overwrite(target, inputs):
            raise InputError(f"--out {out} would overwrite {target}, an input. Choose another.")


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


def write_keeping(path: Path, text: str) -> str | None:
    """Write the file. Where another one stood there, keep it, and return a note that says so."""
    note = None
    if path.exists() and read_settings(path) != text:
        note = f"The earlier {path.name} is kept as {keep_copy(path)}."
    write_text(path, text)
    return note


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
