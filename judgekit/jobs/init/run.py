"""`init`: a rubric, a judge file and a tiny dataset to edit."""

from collections.abc import Iterable
from pathlib import Path

from judgekit.schema.errors import InputError, name_some
from judgekit.store.files import write_text

TEMPLATE = Path(__file__).with_name("project")


def init_project(folder: Path) -> list[Path]:
    """Write the example files into `folder`, or none of them if one is already there."""
    sources = sorted(path for path in TEMPLATE.rglob("*") if path.suffix in (".yaml", ".csv"))
    targets = [folder / source.relative_to(TEMPLATE) for source in sources]
    check_free(targets)
    for source, target in zip(sources, targets, strict=True):
        write_text(target, source.read_text(encoding="utf-8"))
    return targets


def check_free(targets: Iterable[Path]) -> None:
    if taken := [target for target in targets if target.exists()]:
        raise InputError(
            f"{name_some(taken)} would be overwritten, so nothing was written. Name another "
            "folder, as in `judgekit init my-judge`."
        )
