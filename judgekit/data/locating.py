"""From what the user named to the tables that are to be read."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from judgekit.data.settings import built_in_rubrics, load_card, shipped
from judgekit.data.tables import TABLE_SUFFIXES, unpacked_path
from judgekit.data.tidy.naming import Role
from judgekit.schema.choices import STANDARD_INPUT
from judgekit.schema.dataset import DatasetCard, Sources, Table
from judgekit.schema.errors import InputError, did_you_mean, name_some


@dataclass(frozen=True)
class Location:
    name: str
    tables: list[tuple[Role, Table]] = field(default_factory=list)
    folder: Path | None = None
    card: DatasetCard = field(default_factory=DatasetCard)
    built_in: bool = False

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
    if not tables:
        raise InputError(
            f"{base.folder}: no table named items, human or judges is in this folder. "
            "Add one, such as items.csv, or name the file itself."
        )
    if sum(isinstance(table, str) and table == STANDARD_INPUT for _, table in tables) > 1:
        raise InputError("Standard input can be read only once. Name files for the other tables.")
    return replace(base, tables=tables)


def _base(dataset: Table) -> Location:
    if not isinstance(dataset, str | Path) or dataset == STANDARD_INPUT:
        return Location(_title(dataset), [("dataset", dataset)])
    path = Path(dataset)
    tables = _tables_in(path) if path.is_dir() else []
    if not tables and isinstance(dataset, str) and dataset in built_in_datasets():
        return _built_in(dataset)
    if path.is_dir():
        return Location(path.resolve().name or "dataset", tables, path, load_card(path))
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
    is_file = isinstance(table, str | Path) and table != STANDARD_INPUT
    return unpacked_path(Path(str(table))).stem if is_file else "dataset"
