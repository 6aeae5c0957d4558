"""Writing a dataset to a folder of its own."""

from pathlib import Path

from judgekit.data.settings import as_yaml
from judgekit.data.tidy.item_texts import TextReader
from judgekit.data.tidy.side_files import image_path
from judgekit.data.traces.attachments import FILE_ENDINGS, Attachments
from judgekit.judging.scores import scores_as_labels
from judgekit.schema.base import updated
from judgekit.schema.dataset import Dataset, items_folder
from judgekit.schema.tables import TEXT_COLUMNS
from judgekit.store.files import replacing, write_text
from judgekit.store.tables import write_table


def copy_dataset(dataset: Dataset, folder: Path, rubric: str = "rubric.yaml") -> None:
    """Write JSON Lines, which hold any text unchanged. `rubric` is a path from the folder."""
    for image in dataset.media.values():
        if not image.problem:
            _write_bytes(image_path(image, folder), image.read())
    _copy_unshown_images(dataset, folder)

    items = dataset.items.drop(columns="split", errors="ignore")
    calls = scores_as_labels(dataset.verdicts)
    for name, table in (("items", items), ("human", dataset.labels), ("judges", calls)):
        if len(table):
            write_table(table, folder / f"{name}.jsonl")
    card = updated(dataset.card, rubric=rubric, download=None)
    for name, settings in ((rubric, dataset.rubric), ("dataset.yaml", card)):
        fields = settings.model_dump(mode="json", exclude_defaults=True)
        write_text(folder / name, as_yaml(fields))


def _copy_unshown_images(dataset: Dataset, folder: Path) -> None:
    """A column that the rubric does not show still has paths, for a later rubric to follow."""
    if (source := items_folder(dataset.files)) is None:
        return
    read = ["id", *TEXT_COLUMNS, *dataset.rubric.show]
    for name, column in dataset.items.drop(columns=read, errors="ignore").items():
        cells = column.dropna().astype("str")
        for cell in cells[cells.str.contains(rf"(?i)\.(?:{FILE_ENDINGS})")].unique():
            reader = TextReader(None, Attachments(source))
            reader.text(str(name), cell)
            for image in reader.attachments.media.values():
                if isinstance(image.content, Path):
                    _write_bytes(folder / image.content.relative_to(source.resolve()), image.read())


def _write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
