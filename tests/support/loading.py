"""Loading small datasets, and comparing them."""

import shlex
from pathlib import Path

import pytest

from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(dataset=None, **sources):
    return load_dataset(Sources(dataset, **sources))


def refusal(dataset=None, **sources):
    with pytest.raises(InputError) as caught:
        load(dataset, **sources)
    return str(caught.value)


def suggested(message):
    """The `columns` of each suggestion in a message, as its flags give them."""
    found = []
    for line in message.splitlines():
        if line.startswith("If ") and ": --column " in line and "another fault" not in line:
            found.append(columns := {})
            for pair in shlex.split(line[line.index(": --column ") + 2 :])[1::2]:
                name, _, header = pair.partition("=")
                columns.setdefault(name, []).append(header)
    return found


def rows(frame, *columns):
    """Plain tuples, with `None` for what is absent."""
    chosen = frame[list(columns or frame.columns)].astype(object)
    return [tuple(row) for row in chosen.where(chosen.notna(), None).to_numpy().tolist()]


def content(dataset):
    """All three tables, whatever the order of their columns and of the ratings and calls."""
    calls = dataset.verdicts.drop(columns="score", errors="ignore")  # 1 is a pass, and a number too
    items, labels, verdicts = (
        [dict(zip(sorted(table), row, strict=True)) for row in rows(table, *sorted(table))]
        for table in (dataset.items, dataset.labels, calls)
    )
    return items, sorted(labels, key=str), sorted(verdicts, key=str)


def noted(dataset):
    return "\n".join(dataset.notes)
