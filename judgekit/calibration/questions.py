"""Which rows of two releases answer the same prompt, told from the digests of their texts.

The prompt is the user's first message: the system prompt and an agent's steps are what a release
changes. Context, a later message or the id tells apart the items that share it.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgekit.calibration.groups import RARE_INPUT
from judgekit.calibration.outcome_codes import ABSENT, places
from judgekit.calibration.pairing import combine_codes, join_groups, pair
from judgekit.schema.text_digest import (
    CHAT_END,
    CHAT_FIELDS,
    FIRST_MESSAGE,
    LAST_MESSAGE,
    TEXT_DIGEST,
    TURNS,
)
from judgekit.stats.bootstrap import Bools, Ints

_NEARLY_ALL = 0.9
# So many prompts must have lost runs alike for that to look planned.
_FEWEST_PROMPTS = 5
_MOST_REUSED = 10
_OF_CHAT = r"(?:^| )(?:input|chat\.\w+):\w+"
_GIVEN = r"(?:^| )(?:context|reference):\S*"
_OF_RELEASE = rf"(?:^| )(?:output\w*|tool_calls|chat\.\w+|{'|'.join(CHAT_FIELDS)}):\w+"


@dataclass(frozen=True)
class Runs:
    """Old and new rows side by side. Every row of a prompt that the old release has is in it."""

    old: Ints
    new: Ints
    """The place of each entry's row. `ABSENT` where the new release lacks it."""
    questions: Ints
    reused: tuple[Bools, Bools]
    """Old and new: the entries that repeat a row, since the other side has more runs."""


def field_digests(rows: pd.DataFrame, field: str) -> pd.Series:
    """Each row's digest of one field, or NA."""
    return pd.Series(_field(_digests(rows), field), dtype="str")


def question_keys(rows: pd.DataFrame) -> pd.DataFrame:
    """Each row's `id`, and its digests: `input`, `first` and `last` message, and `context`.

    A digest is empty where the row has no such text. A plain input is its own first message.
    """
    digests = _digests(rows)
    whole = pc.coalesce(_field(digests, "input"), "")
    first = pc.coalesce(_field(digests, FIRST_MESSAGE), whole)
    # A spreadsheet drops the zeros of 007, and may keep the apostrophe that shields a formula.
    ids = pc.replace_substring_regex(_texts(rows["id"]), r"^'(.*)|^0+(\d+)$", r"\1\2")
    keys = {
        "id": ids,
        "input": whole,
        "first": first,
        "last": pc.coalesce(_field(digests, LAST_MESSAGE), first),
        "context": pc.coalesce(_field(digests, "context"), ""),
    }
    return pd.DataFrame({name: pd.array(cells, dtype="str") for name, cells in keys.items()})


def pair_questions(old: pd.DataFrame, new: pd.DataFrame) -> Ints:
    """For each old row, the place of its partner among the new, or `ABSENT`. None has two."""
    return _partners(*_keyed(old, new))


def share_questions(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Whether at least half of the items of the smaller side have a partner."""
    before, after = (rows.drop_duplicates("id") for rows in (old, new))
    return bool(2 * (pair_questions(before, after) != ABSENT).sum() >= min(len(before), len(after)))


def pairs_by_id(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Whether no text says which items belong together."""
    return all(side["by_id"].all() for side in _keyed(old, new))


def number_questions(rows: pd.DataFrame) -> Ints:
    """A number for each row of one release, equal for the runs of one prompt."""
    return pd.factorize(_keyed(rows, rows)[0]["question"])[0]


def has_outputs(rows: pd.DataFrame) -> bool:
    """Whether the digests are of more than what was asked."""
    return bool(_has_output(_without(rows, _OF_CHAT)).any())


def has_chats(rows: pd.DataFrame) -> bool:
    """Whether the digests tell the user's messages from the rest of a chat."""
    return bool(field_digests(rows, FIRST_MESSAGE).notna().any())


def same_outputs(old: pd.DataFrame, new: pd.DataFrame) -> Bools:
    """Row by row, whether both have an output and all but their system prompts is the same text."""
    before, after = (_without(rows, _OF_CHAT) for rows in (old, new))
    return np.asarray((before == after) & _has_output(after) & _same_turns(old, new), dtype=bool)


def _has_output(digests: pd.Series) -> Bools:
    return digests.str.replace(_GIVEN, "", regex=True).str.contains(r"\S").to_numpy(bool)


def cut_short(old: pd.DataFrame, new: pd.DataFrame) -> Bools:
    """Row by row, whether the new chat stops before the reply that the old one was judged on.

    A simulated user may just be content sooner, so there it takes a message left waiting.
    """
    if field_digests(new, CHAT_END).isna().all():
        return np.zeros(len(new), dtype=bool)
    then, now = _chat_ends(old), _chat_ends(new)
    as_long = (now["answered"] == then["answered"]) & (now["answered"] > 1)
    differs = field_digests(old, LAST_MESSAGE) != field_digests(new, LAST_MESSAGE)
    is_scripted = 2 * differs[as_long].sum() <= as_long.sum()
    user_waits, tool_waits = now["user"] == 1, now["tool"] == 1
    is_cut = (now["answered"] < then["answered"]) & (user_waits | is_scripted)
    is_cut |= tool_waits & (then["tool"] == 0)
    is_cut |= then["answered"].isna() & (user_waits | tool_waits) & ~_same_turns(old, new)
    return np.asarray(is_cut, dtype=bool)


def _chat_ends(rows: pd.DataFrame) -> pd.DataFrame:
    """The fields of each row's `ChatEnd`, or NaN."""
    code = pd.to_numeric(field_digests(rows, CHAT_END), errors="coerce").astype(float)
    return pd.DataFrame({"answered": code // 100, "user": code // 10 % 10, "tool": code % 10})


def _same_turns(old: pd.DataFrame, new: pd.DataFrame) -> Bools:
    """Whether the inputs are the same, but for a system prompt."""
    sides = _digests(old), _digests(new)
    inputs = [_field(each, "input") for each in sides]
    turns = (
        pc.coalesce(_field(each, TURNS), _field(each, FIRST_MESSAGE), whole, "")
        for each, whole in zip(sides, inputs, strict=True)
    )
    return np.asarray(pc.or_(pc.equal(*turns), pc.equal(*inputs).fill_null(False)), dtype=bool)


def pair_runs(old: pd.DataFrame, new: pd.DataFrame) -> Runs:
    """Each run of a prompt beside one of the other release. The side with fewer takes turns.

    A prompt with fewer runs than the new release has of the others lacks the rest: runs that
    crashed are seldom a random few.
    """
    before, after = _keyed(old, new)
    partner = _partners(before, after)
    met = np.flatnonzero(partner != ABSENT)
    questions = before["question"].to_numpy(), after["question"].to_numpy()
    then, now = join_groups(*questions, (met, len(old) + partner[met]))
    size = len(old) + len(new)
    lone = _lone_items(old, new, (before["last"], after["last"]), (then, now), partner)
    then = np.where(lone, size + np.arange(len(old)), then)
    old_runs, new_runs = (np.bincount(each, minlength=2 * size) for each in (then, now))

    # Within a prompt, partners come first and in the same order.
    turn = np.full(len(new), len(old))
    turn[partner[met]] = met
    old_order, new_order = np.lexsort((partner == ABSENT, then)), np.lexsort((turn, now))
    asked = np.flatnonzero(old_runs)
    old_start, new_start = ((runs.cumsum() - runs)[asked] for runs in (old_runs, new_runs))
    old_runs, new_runs = old_runs[asked], new_runs[asked]
    slots, entries = _plan(old_runs, new_runs)

    question = np.repeat(np.arange(len(asked)), entries)
    run = np.arange(len(question)) - (entries.cumsum() - entries)[question]
    old_runs, slots = old_runs[question], slots[question]
    # Backwards the second time round, so that a missing run never weighs less than the others.
    slot = np.where(run < slots, run, slots - 1 - run % slots)
    old_rows = old_order[old_start[question] + run % old_runs]
    new_rows = np.append(new_order, ABSENT)[
        np.where(slot < new_runs[question], new_start[question] + slot, -1)
    ]
    order = np.argsort(old_rows, kind="stable")
    reused = (run >= old_runs)[order], (run >= slots)[order]
    return Runs(old_rows[order], new_rows[order], question[order], reused)


def _plan(old_runs: Ints, new_runs: Ints) -> tuple[Ints, Ints]:
    """For each prompt, the runs that the new release should have, and its number of entries."""
    planned, met = old_runs, new_runs > 0
    if not met.any():
        return planned, planned
    if (old_runs[met] > new_runs.max()).sum() >= _FEWEST_PROMPTS:
        planned = np.minimum(old_runs, new_runs.max())
    elif (growth := np.quantile(new_runs[met] / old_runs[met], 0.5, method="lower")) > 1:
        planned = (old_runs * growth + 1e-9).astype(np.int64)
    slots = np.maximum(planned, new_runs)
    entries, even = np.maximum(old_runs, slots), np.maximum(old_runs, planned)
    # Many more runs of some prompts would outweigh a drop on the others.
    if even.sum() < _NEARLY_ALL * entries.sum():
        entries = np.maximum(entries, old_runs * min(ceil((slots / old_runs).max()), _MOST_REUSED))
    return slots, entries


def _lone_items(
    old: pd.DataFrame,
    new: pd.DataFrame,
    last: tuple[pd.Series, pd.Series],
    questions: tuple[Ints, Ints],
    partner: Ints,
) -> Bools:
    """Old rows without a partner that are no spare runs, since they have material of their own.

    Passages that differ from one release to the next were retrieved, and tell nothing apart.
    """
    met = partner != ABSENT
    if met.all() or not met.any():
        return np.zeros(len(old), dtype=bool)
    before, after = (
        pd.Series(question).astype("str")
        + " "
        + message.astype("str")
        + " "
        + _without(rows, _OF_RELEASE)
        for rows, message, question in zip((old, new), last, questions, strict=True)
    )
    recurs = _is_among(before, after)
    lone: Bools = ~met & ~recurs & (recurs[met].mean() >= _NEARLY_ALL)
    return lone


def _partners(old: pd.DataFrame, new: pd.DataFrame) -> Ints:
    same = "question", "last", "context"
    return pair(old, new, [(*same, "id"), same, ("question", "id"), ("question",), ("chat", "id")])


def _keyed(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The keys of both sides as numbers, with the `question` that partners share.

    `chat` pairs by id the conversations that open alike and went on differently.
    """
    keys = question_keys(old), question_keys(new)
    _adopt_whole_inputs(*keys)
    texts = [side[name] for name in ("first", "last", "context", "id") for side in keys]
    # The empty text comes first, so that it is 0.
    codes = pd.factorize(pd.concat([pd.Series([""], dtype="str"), *texts]))[0]
    first, last, context, ids = codes[1:].reshape(4, -1)
    sides = slice(len(old)), slice(len(old), None)

    def kinds(field: Ints) -> int:
        return len(pd.unique(field))

    for field in (first, last, context):
        # One instruction for all items tells none apart, and a release may reword it.
        is_constant = all(kinds(field[side]) == 1 < len(field[side]) for side in sides)
        if is_constant or not all(field[side].any() for side in sides):
            field[:] = 0
    goes_on = last != first
    # Examples that every chat opens with.
    if any(kinds(first[side]) == 1 < kinds(last[side]) for side in sides):
        first[:] = 0
    common = [_instructions(first[side], last[side], context[side]) for side in sides]
    shared = np.isin(first, np.concatenate([[0], *common]))
    by_id = (first | last | context) == 0
    release = np.repeat([1, 2], [len(old), len(new)])
    columns = {
        "question": combine_codes(first, last * shared, context * shared, (ids + 1) * by_id),
        "chat": combine_codes(first * goes_on, context * goes_on, release * ~goes_on),
        "last": last,
        "context": context,
        "by_id": by_id,
    }
    before, after = (
        pd.DataFrame({"id": own["id"]} | {name: cells[side] for name, cells in columns.items()})
        for own, side in zip(keys, sides, strict=True)
    )
    return before, after


def _instructions(first: Ints, last: Ints, context: Ints) -> Ints:
    """The first messages that many different items share. What follows them is the question."""
    distinct = np.unique(combine_codes(first, last, context), return_index=True)[1]
    return np.flatnonzero(np.bincount(first[distinct]) > max(1, RARE_INPUT * len(distinct)))


def _adopt_whole_inputs(old: pd.DataFrame, new: pd.DataFrame) -> None:
    """Where the old rows know a chat only as a whole, give the new ones those keys.

    A chat that has changed goes by its id, if the ids agree on the chats that have not.
    """
    if new["first"].equals(new["input"]) or not old["first"].equals(old["input"]):
        return
    is_chat = (new["first"] != new["input"]) & (new["input"] != "")
    if not (same := is_chat & _is_among(new["input"], old["input"])).any():
        return
    by_id = new["id"].map(old.drop_duplicates("id").set_index("id")["input"])
    keys = new["first"].mask(same, new["input"])
    if (by_id[same] == new["input"][same]).mean() >= _NEARLY_ALL:
        keys = keys.mask((keys != new["input"]) & by_id.notna(), by_id)
    new["first"] = new["last"] = keys


def _texts(cells: pd.Series) -> pa.Array:
    return pa.array(cells.astype("str"), pa.large_string()).fill_null("")


def _digests(rows: pd.DataFrame) -> pa.Array:
    if TEXT_DIGEST in rows:
        return _texts(rows[TEXT_DIGEST])
    return pa.repeat(pa.scalar("", pa.large_string()), len(rows))


def _field(digests: pa.Array, field: str) -> pa.Array:
    return pc.struct_field(pc.extract_regex(digests, rf"(?:^| ){field}:(?P<digest>\w+)"), "digest")


def _without(rows: pd.DataFrame, fields: str) -> pd.Series:
    rest = pc.replace_substring_regex(_digests(rows), fields, "")
    return pd.Series(pc.utf8_trim_whitespace(rest), dtype="str")


def _is_among(keys: pd.Series, others: pd.Series) -> Bools:
    """`isin`, which is slow for many texts."""
    found: Bools = places(keys, others.drop_duplicates()) != ABSENT
    return found
