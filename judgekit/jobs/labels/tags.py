"""The tags that raters gave to failures, and how common each is."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from judgekit.calibration.labels.sampling import among
from judgekit.jobs.labels.health import CriterionLabels
from judgekit.jobs.labels.result import TagShare
from judgekit.schema.tags import split_tags
from judgekit.stats.means import proportion


def tag_uses(labels: pd.DataFrame) -> pd.DataFrame:
    """A row for each item, rater and tag, with the note. Case makes no other tag."""
    table = labels.reindex(columns=["id", "rater", "note", "tags"]).astype("str")
    tagged = table.dropna(subset="tags").rename(columns={"tags": "tag"})
    uses = tagged.assign(tag=tagged["tag"].map(split_tags)).explode("tag", ignore_index=True)
    spelt = uses["tag"].astype("str")
    uses["tag"] = spelt.groupby(spelt.str.casefold()).transform("first")
    return uses.dropna(subset="tag").drop_duplicates(["id", "rater", "tag"])


def share_tags(criteria: Sequence[CriterionLabels]) -> tuple[tuple[TagShare, ...], int]:
    """Each tag's share of the labelled items, commonest first; and the failures without a tag."""
    items, uses, design = criteria[0].items, tag_uses(criteria[0].labels), criteria[0].design
    counted = np.any([each.counted for each in criteria], axis=0)
    if uses.empty or not counted.any():
        return (), 0
    shares = []
    for tag, own in uses.groupby("tag"):
        has_tag = among(items, own["id"])[counted]
        share = proportion(has_tag, design[counted]).estimate()
        shares.append(TagShare(tag=str(tag), items=int(has_tag.sum()), share=share))
    binary = (each for each in criteria if each.criterion.kind == "binary")
    failed = [each.references.code == each.criterion.labels.index("fail") for each in binary]
    untagged = counted & np.any(failed, axis=0) & ~among(items, uses["id"])
    return tuple(sorted(shares, key=lambda each: -each.share.value)), int(untagged.sum())
