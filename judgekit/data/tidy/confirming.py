"""A header only proposes that a column holds labels, or that it does not. Its values decide."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.data import columns
from judgekit.data.advice import UNUSED, AmbiguousInputError, Suggestion
from judgekit.data.tidy.labels import NO_VALUE
from judgekit.data.tidy.sides import says_labels, side_of
from judgekit.data.tidy.source_table import SourceTable, holds_labels
from judgekit.data.tidy.wide import RaterColumns, find_rater_columns
from judgekit.schema.label_words import SCORE, plain_word, read_label
from judgekit.schema.phrases import listed
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import ADJUDICATOR, NOTE_COLUMNS, plain_header

# What headers such as `annotator_group` and `judge_temperature` tell about who rated.
_OF_A_RATER = re.compile(
    "group|team|pool|cohort|batch|round|shift|site|age|gender|sex|country|region|locale|language"
    "|lang|education|experience|expertise|seniority|level|tier|role|type|count|email|time|date|at"
    "|timestamp|duration|seconds|secs|minutes|ms|tokens|version|temperature|seed|prompt|provider"
    "|reviewed|checked|verified|agrees?|agreement|certainty"
)
_AGREES = re.compile(r"_((dis)?agree(s|d|ment)?|confirms|concurs|overrules)(_|$)")
_SAMPLE_ROWS, _LONGEST_LABEL = 2_000, 40
_FEW_CELLS, _ENOUGH_PAIRS = 5, 30
# Well beyond chance: at least moderate agreement, and three standard errors from none.
_LEAST_AGREEMENT, _LEAST_Z = 0.4, 3.0
_CHANCE_Z = 2.33
_MOST_PEERS = 5


@dataclass(frozen=True)
class _Agreement:
    value: float
    """Correlation for numbers, and Cohen's kappa for words."""
    z: float
    pairs: int

    @property
    def is_beyond_chance(self) -> bool:
        return self.value >= _LEAST_AGREEMENT and self.z >= _LEAST_Z


def rater_details(
    table: SourceTable,
    named: Collection[str],
    criteria: Collection[str],
    scales: Sequence[Criterion],
    may_refuse: bool,
) -> list[str]:
    """The columns that are headed like a rater's or a judge's labels, and hold something else.

    Those `named` by the user are what they say. A rater who disagrees with all the others is never
    dropped for that, since it would flatter the judge.
    """
    frame = table.frame
    raters = {each.columns["label"]: each for each in find_rater_columns(frame.columns, criteria)}
    details = [h for h, each in raters.items() if h not in named and _is_flag(frame[h], each)]
    if left := _left_over(raters, [*named, *details], bool(criteria)):
        rated = [h for h in left if _are_labels(_words(frame[h], _filled_rows(frame[h])), scales)]
        rated = [h for h in rated if not _OF_A_RATER.fullmatch(columns.words_of(h)[-1])]
        if rated and may_refuse and not criteria:
            raise _unpaired(table, {h: raters[h] for h in rated}, raters.values())
    details += left
    raters = {header: each for header, each in raters.items() if header not in details}
    return [*details, *_unlike_the_rest(table, raters, named, scales, may_refuse)]


def _unlike_the_rest(
    table: SourceTable,
    raters: dict[str, RaterColumns],
    named: Collection[str],
    scales: Sequence[Criterion],
    may_refuse: bool,
) -> list[str]:
    frame, details = table.frame, []
    doubted = [h for h, each in raters.items() if h not in named and not _is_plain(h, each)]
    if "label" in frame:
        raters["label"] = RaterColumns("human")
    for header in doubted:
        peers = [h for h in raters if h != header and raters[h].side == raters[header].side]
        rows = _filled_rows(frame[header])
        own = _words(frame[header], rows, scales)
        is_detail = bool(_OF_A_RATER.fullmatch(columns.words_of(header)[-1]))
        is_prose = own.dropna().str.len().mean() > _LONGEST_LABEL
        is_rival = raters[header].side == "human" and bool(peers)
        if _AGREES.search(header) and raters[header].side == "human":
            if not peers and may_refuse and any(each.side == "judge" for each in raters.values()):
                raise _of_the_verdict(table, header)
            is_detail = True
        # Where the user has named the raters, any other has to agree with them.
        is_detail |= is_rival and "human" in named and "human" in peers
        if not (is_detail or is_prose or is_rival):
            continue
        sure = [h for h in peers if h not in doubted] if is_rival else []
        others = {h: _words(frame[h], rows, scales) for h in raters if h != header}
        agreements = []
        for each in others.values():
            agreements.append(_agreement(own, each))
            if agreements[-1].is_beyond_chance:
                break
        else:
            if is_prose or (is_detail and (peers or not _are_labels(own, scales))):
                details.append(header)
            elif is_rival:
                trusted = [h for h in peers[:_MOST_PEERS] if _is_backed(h, others)]
                if _is_off_scale(own, [frame[h] for h in sure or trusted], scales):
                    details.append(header)
                elif may_refuse and _is_odd_one_out(own, agreements, trusted, sure, others):
                    raise _rater_or_detail(table, header)
    return details


def _is_flag(column: pd.Series, rater: RaterColumns) -> bool:
    """Whether a column such as `human_annotation` only says "true" of every row."""
    if rater.side != "human" or _is_unnamed(rater) or len(column) < _ENOUGH_PAIRS:
        return False
    return plain_word(column.iloc[0]) in ("true", "false") and bool(
        (column == column.iloc[0]).all()
    )


def _left_over(
    raters: Mapping[str, RaterColumns], settled: Collection[str], has_rubric: bool
) -> list[str]:
    """Beside `human_tone` and `judge_tone`, `human_style` is another criterion and no rater."""
    sides = {each.side for each in raters.values() if each.criterion}
    return [
        header
        for header, each in raters.items()
        if each.side in sides - ({"judge"} if has_rubric else set())
        and not (each.criterion or _is_unnamed(each) or header in (*settled, ADJUDICATOR))
    ]


def _unpaired(
    table: SourceTable, left: Mapping[str, RaterColumns], raters: Iterable[RaterColumns]
) -> AmbiguousInputError:
    criteria = list(dict.fromkeys(each.criterion for each in raters if each.criterion))
    headers, suggestions = [table.header(name) for name in left], []
    names = _quoted(headers)
    sides = {each.side: (each.name, table.header(name)) for name, each in left.items()}
    if len(left) == len(sides) == 2:
        flags = {f"judge_{sides['human'][0]}": [sides["judge"][1]]}
        suggestions.append(Suggestion(f"{names} are on one criterion", flags))
    elif len(criteria) == 1:
        flags = {f"{e.side}_{e.name}_{criteria[0]}": [table.header(h)] for h, e in left.items()}
        suggestions.append(Suggestion(f"the labels in {names} are on {criteria[0]} too", flags))
    return AmbiguousInputError(
        f"{table.name}: the labels in {names} would not be tested. There is both a human's and a "
        f"judge's column only for {listed(criteria)}.",
        [*suggestions, Suggestion("they are not wanted", {UNUSED: headers})],
        "Head each criterion's columns like human_NAME and judge_NAME.",
    )


def _of_the_verdict(table: SourceTable, name: str) -> AmbiguousInputError:
    header = table.header(name)
    return AmbiguousInputError(
        f'{table.name}: "{header}" seems to say whether the rater agreed with the judge, which is '
        'no label of the item. Add a column "human" with the rater\'s own label.',
        [Suggestion(f'"{header}" does hold the labels', {"human": [header]})],
    )


def _is_unnamed(rater: RaterColumns) -> bool:
    return not rater.name or bool(re.fullmatch(r"(human_|judge_)?(\d+|\w)", rater.name))


def _is_plain(header: str, rater: RaterColumns) -> bool:
    """`human`, `rater_2`, `judge_gpt_score` and `human_tone` can be nothing but labels."""
    return (
        _is_unnamed(rater) or header == ADJUDICATOR or bool(rater.criterion) or says_labels(header)
    )


def _are_labels(words: pd.Series, scales: Sequence[Criterion]) -> bool:
    own = {label for each in scales for label in each.labels}
    return bool(words.dropna().isin(own).mean() > 0.5) or holds_labels(words)


def _is_off_scale(own: pd.Series, peers: Sequence[pd.Series], scales: Sequence[Criterion]) -> bool:
    if not peers:
        return False
    theirs = pd.concat(_words(each, _filled_rows(each), scales) for each in peers).dropna()
    if min(own.count(), len(theirs)) < _FEW_CELLS:
        return False
    if own.dropna().isin(["0", "1"]).all() and theirs.isin(["pass", "fail"]).any():
        return False
    if own.isin(["pass", "fail"]).any() and theirs.isin(["0", "1", "pass", "fail"]).all():
        return False
    known = pd.Series([label for each in scales for label in each.labels], dtype="str")
    return _share_on_scale(own, pd.concat([theirs, known])) < 0.2


def _is_backed(header: str, others: Mapping[str, pd.Series]) -> bool:
    """Whether some other column of labels or verdicts agrees with this one."""
    rest = [each for name, each in others.items() if name != header][-_MOST_PEERS:]
    return any(_agreement(others[header], each).is_beyond_chance for each in rest)


def _is_odd_one_out(
    own: pd.Series,
    agreements: Sequence[_Agreement],
    trusted: Sequence[str],
    sure: Collection[str],
    others: Mapping[str, pd.Series],
) -> bool:
    """Whether a column is at chance with all the others, while they agree with one another."""
    if not any(each.pairs >= _ENOUGH_PAIRS for each in agreements):
        return False
    # Among raters who all go by name, one with the same labels is a careless one.
    is_unlike = (h in sure or {*own.dropna()} != {*others[h].dropna()} for h in trusted)
    return bool(trusted) and all(is_unlike) and all(each.z < _CHANCE_Z for each in agreements)


def _rater_or_detail(table: SourceTable, name: str) -> AmbiguousInputError:
    header = table.header(name)
    return AmbiguousInputError(
        f'{table.name}: "{header}" is headed like a rater\'s labels, but agrees with the other '
        "labels and the verdicts no better than chance.",
        [
            Suggestion(f'"{header}" holds something else', {UNUSED: [header]}),
            Suggestion(f'"{header}" is a rater', {name: [header]}),
        ],
        "If it holds something else, rename it or remove it.",
    )


def refuse_unread_labels(
    table: SourceTable, read: Mapping[str, str], others: Collection[str], lacks_verdicts: bool
) -> None:
    """Refuse columns that would be left out, though they look like further labels.

    `read` has the criterion of each column of labels, and `others` are the columns to examine.
    """
    frame, found = table.frame, dict[str, str]()
    for label, criterion in read.items() if others else ():
        rows = _filled_rows(frame[label])
        labels = _words(frame[label], rows)
        # Criteria agree with one another too, so only a header that names this one is a rival.
        for name in [name for name in others if plain_header(criterion) in name]:
            own = _words(frame[name], rows)
            is_alike = (
                _share_on_scale(own, labels) >= 0.9 and _agreement(own, labels).is_beyond_chance
            )
            if is_alike and not frame[name].equals(frame[label]):
                found.setdefault(name, criterion)
    if found:
        raise _unread_labels(table, read, found, lacks_verdicts)


def may_hold_labels(table: SourceTable, name: str) -> bool:
    # A `ground_truth` or `target` that is on the labels' scale may be no reference answer.
    has_role = name in ("id", *columns.ITEM_NAMES, *NOTE_COLUMNS)
    if (has_role and table.header(name) not in ("ground_truth", "target")) or side_of(
        table.header(name)
    ) == "judge":
        return False
    return not table.frame[name].iloc[:_SAMPLE_ROWS].str.len().max() > _LONGEST_LABEL


def _unread_labels(
    table: SourceTable, read: Mapping[str, str], found: Mapping[str, str], lacks_verdicts: bool
) -> AmbiguousInputError:
    headers, is_one = [table.header(name) for name in found], len(found) == 1
    names, own = _quoted(headers), _quoted([table.header(name) for name in read])
    raters: dict[str, list[str]] = {}
    for place, (name, criterion) in enumerate({**read, **found}.items(), 1):
        key = f"human_{place}_{plain_header(criterion)}" if criterion else "human"
        raters.setdefault(key, []).append(table.header(name))
    holds = f"{names} {'holds' if is_one else 'hold'}"
    suggestions = [
        Suggestion(f"{holds} human labels too", raters),
        *([Suggestion(f"{holds} verdicts", {"judge": headers})] if lacks_verdicts else []),
        Suggestion(f"{holds} something else", {UNUSED: headers}),
    ]
    return AmbiguousInputError(
        f"{table.name}: {names} would be left out, but {'is' if is_one else 'are'} on the scale of "
        f"the labels in {own}, and {'agrees' if is_one else 'agree'} with them well beyond chance.",
        suggestions,
        "Head each rater's column like human_NAME, and remove any other.",
    )


def _quoted(headers: Sequence[str]) -> str:
    return listed((f'"{header}"' for header in headers), 8)


def _filled_rows(column: pd.Series) -> np.ndarray:
    """Some of the rows that have a value, from all over the table."""
    rows = np.flatnonzero((column != "").to_numpy())
    return rows[:: len(rows) // _SAMPLE_ROWS + 1]


def _words(
    column: pd.Series, rows: np.ndarray, scales: Sequence[Criterion] | None = None
) -> pd.Series:
    """These rows' cells in plain spelling, NA where blank. With `scales`, "yes" is "pass" too."""
    codes, texts = pd.factorize(column.iloc[rows].str[: 2 * _LONGEST_LABEL])
    usual = () if scales is None else (*scales, Criterion(), Criterion(scale="pairwise"))

    def read(text: str) -> str | None:
        if (word := plain_word(text)) in NO_VALUE:
            return None
        known = (read_label(word, each) for each in usual if not re.fullmatch(SCORE, word))
        return next(filter(None, known), word)

    return pd.Series(pd.array([read(text) for text in texts.tolist()], "str").take(codes))


def _share_on_scale(own: pd.Series, labels: pd.Series) -> float:
    """Of the filled cells. A number is on the scale if it is within a point of the labels."""
    own, points = own.dropna(), _numbers(labels)
    is_on = own.isin(labels.dropna().unique())
    if points.nunique() > 2:
        is_on |= _numbers(own).between(points.min() - 1, points.max() + 1)
    return float(is_on.mean()) if len(own) else 0.0


def _numbers(words: pd.Series) -> pd.Series:
    return words.where(words.str.fullmatch(SCORE, na=False)).str.replace(",", ".").astype(float)


def _agreement(one: pd.Series, other: pd.Series) -> _Agreement:
    both = pd.DataFrame({"one": one, "other": other}).dropna()
    numbers = both.apply(_numbers).dropna() if len(both) else both
    if 2 * len(numbers) > len(both):
        both = numbers
    if len(both) < _FEW_CELLS or both.nunique().min() < 2:
        return _Agreement(0.0, 0.0, len(both))
    if both is numbers:
        value = float(both["one"].corr(both["other"]))
        return _Agreement(value, value * len(both) ** 0.5, len(both))
    first, second = (
        both["one"]
        .value_counts(normalize=True)
        .align(both["other"].value_counts(normalize=True), fill_value=0)
    )
    chance = float((first * second).sum())
    gain = float((both["one"] == both["other"]).mean()) - chance
    # Under independence (Fleiss, Cohen and Everitt, 1969).
    variance = (chance + chance**2 - float((first * second * (first + second)).sum())) / len(both)
    return _Agreement(gain / (1 - chance), gain / variance**0.5 if variance > 0 else 0.0, len(both))
