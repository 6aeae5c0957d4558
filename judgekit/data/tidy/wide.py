"""Wide tables, which have a column for each rater, judge or criterion."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from judgekit.data.columns import WIDE, WIDE_FIELDS
from judgekit.data.tidy.source_table import constant
from judgekit.schema.tables import ADJUDICATOR, DEFAULT_CRITERION, plain_header

Side = Literal["human", "judge"]


@dataclass
class RaterColumns:
    """The columns of one rater or judge on one criterion. An empty name is one not given."""

    side: Side
    name: str = ""
    criterion: str = ""
    columns: dict[str, str] = field(default_factory=dict)


def find_rater_columns(headers: Iterable[str], criteria: Collection[str]) -> list[RaterColumns]:
    """Whose are columns such as `human_2`, `judge_gpt` and `judge_gpt_fluency`."""
    parsed = [(header, *found) for header in headers if (found := _parse(header))]
    names = {plain_header(name): name for name in criteria} or _shared_endings(parsed)
    raters: dict[tuple[str, str, str], RaterColumns] = {}
    for header, side, rest, column in parsed:
        ending = max((n for n in names if re.search(_at_end(n), rest)), key=len, default="")
        name = re.sub(_at_end(ending), "", rest) if ending else rest
        name = f"{side}_{name}" if name.isdigit() else name
        key = side, name, names.get(ending, "")
        columns = raters.setdefault(key, RaterColumns(*key)).columns
        if column in columns:  # `judge_verdict` and `judge_score` are two judges
            raters[side, header, ""] = RaterColumns(side, header, key[2], {column: header})
        else:
            columns[column] = header
    labelled = [rater for rater in raters.values() if "label" in rater.columns]
    # Beside `human_tone`, a plain `human` answers the overall question.
    by_criterion = {(rater.side, rater.name) for rater in labelled if rater.criterion}
    for rater in labelled:
        if not rater.criterion and (rater.side, rater.name) in by_criterion:
            rater.criterion = DEFAULT_CRITERION
    return labelled


def _parse(header: str) -> tuple[Side, str, str] | None:
    if header == ADJUDICATOR:
        return "human", ADJUDICATOR, "label"
    match = WIDE.fullmatch(header)
    if not match or (match["side"] in ("rater", "annotator") and not match["rest"]):
        return None
    before, _, last = match["rest"].rpartition("_")
    side: Side = "judge" if match["side"].endswith("judge") else "human"
    return (
        (side, before, WIDE_FIELDS[last]) if last in WIDE_FIELDS else (side, match["rest"], "label")
    )


def _at_end(name: str) -> str:
    return rf"(^|[-_.:]+){re.escape(name)}$"


def _shared_endings(parsed: list[tuple[str, Side, str, str]]) -> dict[str, str]:
    """The criteria that headers name, as `human_fluency` beside `judge_fluency` does."""
    rests: dict[Side, set[str]] = defaultdict(set)
    for _, side, rest, _ in parsed:
        rests[side] |= {rest, rest.rpartition("_")[2]}
    shared = rests["human"] & rests["judge"]
    return {rest: rest for rest in shared if len(rest) > 1 and not rest.isdigit()}


def lengthen(frame: pd.DataFrame, raters: list[RaterColumns], shared: list[str]) -> pd.DataFrame:
    """A row for each item and rater or judge. `shared` are columns that hold for all of them."""
    who = "rater" if raters[0].side == "human" else "judge"
    pieces = []
    for rater in raters:
        columns = {who if key == "name" else key: one for key, one in rater.columns.items()}
        headers = {name: name for name in shared} | columns
        piece = {name: frame[header].array for name, header in headers.items()}
        for name, text in ((who, rater.name), ("criterion", rater.criterion)):
            if text and name not in columns:
                piece[name] = constant(text, len(frame))
        pieces.append(pd.DataFrame(piece, frame.index))
    return pieces[0] if len(pieces) == 1 else pd.concat(pieces).fillna("")
