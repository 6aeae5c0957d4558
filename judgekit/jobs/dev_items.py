"""What was once on the dev side of a split is never test data, whatever its file is called."""

from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.calibration.groups import find_groups
from judgekit.calibration.labels.fingerprint import LabelFingerprint, fingerprint_labels
from judgekit.calibration.labels.holdout import draw_split
from judgekit.calibration.labels.sampling import among
from judgekit.calibration.labels.tuned_on import among_digests, has_text, item_digests
from judgekit.calibration.references import find_references
from judgekit.schema.dataset import Dataset
from judgekit.schema.ledger import DevItems
from judgekit.stats.bootstrap import Bools
from judgekit.store.ledger import read_dev_items, record_dev_items


def has_split(items: pd.DataFrame) -> bool:
    return "split" in items and bool(items["split"].notna().any())


def on_side(items: pd.DataFrame, side: str) -> Bools:
    if "split" not in items:
        return np.zeros(len(items), np.bool_)
    return (items["split"] == side).to_numpy(np.bool_, na_value=False)


def remember_dev(dataset: Dataset) -> None:
    """Record digests of the dataset's dev items, and share any that only this home knew of."""
    for known in _earlier_sets(dataset):
        if among_digests(dataset.items, dataset.rubric.show, known.digests).any():
            record_dev_items(known)
    if not (is_dev := on_side(dataset.items, "dev")).any():
        return
    shown, dev = dataset.rubric.show, dataset.items[is_dev]
    worded = has_text(dev, shown)
    if worded.any():
        record_dev_items(DevItems(digests=item_digests(dev[worded], shown)))
    bare = dev[~worded].reset_index(drop=True)
    if len(bare) and (sketch := _fingerprint(bare, dataset).sketch):
        record_dev_items(DevItems(digests=item_digests(bare, shown), sketch=sketch))


def ever_dev(dataset: Dataset, fitted_on: str = "") -> Bools:
    """The items that are or were dev, or are among `fitted_on`, and the copies of those."""
    items, shown = dataset.items, dataset.rubric.show
    earlier = [each.digests for each in _earlier_sets(dataset)]
    present = item_digests(items[dev], shown) if (dev := on_side(items, "dev")).any() else ""
    return among_digests(items, shown, " ".join([*earlier, present, fitted_on]))


def _earlier_sets(dataset: Dataset) -> list[DevItems]:
    """The recorded sets of dev items, less those that are known to be of another dataset."""
    sets = read_dev_items()
    labels = _fingerprint(dataset.items, dataset) if any(each.sketch for each in sets) else None
    return [
        each
        for each in sets
        if not each.sketch or (labels and len(labels.rows) and labels.includes(each.sketch))
    ]


def _fingerprint(items: pd.DataFrame, dataset: Dataset) -> LabelFingerprint:
    references = [find_references(items, dataset.labels, each) for each in dataset.rubric.criteria]
    return fingerprint_labels(items, references)


def with_drawn_split(dataset: Dataset, dev: float = 0.3, seed: int = 0) -> Dataset:
    """The dataset with a side for every item that has none, as `labels split` would draw it."""
    items = dataset.items
    grouping, labelled = (
        find_groups(items, dataset.rubric.show, dataset.labels),
        among(items, dataset.labels["id"]),
    )
    split = draw_split(items, grouping, labelled, dev, seed, ever_dev(dataset))
    return replace(dataset, items=items.assign(split=split))
