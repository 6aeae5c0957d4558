"""Which items go on whose sheet."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from judgekit.jobs.labels.team import raters_for
from judgekit.schema.rater_view import rater_key
from judgekit.schema.sample_design import SampleDesign

Wanted = Mapping[str, tuple[int, set[str]]]
"""By id: how many more raters an item is for, and the keys of those who have it already."""


def due_again(
    designs: Sequence[SampleDesign],
    labels: pd.DataFrame,
    usable: Collection[str],
    raters: Sequence[str],
    raters_per_item: int | None,
    room: int,
) -> Wanted:
    """Items of other raters' sheets that these raters should label too, to fill up to `room`."""
    have: dict[str, set[str]] = defaultdict(set)
    for share in (share for design in designs for share in design.raters):
        for id_ in share.items:
            have[id_].add(rater_key(share.rater))
    known = labels[labels["id"].isin(list(have))]
    for id_, rater in zip(known["id"], known["rater"], strict=True):
        have[id_].add(rater_key(rater))
    keys, due = {*map(rater_key, raters)}, {}
    for design in designs:
        for place, id_ in enumerate(design.in_order):
            more = raters_for(place, raters_per_item) - len(have[id_])
            if id_ in usable and have[id_] and more > 0 and keys - have[id_]:
                due[id_] = more, have[id_]
    # By default a newcomer's sheet is still mostly new items.
    most = room if raters_per_item else sum(raters_for(place) > 1 for place in range(room))
    return dict(list(due.items())[:most])


def deal(wanted: Wanted, raters: Sequence[str]) -> dict[str, list[str]]:
    """Each item in turn goes to the raters who have fewest, so that all keep the same pace."""
    hands: dict[str, list[str]] = {rater: [] for rater in raters}
    for turn, (id_, (count, have)) in enumerate(wanted.items()):
        # Rotated, so that every two raters share some items.
        order = [raters[(turn + step) % len(raters)] for step in range(len(raters))]
        free = [rater for rater in order if rater_key(rater) not in have]
        for rater in sorted(free, key=lambda each: len(hands[each]))[:count]:
            hands[rater].append(id_)
    return hands


def mixed(ids: Sequence[str], in_order: Collection[str], rng: np.random.Generator) -> list[str]:
    """Those `in_order` keep their order, and the others fall anywhere among them."""
    places, kept = rng.random(len(ids)), np.array([id_ in in_order for id_ in ids])
    places[kept] = np.sort(places[kept])
    return [ids[place] for place in np.argsort(places)]
