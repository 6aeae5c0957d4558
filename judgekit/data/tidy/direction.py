"""Which end of a scale is good: what says it, and the `--scale` that would where nothing does.

Words such as pass and fail say it, a rubric does, and `--scale` does. Yes and no, true and false,
and bare numbers do not.
"""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from judgekit.data.advice import scale_flag
from judgekit.data.tidy.scales import join_scales, read_scale, spell_scale, split_scales
from judgekit.data.tidy.source_table import SourceTable
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.judge import Instrument
from judgekit.schema.label_words import AFFIRMING, OPPOSITES, neutral_word, read_label
from judgekit.schema.rubric import Criterion, Rubric, Side

_SIDES: tuple[Side, ...] = ("human", "judge")
_ENOUGH_ITEMS = 2_000


def with_direction(
    criterion: Criterion,
    counts: Sequence[Mapping[str, int]],
    tables: Sequence[Sequence[SourceTable]],
    is_given: bool,
    has_threshold: bool,
) -> Criterion:
    """A criterion of no rubric, with what the raters' words and then the judge's say of it."""
    if criterion.kind != "binary":
        return criterion
    passing = {
        side: tuple(sorted({_passing(word, criterion) for word in map(neutral_word, own) if word}))
        for side, own in zip(_SIDES, counts, strict=True)
    }
    criterion = updated(criterion, pass_words={side: own for side, own in passing.items() if own})
    # `yes=fail` does not say what a 1 means.
    if is_given and all(_passing(word, criterion) == word for word in AFFIRMING):
        return criterion
    totals = {True: 0, False: 0}
    for text, rows in (each for own in counts for each in own.items()):
        if read_label(text, criterion) in criterion.labels:
            totals[_tells(text, criterion)] += rows
    if not totals[False]:
        is_said = bool(totals[True]) or is_given or has_threshold
    elif totals[True] and (agreement := _agreement(criterion, tables)) is not None:
        is_said = agreement > 0.5
    else:
        is_said = totals[True] > totals[False]
    return criterion if is_said else updated(criterion, better="unknown")


def _passing(word: str, criterion: Criterion) -> str:
    """Of a word such as `no` and its opposite, the one that is read as a pass."""
    affirming = word if word in AFFIRMING else OPPOSITES[word]
    return OPPOSITES[affirming] if read_label(affirming, criterion) == "fail" else affirming


def _tells(text: str, criterion: Criterion) -> bool:
    word = neutral_word(text)
    return word is None or word in map(neutral_word, criterion.words)


def _agreement(criterion: Criterion, tables: Sequence[Sequence[SourceTable]]) -> float | None:
    """How often words such as yes, read as usual, agree with those that tell on the same item."""
    frames, ids = [], None
    sides = zip(_SIDES, tables, strict=True)
    for side, part in ((side, part) for side, parts in sides for part in parts):
        rows = part.frame[["id"]].assign(text=part.column("label"))
        rows = rows[(part.frame["criterion"] == criterion.name) & (rows["text"] != "")]
        if ids is None and len(rows):
            ids = rows["id"].iloc[:_ENOUGH_ITEMS].unique()
        rows = rows[rows["id"].isin(() if ids is None else ids)].astype("str")
        labels = {text: read_label(text, criterion) for text in rows["text"].unique()}
        if side == "judge":
            labels = {text: criterion.meant_by_judge(label) for text, label in labels.items()}
        passes = rows["text"].map(labels).map({"pass": 1.0, "fail": 0.0})
        tells = rows["text"].map({text: _tells(text, criterion) for text in labels})
        frames.append(rows.assign(passes=passes, tells=tells.astype(bool)).dropna())
    every = pd.concat(frames)
    told, untold = (
        every[every["tells"] == tells].groupby("id")["passes"].mean() for tells in (True, False)
    )
    apart = (told - untold).abs().dropna()
    return 1 - float(apart.mean()) if len(apart) else None


def passing_words(criterion: Criterion) -> list[str]:
    """Those of yes, no and the like that were read as a pass, the raters' first."""
    return list(dict.fromkeys(word for own in criterion.pass_words.values() for word in own))


def require_direction(
    rubric: Rubric,
    names: Collection[str],
    needs: str,
    scale: str | None = None,
    fixed: Collection[str] = (),
) -> None:
    """Refuse what `needs` the good end of these criteria, where that of any is unknown."""
    unsaid = [one.name for one in rubric.criteria if one.name in names and one.better == "unknown"]
    if not unsaid:
        return
    ways = "".join(f"\n  {when}: {how}" for when, how in ways_to_say(rubric, unsaid, scale, fixed))
    each = " Each criterion can go its own way." if len(unsaid) > 1 else ""
    raise InputError(
        f"{needs} needs to know which end of {name_scales(rubric, unsaid)} is good, and the "
        f"labels do not say.{each} Add one of these:{ways}"
    )


def name_scales(rubric: Rubric, names: Sequence[str]) -> str:
    return "the scale" if len(rubric.criteria) == 1 else name_some(names, 10)


def ways_to_say(
    rubric: Rubric, unsaid: Sequence[str], scale: str | None, fixed: Collection[str] = ()
) -> list[tuple[str, str]]:
    """For either end, when it applies and the flag that says so, which keeps the rest of `scale`.

    On the `fixed` criteria, a certificate has settled which word is a pass.
    """
    criteria = list(map(rubric.criterion, unsaid))
    tops = (
        "high" if one.kind == "ordinal" else next(iter(passing_words(one)), "true")
        for one in criteria
    )
    top, ways = " or ".join(dict.fromkeys(tops)), []
    for is_good in (True, False):
        said = {each.name: _said(each, is_good) for each in criteria}
        flag = scale_flag(join_scales(split_scales(scale, rubric.names) | said, rubric.names))
        if not is_good and any(name in fixed for name in unsaid):
            flag = f"validate again, with {flag}"
        ways.append((f"if {top} is {'good' if is_good else 'bad'}", flag))
    return ways


def _said(criterion: Criterion, is_good: bool) -> str:
    """The scale on which the top end, or what was read as a pass, is good, or is bad."""
    if criterion.kind == "ordinal":
        return spell_scale(updated(criterion, better="higher" if is_good else "lower"))
    labels, words = ("pass", "fail") if is_good else ("fail", "pass"), dict(criterion.words)
    for word in passing_words(criterion) or (() if is_good else AFFIRMING):
        if not _tells(word, criterion):
            words |= dict(zip((word, OPPOSITES[word]), labels, strict=True))
    return spell_scale(updated(criterion, words=words, better="higher")).removeprefix("binary,")


def scale_for_reversed(criterion: Criterion, is_recorded: bool) -> str:
    """The `--scale` that turns only the judge's verdicts round. Empty if there is none."""
    own = criterion.pass_words.get("judge", ())
    if own and "human" not in criterion.pass_words:
        words = criterion.words | dict.fromkeys(own, "fail")
        words |= {OPPOSITES[word]: "pass" for word in own}
        return spell_scale(updated(criterion, words=words, better="higher")).removeprefix("binary,")
    if not is_recorded:
        return ""
    turned = updated(
        criterion, verdicts="reversed" if criterion.verdicts == "as given" else "as given"
    )
    is_inferred = criterion.better == "unknown" and not criterion.words
    return (
        "verdicts=reversed"
        if is_inferred and turned.verdicts == "reversed"
        else spell_scale(turned)
    )


def as_answered(criterion: Criterion, replies: pd.Series) -> Criterion:
    """A criterion of which no file said anything, with what a judge's own replies say."""
    texts = replies.dropna().iloc[:_ENOUGH_ITEMS]
    # In a reply of several fields, the reasoning may say "fail" of anything.
    verdicts = texts.str.extract(r'"verdict":\s*"?([^",}]*)', expand=False).fillna(texts)
    if verdicts.str.contains(r"(?i)\b(?:pass|fail)(?:ed)?\b|^\W*(?:in)?correct\b").mean() > 0.9:
        return updated(criterion, better="higher")
    words = {_passing(word, criterion) for word in map(neutral_word, verdicts.unique()) if word}
    return updated(criterion, pass_words={"judge": tuple(sorted(words))} if words else {})


def fixed_words(certified: Instrument) -> list[str]:
    """The criteria whose verdicts would not turn round with the words, as a file's do."""
    is_read = certified.judge.is_recorded and certified.pass_mark is None
    binary = (each for each in certified.rubric.criteria if each.kind == "binary")
    return [each.name for each in binary if not (is_read and "judge" in each.pass_words)]


def say_direction(certified: Sequence[Instrument], scale: str) -> list[Rubric]:
    """The certified rubrics with the good ends that `--scale` gives, and otherwise the same."""
    inferred = [one for each in certified for one in each.rubric.criteria if not one.question]
    if not inferred:
        name = certified[0].rubric.name
        raise InputError(f"--scale: the rubric {name} has its own scales. Give only one.")
    scales, rubrics = split_scales(scale, [each.name for each in inferred]), []
    for instrument in certified:
        fixed = fixed_words(instrument)
        criteria = (
            _as_said(each, scales[each.name], each.name in fixed) if each.name in scales else each
            for each in instrument.rubric.criteria
        )
        rubrics.append(updated(instrument.rubric, criteria=tuple(criteria)))
    return rubrics


def _as_said(certified: Criterion, scale: str, is_fixed: bool) -> Criterion:
    said = read_scale(scale, certified.name, lambda: certified)
    new = {word: to for word, to in said.words.items() if read_label(word, certified) != to}
    now = updated(certified, better=said.better, words=certified.words | new)
    turned = [word for word in AFFIRMING if _passing(word, now) != _passing(word, certified)]
    passing = {
        side: tuple(_passing(word, now) for word in own) for side, own in now.pass_words.items()
    }
    # Agreement is the same with pass and fail exchanged, if they are in every file.
    all_turn = all(_passing(word, now) != word for word in passing_words(certified))
    may_turn = all_turn and certified.better == "unknown" and not is_fixed
    is_reversed = said.verdicts == "reversed" != certified.verdicts
    if said.labels != certified.labels or is_reversed or (turned and not may_turn):
        raise InputError(
            f'--scale: "{certified.name}" was certified as {spell_scale(certified)}, and this '
            "would change what was measured. Validate again with this --scale."
        )
    return updated(now, pass_words=passing)


def in_any_spelling(rubric: Rubric) -> Rubric:
    """For another release's file: where yes is a fail in this one's, so are true and 1 there."""

    def widened(criterion: Criterion) -> Criterion:
        own = passing_words(criterion)
        if not own or any(word in AFFIRMING for word in own):
            return criterion
        unsaid = (word for word in OPPOSITES if not _tells(word, criterion))
        words = {word: "fail" if word in AFFIRMING else "pass" for word in unsaid}
        return updated(criterion, words=words | criterion.words)

    return updated(rubric, criteria=tuple(map(widened, rubric.criteria)))


def turned_criteria(first: Rubric, second: Rubric) -> list[str]:
    """Those on which one reads as a fail what the other read as a pass."""
    pairs = (
        (one, second.criterion(one.name)) for one in first.criteria if one.name in second.names
    )
    return [pair[0].name for pair in pairs if is_turned(*pair) or is_turned(*pair[::-1])]


def is_turned(then: Criterion, now: Criterion) -> bool:
    return any(read_label(word, now) == "fail" for word in passing_words(then))
