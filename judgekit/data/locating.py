"""From what the user named to the tables that are to be read."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from judgekit.data.settings import built_in_rubrics, load_card, shipped
from judgekit.data.tables import TABLE_SUFFIXES, unpacked_path
from judgekit.data.tidy.naming import Role
from judgekit.schema.choices import STANDARD_INPUT
from judgekit.schema.dataset import DatasetCard, Sources, Table, names_traces
from judgekit.schema.errors import InputError, did_you_mean, name_some

_LABELS = ".labels"


@dataclass(frozen=True)
class Location:
    name: str
    tables: list[tuple[Role, Table]] = field(default_factory=list)
    folder: Path | None = None
    card: DatasetCard = field(default_factory=DatasetCard)
    built_in: bool = False
    adds_labels: bool = False
    """The files of labels were found unasked, and so add to those in the dataset's one table."""

    @property
    def rubric(self) -> str | Path | None:
        """The card's rubric: a built-in name, or a path that starts at the card."""
        if self.card.rubric is None or self.card.rubric in built_in_rubrics():
            return self.card.rubric
        return (self.folder or Path()) / self.card.rubric


def built_in_datasets() -> list[str]:
    return sorted(card.parent.name for card in shipped("human_labels").glob("*/dataset.yaml"))


def locate(sources: Sources, notes: list[str]) -> Location:
    """The dataset's own tables, less the parts that are named apart, and then those."""
    named: list[tuple[Role, Table]] = [] if sources.items is None else [("items", sources.items)]
    named += [("verdicts", table) for table in sources.verdicts]
    named += [("human", table) for table in sources.human]
    if sources.dataset is None and not named:
        raise InputError(
            "No data was given. Name a folder, a table or a built-in set "
            f"({', '.join(built_in_datasets())}), or use --items, --human and --verdicts."
        )
    base = Location(_title(named[0][1])) if sources.dataset is None else _base(sources.dataset)
    tables = [pair for pair in base.tables if pair[0] not in {role for role, _ in named}]
    if any(role == "items" and _title(table) == "meta" for role, table in tables):
        notes.append(f"{base.name}: no items file, so the items are those of its meta table.")
    tables += named
    if not sources.human and (added := _labels_beside(sources)):
        tables, base = [*tables, *added], replace(base, adds_labels=True)
    if not tables:
        raise InputError(
            f"{base.folder}: no table named items, human or judges is in this folder. "
            "Add one, such as items.csv, or name the file itself."
        )
    if sum(isinstance(table, str) and table == STANDARD_INPUT for _, table in tables) > 1:
        raise InputError("Standard input can be read only once. Name files for the other tables.")
    return replace(base, tables=tables)


def labels_folder(sources: Sources) -> Path:
    """Where the labelling page keeps this dataset's labels, apart from those of any other."""
    if folder := _own_folder(sources) or _table_folder(sources):
        return folder
    if table := only_table(sources):
        return table.parent
    return Path(f"{sources.dataset if _is_built_in(sources.dataset) else 'dataset'}{_LABELS}")


def only_table(sources: Sources) -> Path | None:
    """The file that stands for a dataset that is no folder."""
    named = (each for each in (sources.dataset, sources.items) if isinstance(each, str | Path))
    return next((Path(each) for each in named if Path(each).is_file()), None)


def finds_labels(sources: Sources) -> bool:
    """Whether the files in `labels_folder` are read unasked."""
    return not sources.human and (_own_folder(sources) or _table_folder(sources)) is not None


def _own_folder(sources: Sources) -> Path | None:
    named = sources.dataset
    is_own = isinstance(named, str | Path) and Path(named).is_dir() and not _is_built_in(named)
    return Path(str(named)) if is_own else None


def _table_folder(sources: Sources) -> Path | None:
    """`traces.csv.labels`. A folder's table of items has none, as its labels are the folder's."""
    table = only_table(sources)
    if names_traces(named := sources.items if sources.dataset is None else sources.dataset):
        return Path(f"{_title(named)}{_LABELS}")
    if table is None or _own_folder(sources) or _title(table).lower() in ("items", "meta"):
        return None
    return table.with_name(f"{table.name}{_LABELS}")


def _labels_beside(sources: Sources) -> list[tuple[Role, Table]]:
    folder = _table_folder(sources)
    found = _tables_in(folder) if folder and folder.is_dir() else []
    return [(role, path) for role, path in found if role == "human"]


def _is_built_in(dataset: object) -> bool:
    """A folder of the same name wins, if it has tables."""
    if not (isinstance(dataset, str) and dataset in built_in_datasets()):
        return False
    return not (Path(dataset).is_dir() and _tables_in(Path(dataset)))


def _base(dataset: Table) -> Location:
    if not isinstance(dataset, str | Path) or dataset == STANDARD_INPUT or names_traces(dataset):
        return Location(_title(dataset), [("dataset", dataset)])
    path = Path(dataset)
    if _is_built_in(dataset):
        return _built_in(str(dataset))
    if path.is_dir():
        return Location(path.resolve().name or "dataset", _tables_in(path), path, load_card(path))
    if not path.suffix and not path.exists():
        names = built_in_datasets()
        hint = did_you_mean(str(dataset), names) or f" Built in: {', '.join(names)}."
        raise InputError(f"{dataset}: no such folder, file or built-in dataset.{hint}")
    return Location(_title(path), [("dataset", path)])


def _built_in(name: str) -> Location:
    folder = shipped("human_labels") / name
    card = load_card(folder)
    if card.download:
        from judgekit.data.public import fetch_public_set

        folder = fetch_public_set(name, card.download)
    return Location(name, _tables_in(folder), folder, card, built_in=True)


def _tables_in(folder: Path) -> list[tuple[Role, Table]]:
    try:
        # A packed copy beside its original is no second table.
        found = {unpacked_path(path): path for path in sorted(folder.iterdir(), reverse=True)}
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror}). Check the path.") from None
    # By stem, so that human.csv comes before the sheets and logs that add to it.
    order = sorted(found, key=lambda plain: (plain.stem.lower(), plain.suffix))
    paths = [found[plain] for plain in order if plain.suffix.lower() in TABLE_SUFFIXES]
    items = [path for path in paths if _title(path).lower() == "items"]
    items = items or [path for path in paths if _title(path).lower() == "meta"]
    if len(items) > 1:
        names = name_some(path.name for path in items)
        raise InputError(f"{folder}: {names} could each be the items. Keep one in this folder.")
    tables: list[tuple[Role, Table]] = [("items", path) for path in items]
    tables += [("verdicts", path) for path in paths if path.stem.lower().startswith("judges")]
    tables += [("human", path) for path in paths if path.stem.lower().startswith("human")]
    return tables


def _title(table: Table) -> str:
    if names_traces(table):  # it goes into file names, and an experiment's may be a path
        return re.sub(r"[^\w.]+", "-", table).strip("-")
    is_file = isinstance(table, str | Path) and table != STANDARD_INPUT
    return unpacked_path(Path(str(table))).stem if is_file else "dataset"
