"""Where new labels go, and how a later command names the dataset together with them."""

from dataclasses import replace
from pathlib import Path

from judgekit.data.locating import locate
from judgekit.options import DatasetOptions, ValidateOptions, shared
from judgekit.schema.dataset import Dataset, Sources


def own_folder(sources: Sources) -> Path | None:
    """The dataset's folder, where it is the user's own."""
    named = sources.dataset
    if not (isinstance(named, str | Path) and Path(named).is_dir()):
        return None
    return None if locate(sources, []).built_in else Path(named)


def working_folder(sources: Sources) -> Path:
    """The dataset's folder, else that of its table, else the current one."""
    named = (sources.dataset, sources.items)
    files = [Path(each) for each in named if isinstance(each, str | Path) and Path(each).is_file()]
    return own_folder(sources) or (files[0].parent if files else Path())


def read_with(sources: Sources, dataset: Dataset, file: Path) -> Sources:
    """Sources that take in this file of labels too; the same, where they find it unasked."""
    folder = own_folder(sources)
    is_inside = folder is not None and file.parent.resolve() == folder.resolve()
    if is_inside and file.name.lower().startswith("human") and not sources.human:
        return sources
    roles = ("human", "dataset") if len(dataset.labels) else ()
    present = [each.path for each in dataset.files if each.role in roles and each.path]
    return replace(sources, human=(*(sources.human or present), file))


def on_data(options: ValidateOptions, data: DatasetOptions) -> ValidateOptions:
    """The same validation on these data. Its rubric and threshold stay, unless they have one."""
    given = shared(data, DatasetOptions)
    if data.scale is None:
        given["rubric"] = data.rubric or options.rubric
    if data.threshold is None:
        given["threshold"] = options.threshold
    return replace(options, **given)
