"""Sampling designs. Each is kept twice: beside its labels, to travel with them, and at home."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from judgekit.schema.errors import InputError
from judgekit.schema.sample_design import SampleDesign
from judgekit.store.files import home, read_stored, write_text

_ID = "[0-9a-f]" * 8


def design_path(folder: Path, sample: str) -> Path:
    return folder / f"sample-{sample}.json"


def write_design(design: SampleDesign, folder: Path) -> Path:
    text = design.model_dump_json() + "\n"
    for place in (home() / "samples", folder):
        write_text(design_path(place, design.id), text)
    return design_path(folder, design.id)


def read_design(sample: str, folders: Sequence[Path]) -> SampleDesign:
    places = list(dict.fromkeys([*folders, home() / "samples"]))
    for path in (design_path(place, sample) for place in places):
        if path.is_file():
            return _read(path)
    raise InputError(
        f"sample-{sample}.json, the design of sample {sample}, is in none of: "
        f"{', '.join(map(str, places))}. Without it that sample's labels cannot be weighted. "
        "`labels sample` wrote it beside the sheet: copy it to the folder of the labels."
    )


def designs_in(folders: Iterable[Path]) -> list[SampleDesign]:
    return [_read(path) for folder in folders for path in sorted(folder.glob(f"sample-{_ID}.json"))]


def design_stamps(folder: Path) -> dict[str, tuple[int, int]]:
    """Changes whenever a design in the folder does."""
    found = {path.name: path.stat() for path in folder.glob(f"sample-{_ID}.json")}
    return {name: (stat.st_mtime_ns, stat.st_size) for name, stat in found.items()}


def _read(path: Path) -> SampleDesign:
    return read_stored(path, SampleDesign, "sampling design")
