"""Whose labels a column holds where its header is the user's own: `gold`, `tone_judge`."""

import re
from collections.abc import Collection

import pandas as pd

from judgekit.data.advice import AmbiguousInputError, Suggestion, column_flag
from judgekit.data.columns import ITEM_NAMES, LABEL_NAMES, WIDE, is_known, usual_name, words_of
from judgekit.data.tidy.source_table import SourceTable, holds_labels
from judgekit.data.tidy.wide import Side, find_rater_columns
from judgekit.schema.errors import name_some
from judgekit.schema.label_words import SCORE, plain_word
from judgekit.schema.tables import TEXT_COLUMNS

_SIDE_WORDS: dict[Side, re.Pattern[str]] = {
    "human": re.compile(
        r"(humans?|true|truth|gold|golden|gt|actual|expected|target|reference|manual|experts?|sme"
        r"|annotators?|raters?|reviewers?|labell?ers?|crowd|consensus|majority|adjudicated)\d*"
    ),
    "judge": re.compile(
        r"(judge|llm|ai|auto|autorater|machine|model|grader|evaluator|preds?|predicted|predictions?)\d*"
        r"|(gpt|claude|gemini|llama).*"
    ),
}
_LABEL_WORDS = {"label", *LABEL_NAMES["label"], "class", "result", "decision", "eval"}
_FILLERS = {*_LABEL_WORDS, *(f"{word}s" for word in _LABEL_WORDS), "y", "ground", "final"}
_TIME = re.compile("seconds|duration|tokens|latency")
_SAMPLE_ROWS, _MOST_LABELS, _LONGEST_LABEL = 1_000, 20, 40


def side_of(header: str) -> Side | None:
    """Whether a header's words name labels or verdicts. One with words of both names neither."""
    words = _words(header)
    sides = [side for side, form in _SIDE_WORDS.items() if any(map(form.fullmatch, words))]
    return sides[0] if len(sides) == 1 else None


def says_labels(header: str) -> bool:
    """Whether a header ends in a word such as `label` or `scores`."""
    return any(word.removesuffix("s") in _LABEL_WORDS for word in _words(header)[-1:])


def is_rated(column: pd.Series) -> bool:
    """Whether the cells could be labels or scores, on any scale."""
    words = _vocabulary(column)
    if len(words) < 2:
        return bool(words) and holds_labels(column)
    return is_scored(column) or len(words) <= min(_MOST_LABELS, len(column) / 2)


def rate_alike(one: pd.Series, other: pd.Series) -> bool:
    """Whether two columns could be two sets of labels on one question."""
    if not (is_rated(one) and is_rated(other)):
        return False
    first, second = _vocabulary(one), _vocabulary(other)
    shared = 2 * len(first & second) > min(len(first), len(second))
    return shared or (is_scored(one) and is_scored(other))


def wide_names(
    frame: pd.DataFrame, wanted: Side | None, criteria: Collection[str]
) -> dict[str, str]:
    """Names such as `human` and `judge_tone` for the columns whose headers say whose they are.

    A file of labels or of verdicts has the `wanted` side. One table must have both, rated alike.
    """
    raters = find_rater_columns(frame.columns, criteria)
    named = {rater.columns["label"]: rater.side for rater in raters}
    if "label" in frame and not (wanted or named):
        named["label"] = "human"
    unknown = [header for header in frame.columns if not is_known(header, criteria)]
    found = {h: side for h in unknown if (side := side_of(h)) and is_rated(frame[h])}
    found = {header: side for header, side in found.items() if side not in named.values()}
    every = found | named

    def is_read(header: str) -> bool:
        others = [other for other in every if every[other] != every[header]]
        alike = [other for other in others if rate_alike(frame[header], frame[other])]
        if subject := _subject(header):
            return subject in criteria or subject in map(_subject, alike)
        is_plain = is_scored(frame[header]) or not _FILLERS.isdisjoint(_words(header))
        return bool(alike) or (every[header] == wanted and is_plain)

    read = [header for header in found if is_read(header)]
    sides = [found[header] for header in read]
    if not read or not {*sides, *named.values()} >= ({wanted} if wanted else {"human", "judge"}):
        return {}
    names: dict[str, str] = {}
    for header, side in zip(read, sides, strict=True):
        subject = _subject(header)
        is_one = sum(found[h] == side and _subject(h) == subject for h in read) == 1
        own = [
            word for word in _words(header) if word not in (side, *_FILLERS, *subject.split("_"))
        ]
        own = [word.removeprefix(side) for word in own]
        name = "_".join(filter(None, [side, *([] if is_one else own), subject]))
        # `expert_label` and `expert_rating` are two raters.
        names[header] = f"{side}_{header}_label" if name in names.values() else name
    return names | ({"label": "human"} if "label" in named else {})


def rival_verdicts(frame: pd.DataFrame) -> str | None:
    """A column such as `predicted_label`, beside which `label` may well be the raters'."""
    for header in frame.columns:
        is_judges = side_of(header) == "judge" and not _subject(header)
        if is_judges and usual_name(header) == header and header != "judge":
            theirs, own = (frame[name].iloc[:_SAMPLE_ROWS] for name in (header, "label"))
            words = _vocabulary(theirs)
            if len(words) > 1 and words <= _vocabulary(own) and (theirs != own).any():
                return header
    return None


def unnamed_sides(
    table: SourceTable, claimed: Collection[str], sides: Collection[Side]
) -> AmbiguousInputError | None:
    """The columns that might supply the labels or verdicts that one table lacks, if any."""
    frame, not_rated = table.frame, {"id", *ITEM_NAMES} - {*TEXT_COLUMNS}
    rated = [name for name in frame.columns if name not in not_rated and is_rated(frame[name])]
    rated = [name for name in rated if frame[name].nunique() > 1 and not _TIME.search(name)]
    paired = [a for a in rated if any(a != b and rate_alike(frame[a], frame[b]) for b in rated)]
    likely = [
        name
        for name in rated
        if name in paired or side_of(table.header(name)) or (not paired and is_scored(frame[name]))
    ]
    said = {
        table.header(name): side_of(table.header(name)) for name in likely if name not in claimed
    }
    fitting = {
        side: [h for h in said if said[h] == side] or [h for h in said if said[h] is None]
        for side in sides
    }
    if not any(fitting.values()):
        return None
    suggestions = []
    if len(sides) == 1:
        [(side, headers)] = fitting.items()
        holds = "the labels" if side == "human" else "the verdicts"
        suggestions = [Suggestion(f'"{h}" holds {holds}', {side: [h]}) for h in headers[:4]]
    elif [*map(len, fitting.values())] == [1, 1] and fitting["human"] != fitting["judge"]:
        when = f'"{fitting["human"][0]}" holds the labels and "{fitting["judge"][0]}" the verdicts'
        suggestions = [Suggestion(when, {side: fitting[side] for side in sides})]
    return AmbiguousInputError(
        f"Labels or verdicts may be under {name_some(said, 8)}.",
        suggestions,
        f"Say whose they are: {' '.join(map(column_flag, sides))}",
    )


def _words(header: str) -> list[str]:
    """`trueLabel` has lost its capital by now."""
    return words_of(
        re.sub(rf"(?<=[a-z])({'|'.join(LABEL_NAMES['label'])}|label)s?$", r"_\1", header)
    )


def _subject(header: str) -> str:
    """What a header says besides whose labels it holds: the `tone` of `tone_gpt-4o_score`."""
    if (match := WIDE.fullmatch(header)) and not match["rest"]:
        return ""
    return "_".join(
        word
        for word in _words(header)
        if not (word in _FILLERS or word[0].isdigit() or side_of(word))
    )


def _sample(column: pd.Series) -> list[str]:
    return [text for text in column.iloc[:_SAMPLE_ROWS].tolist() if text.strip()]


def _vocabulary(column: pd.Series) -> set[str]:
    texts = set(_sample(column))
    return set() if any(len(t) > _LONGEST_LABEL for t in texts) else set(map(plain_word, texts))


def is_scored(column: pd.Series) -> bool:
    """Words of a usual scale, or numbers that are not those of the rows."""
    texts = _sample(column)
    numbers = [text for text in texts if re.fullmatch(SCORE, text.strip())]
    if len(numbers) <= len(texts) / 2:
        return holds_labels(column)
    return len(set(numbers)) < len(numbers) or not all(map(str.isdigit, numbers)) or len(texts) < 6
