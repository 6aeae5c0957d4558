"""Items that several columns name together, and ids that stand for more than one item."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from judgekit.data.advice import AmbiguousInputError, Suggestion, column_flag
from judgekit.data.columns import JOINER, words_of
from judgekit.data.tidy.sides import is_scored, says_labels, side_of
from judgekit.data.tidy.source_table import SourceTable
from judgekit.data.tidy.trials import REPEAT, TRIAL, WORKER
from judgekit.schema.errors import name_some
from judgekit.schema.phrases import listed
from judgekit.schema.tables import OUTPUTS, TEXT_COLUMNS

_SPEAKERS = ("rater", "judge", "criterion", "order", "repeat")
# A header with one of these words tells of the rating, and not of what was rated.
_OF_A_RATING = re.compile(
    "time|timestamp|date|at|created|updated|duration|seconds|ms|latency|cost|tokens|notes?"
    "|comments?|remarks?|reason|reasoning|rationale|explanation|feedback|confidence|score|prob"
    "|probability|error|attempt|retry|revision|annotation|assignment|unnamed|link"
)
_POSITION = re.compile("turn|step|position|page|part|segment|sentence|model|system|variant|version")
_MEANINGS = {"repeat": "numbers the judge's runs", "rater": "says who rated"}
_LONGEST_NAME = 100
_MOSTLY = 0.9


_ADDRESS = r"[^@\s]+@[^@\s]+\.\w+"


def joined_id(frame: pd.DataFrame, headers: Sequence[str]) -> pd.Series:
    """`81+2+gpt-4`. No two rows get one id unless they agree in every part."""
    first, *others = (
        frame[header]
        .str.strip()
        .str.replace(r"^(\d+)\.0$", r"\1", regex=True)
        .str.replace(r"([+\\])", r"\\\1", regex=True)
        for header in headers
    )
    for other in others:
        first = first + JOINER + other
    return first


def refuse_shared_ids(
    table: SourceTable, taken: Collection[str], has_verdicts: bool = False
) -> None:
    """A later row replaces a rater's earlier one, unless it is about something else.

    `taken` are the columns of labels and verdicts; the rest describe the item.
    """
    frame = table.frame
    names = [name for name in frame.columns if name not in ("id", *taken) and _of_an_item(name)]
    keys = ["id", *(name for name in _SPEAKERS if name in frame and name in taken)]
    if not names or not (again := frame.duplicated(keys, keep=False).to_numpy()).any():
        return
    repeated = frame.loc[again, [*keys, *names]]
    by_key = repeated[names].mask(repeated[names] == "").groupby([repeated[key] for key in keys])
    varies = by_key.transform("nunique") > 1
    differing = [name for name in names if varies[name].any()]
    apart = _telling_apart(frame, keys, differing)
    if not (apart or (differing and taken)):
        return
    rows = again.copy()
    rows[again] = (varies.any(axis=1) & repeated.duplicated(keys)).to_numpy()
    fault = table.fault(
        rows,
        f'an earlier row has the id "{table.first(rows, "id")}" with another '
        f"{name_some(map(table.header, differing), 8)}.",
    )
    runs = (
        " Several replies to one prompt are matched by their input."
        if "output" in differing
        else ""
    )
    who = ' A column for who rated is headed "rater" or "judge", and one for a run "repeat".'
    raise AmbiguousInputError(
        str(fault),
        _ways_to_name(table, table.header("id").split(JOINER), apart, taken, has_verdicts),
        "Give each item an id of its own." + (who if taken else runs),
    )


def missing_id(
    table: SourceTable, taken: Collection[str], has_verdicts: bool
) -> AmbiguousInputError:
    """Suggests the columns that tell the rows apart, where some do."""
    frame = table.frame
    speakers = [name for name in _SPEAKERS if name in frame]
    names = [name for name in frame.columns if name not in (*taken, *speakers)]
    likely = [name for name in names if _is_key(name) and not _of_who_or_when(name)]
    keys = _telling_apart(frame, speakers, likely)
    rest = [name for name in names if name not in keys and _of_an_item(name)]
    apart = _telling_apart(frame, [*speakers, *keys], rest) if keys else []
    return AmbiguousInputError(
        f'{table.name}: no "id" column among {name_some(map(table.header, frame.columns), 12)}.',
        _ways_to_name(table, [*map(table.header, keys)], apart, taken, has_verdicts)
        if keys
        else [],
        f"Add one, or say what names an item with {column_flag('id')}",
    )


def _ways_to_name(
    table: SourceTable,
    own: Sequence[str],
    apart: Sequence[str],
    rated: Collection[str],
    has_verdicts: bool,
) -> list[Suggestion]:
    """Each of the columns `apart` is a part of the id, a judge's run, or who rated."""
    headers = [table.header(name) for name in apart]
    speakers: dict[str, str] = {}
    for header in headers if rated else ():
        if has_verdicts and REPEAT.fullmatch(header):
            speakers.setdefault("repeat", header)
        elif not has_verdicts and WORKER.fullmatch(header):
            speakers.setdefault("rater", header)

    def suggestion(roles: dict[str, str], is_fallback: bool) -> Suggestion:
        parts = [*own, *(header for header in headers if header not in roles.values())]
        when = [f'"{header}" {_MEANINGS[name]}' for name, header in roles.items()]
        flags = {name: [header] for name, header in roles.items()}
        if "id" not in table.frame or parts != own:
            when.insert(0, f"an item is named by {listed(parts, 8)}")
            flags = {"id": [JOINER.join(parts)], **flags}
        return Suggestion(", and ".join(when), flags, is_fallback=is_fallback)

    ways = [suggestion(speakers, False)]
    # Runs with texts of their own are the system's, and each is an item.
    if "repeat" in speakers and any(name in table.frame for name in (*OUTPUTS, "messages")):
        ways.append(suggestion({}, True))
    if has_verdicts and not speakers:
        ways += [suggestion({"repeat": h}, True) for h in headers if not _POSITION.fullmatch(h)]
    # A person's address is no name for an item, and would be printed wherever an id is.
    personal = {table.header(n) for n in apart if table.frame[n].str.fullmatch(_ADDRESS).any()}
    named = (way for way in ways if way.columns)
    return [w for w in named if personal.isdisjoint(w.columns.get("id", [""])[0].split(JOINER))]


def _of_who_or_when(header: str) -> bool:
    return any(form.fullmatch(header) for form in (REPEAT, TRIAL, WORKER)) or not _of_an_item(
        header
    )


def is_counter(header: str) -> bool:
    """Whether the header is that of an id, or of the number of a run."""
    return _is_key(header) or bool(REPEAT.fullmatch(header) or TRIAL.fullmatch(header))


def _is_key(header: str) -> bool:
    return words_of(header)[-1:] in (["id"], ["idx"], ["index"])


def _of_an_item(header: str) -> bool:
    return not (any(map(_OF_A_RATING.fullmatch, words_of(header))) or says_labels(header))


def _counts(header: str) -> bool:
    """Whether the header says that its numbers are no ratings."""
    return (
        _is_key(header)
        or _of_who_or_when(header)
        or any(map(_POSITION.fullmatch, words_of(header)))
    )


def _may_be_labels(frame: pd.DataFrame, keys: Sequence[str], name: str) -> bool:
    """Small numbers are labels, unless they count from one start within each item, as turns do."""
    if _counts(name) or not is_scored(frame[name]):
        return False
    if not keys or side_of(name) == "human":
        return True
    rows = frame.loc[frame.duplicated(keys, keep=False), [*keys, name]]
    numbers = pd.to_numeric(rows[name], errors="coerce")
    places = pd.factorize(numbers if numbers.notna().all() else rows[name], sort=True)[0]
    within = pd.Series(places, rows.index).groupby([rows[key] for key in keys])
    counts_up = (within.nunique() == within.max() + 1) & (within.max() > 0)
    return bool(counts_up.mean() < 0.8)


def _telling_apart(frame: pd.DataFrame, given: Sequence[str], names: Sequence[str]) -> list[str]:
    """The columns of `names` that tell apart rows which are equal in the `given` columns."""
    short = [
        name
        for name in names
        if name not in (*TEXT_COLUMNS, "messages") and frame[name].str.len().max() <= _LONGEST_NAME
    ]
    short = [name for name in short if not _may_be_labels(frame, given, name)]
    chosen: list[str] = []

    def distinct(columns: list[str]) -> int:
        return int((~frame.duplicated(columns)).sum()) if columns else 1

    for name in sorted(short, key=lambda name: frame[name].nunique()):
        if distinct([*given, *chosen, name]) > distinct([*given, *chosen]):
            chosen.append(name)
    # Ratings that agree stay together under their labels, so labels leave many rows alike.
    if distinct([*given, *chosen]) < _MOSTLY * len(frame):
        chosen = [n for n in chosen if _counts(n) or not is_scored(frame[n])]
    return [name for name in short if name in chosen]
