"""Anchors: choosing them, recognising their texts, and their verdicts as lines of digits."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.outcome_codes import ABSENT, call_codes, places, status_code
from judgekit.calibration.verdicts import ORDERS, combine_codes
from judgekit.schema.certificate import AnchorRun, Baseline, Records
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.stats.bootstrap import Bools, Ints

Codes = NDArray[np.int16]

MOST_ANCHORS = 200
_ZERO, _DOT = ord("0"), ord(".")


def choose_anchors(comparisons: Sequence[Comparison], rubric: Rubric, seed: int) -> Ints:
    """The places of up to `MOST_ANCHORS` labelled items, drawn whatever the order of rows.

    Items that say nothing of the model come last, and twins not at all: an identical request is
    sent once, and the test would take its one reply for two independent ones.
    """
    items = comparisons[0].items
    labelled = np.flatnonzero(np.any([each.counted for each in comparisons], axis=0))
    by_id = labelled[items["id"].iloc[labelled].argsort().to_numpy()]
    drawn = np.random.default_rng(seed).permutation(by_id)
    texts = _shown(items.iloc[drawn], rubric)
    useful = np.any([_reaches_the_model(each) for each in comparisons], axis=0)[drawn]
    if {"output_a", "output_b"} <= set(texts):
        a, b = texts["output_a"], texts["output_b"]
        useful &= (a != b).to_numpy()
        texts = texts.assign(output_a=a.where(a < b, b), output_b=b.where(a < b, a))
    distinct = np.ones(len(drawn), np.bool_) if texts.empty else ~texts.duplicated().to_numpy()
    kept = distinct & useful if (distinct & useful).any() else distinct
    return np.sort(drawn[kept][:MOST_ANCHORS])


def _reaches_the_model(comparison: Comparison) -> Bools:
    calls = comparison.verdicts.calls
    if "source" in calls:
        calls = calls[~calls["source"].isin(["check"])]
    return np.bincount(calls["item"], minlength=len(comparison.items)) > 0


def _shown(items: pd.DataFrame, rubric: Rubric) -> pd.DataFrame:
    """The texts that the judge sees. A checkout on Windows may change line ends, not the text."""
    columns = (items[name] for name in rubric.show if name in items)
    given = (column.astype("str") for column in columns if column.notna().any())
    return pd.DataFrame({text.name: text.fillna("").str.replace("\r\n", "\n") for text in given})


def text_checksums(items: pd.DataFrame, rubric: Rubric) -> str:
    """Eight hexadecimal digits for each item, or nothing where the items have no text."""
    shown = _shown(items, rubric)
    if shown.empty:
        return ""
    sums = [0] * len(items)
    for column in shown:
        # An empty text adds nothing, so that it is the same as an absent column.
        sums = [
            zlib.crc32(f"{column}\0{text}\0".encode(errors="replace"), sum_) if text else sum_
            for text, sum_ in zip(shown[column].tolist(), sums, strict=True)
        ]
    return np.array(sums, dtype=">u4").tobytes().hex()


def anchor_ids(baseline: Baseline, items: pd.DataFrame) -> pd.Series:
    return pd.Series(baseline.ids_among(items["id"]), dtype=items["id"].dtype)


def match_anchors(
    baseline: Baseline, items: pd.DataFrame, rubric: Rubric
) -> tuple[Ints, Bools | None]:
    """Each anchor's place among `items`, and whether its text differs; `None` if none can tell."""
    place = places(anchor_ids(baseline, items), items["id"])
    found = place != ABSENT
    now = text_checksums(items.iloc[place[found]], rubric) if baseline.checksums else ""
    if not now:
        return place, None
    before, after = (
        np.frombuffer(bytes.fromhex(sums), ">u4") for sums in (baseline.checksums, now)
    )
    changed = np.zeros(len(place), dtype=np.bool_)
    changed[found] = before[found] != after
    return place, changed


def anchor_runs(ids: pd.Series, calls: pd.DataFrame, rubric: Rubric) -> tuple[AnchorRun, ...]:
    """A run for each repeat among `calls`. A call without a reply is no verdict."""
    anchor = places(calls["id"], ids)
    replied = (anchor != ABSENT) & (calls["status"] != "error").to_numpy()
    calls, anchor = calls[replied], anchor[replied]
    run, repeats = pd.factorize(calls["repeat"], sort=True)
    orders = order_count(rubric)
    order = (calls["order"] == "ba").to_numpy() * (orders - 1)
    lines = {}
    for criterion in rubric.criteria:
        rows = (calls["criterion"] == criterion.name).to_numpy()
        codes = np.full((len(repeats), orders, len(ids)), ABSENT, dtype=np.int16)
        codes[run[rows], order[rows], anchor[rows]] = call_codes(calls[rows], criterion)
        lines[criterion.name] = [tuple(encode(line, criterion) for line in each) for each in codes]
    return tuple(
        AnchorRun(verdicts={name: each[index] for name, each in lines.items()})
        for index in range(len(repeats))
    )


def combined_run(
    ids: pd.Series,
    calls: pd.DataFrame,
    rubric: Rubric,
    of_members: Mapping[str, pd.DataFrame] = {},
) -> AnchorRun:
    """One pass of a live judge, whose repeats are combined as they are for its scores."""

    def lines(table: pd.DataFrame) -> dict[str, tuple[str, ...]]:
        anchor, swapped = places(table["id"], ids), (table["order"] == "ba").to_numpy()
        replied, found = (anchor != ABSENT) & (table["status"] != "error").to_numpy(), {}
        for each in rubric.criteria:
            rows = replied & (table["criterion"] == each.name).to_numpy()
            codes = call_codes(table, each)[rows]
            *_, by_order = combine_codes(anchor[rows], codes, swapped[rows], len(ids), each)
            found[each.name] = tuple(encode(one, each) for one in by_order[: order_count(rubric)])
        return found

    members = {place: lines(own) for place, own in of_members.items()}
    return AnchorRun(verdicts=lines(calls), members=members)


def record_lines(ids: Sequence[str], calls: pd.DataFrame) -> Records:
    """Checksums of one recorded member's verdicts. A call without a reply is no verdict."""
    keys, said = ["criterion", "order", "repeat"], ["status", "label", "score"]
    calls = calls.reindex(columns=["id", *keys, *said]).astype("str").fillna("")
    lines = {}
    for key, own in calls[calls["status"] != "error"].groupby(keys):
        sums = {
            id_: f"{zlib.crc32(' '.join(words).encode()) & 0xFFFF:04x}"
            for id_, *words in own[["id", *said]].to_numpy().tolist()
        }
        lines[" ".join(map(str, key))] = " ".join(sums.get(id_, ".") for id_ in ids)
    return lines


def order_count(rubric: Rubric) -> int:
    return len(ORDERS) if rubric.mode == "pairwise" else 1


def run_codes(runs: Sequence[AnchorRun], criterion: Criterion) -> Codes:
    """Codes by run, order and anchor, with each of at least one run as often as it is counted."""
    codes = [[decode(line, criterion) for line in run.verdicts[criterion.name]] for run in runs]
    return np.repeat(np.array(codes), [run.counted for run in runs], axis=0)


def encode(codes: Codes | Ints, criterion: Criterion) -> str:
    digits = codes[:, None] // _place_values(criterion) % 10 + _ZERO
    return np.where(codes[:, None] == ABSENT, _DOT, digits).astype(np.uint8).tobytes().decode()


def decode(line: str, criterion: Criterion) -> Codes:
    values = _place_values(criterion)
    digits = np.frombuffer(line.encode(), np.uint8).reshape(-1, len(values)).astype(np.int16)
    return np.where(digits[:, 0] == _DOT, ABSENT, (digits - _ZERO) @ values).astype(np.int16)


def _place_values(criterion: Criterion) -> Codes:
    width = len(str(status_code("invalid", criterion)))
    return np.array([10**power for power in reversed(range(width))], dtype=np.int16)


def is_whole(baseline: Baseline, runs: Sequence[AnchorRun], rubric: Rubric) -> bool:
    """Whether every line, in `runs` too, has a code of its scale for each anchor."""
    count = len(baseline.ids)

    def fits(line: str, criterion: Criterion) -> bool:
        sized = len(line) == count * len(_place_values(criterion))
        digits = line.isascii() and not line.encode().translate(None, b".0123456789")
        if not (count and sized and digits):
            return False
        codes = decode(line, criterion)
        return bool(codes.min() >= ABSENT and codes.max() <= status_code("invalid", criterion))

    every = [*baseline.runs, *runs]
    if any(run.members.keys() != every[0].members.keys() for run in every):
        return False
    tables = [table for run in every for table in (run.verdicts, *run.members.values())]
    for criterion in rubric.criteria:
        verdicts = [table.get(criterion.name, ()) for table in tables]
        lines = [baseline.references.get(criterion.name, ""), *(x for run in verdicts for x in run)]
        complete = all(len(run) == order_count(rubric) for run in verdicts)
        if not complete or not all(fits(line, criterion) for line in lines):
            return False
    return len(baseline.checksums) in (0, 8 * count)
