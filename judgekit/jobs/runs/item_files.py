"""Which file an item is in. An id names an item anywhere, but a row number only in its own file."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from judgekit.commands import spell
from judgekit.options import ForgetOptions
from judgekit.schema.dataset import items_file
from judgekit.schema.errors import InputError, name_some
from judgekit.store.runs import Run

_MOST_LISTED = 10


@dataclass
class ItemFile:
    """A file of items as it once was, and the runs that read it."""

    name: str
    sha256: str
    runs: list[Run] = field(default_factory=list)
    may_be_numbered: bool = False


def other_files(ids: Collection[str], named: Sequence[str]) -> list[ItemFile]:
    """The files in which these ids are other items than the user means, who `named` some runs."""
    if named:
        meant = {Run.find(name).id for name in named}
        others = (each for each in _item_files() if not meant & {run.id for run in each.runs})
        return [each for each in others if _has(each, ids)]
    for number in sorted(filter(str.isdigit, ids)):
        files = [each for each in _item_files() if _has(each, [number])]
        if len(files) > 1 and any(each.may_be_numbered for each in files):
            choices = "".join(
                f"\n  {each.name}: {spell(ForgetOptions([each.runs[-1].id], item=sorted(ids)))}"
                for each in files[-_MOST_LISTED:]
            )
            raise InputError(
                f"--item {number} may be a row number, and so another item in each of "
                f"{name_some(each.name for each in files)}. Nothing was forgotten. Name a run of "
                f"each file that you mean:{choices}"
            )
    return []


def _item_files() -> list[ItemFile]:
    files: dict[str, ItemFile] = {}
    for run in Run.all():
        with suppress(InputError):  # forgetting warns of a damaged run
            manifest = run.read_manifest()
            source = items_file(manifest.files) if manifest.files else None
            sha256 = source.sha256 if source else run.id
            name = (source and source.path) or manifest.dataset
            file = files.setdefault(sha256, ItemFile(name, sha256))
            file.runs.append(run)
            file.may_be_numbered |= manifest.numbered is not False
    return list(files.values())


def _has(file: ItemFile, ids: Collection[str]) -> bool:
    for run in file.runs:
        with suppress(InputError):
            if run.has_rows(ids):
                return True
    return False
