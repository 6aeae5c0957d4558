"""From the values of one item to its verdict, by the steps of `score`."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from judgekit.calibration.outcome_codes import outcomes
from judgekit.calibration.scope import why_unmeasured
from judgekit.calibration.slices import LENGTH
from judgekit.calibration.verdicts import combine_codes, most_telling_first
from judgekit.data.columns import ITEM_NAMES
from judgekit.data.tidy.item_texts import item_texts
from judgekit.jobs.serving.verdict import Verdict
from judgekit.judging.judges.prompted import needed_fields
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.session import Session
from judgekit.judging.tabulation import CallColumns
from judgekit.schema.base import digest
from judgekit.schema.certificate import Scope
from judgekit.schema.errors import InputError
from judgekit.schema.phrases import listed
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import STATUSES, SYSTEM_COLUMNS, TEXT_COLUMNS, plain_header


def judge_item(
    values: Mapping[str, object], runner: JudgeRunner, scope: Scope, session: Session
) -> Verdict:
    rubric = runner.instrument.rubric
    item, media = item_texts(_named(values, rubric), rubric)
    _check_fields(item, rubric, scope)
    cells = _with_draws(item, rubric, session.options.seed)
    calls = runner.grade_one(cells, replace(session, media=media) if media else session)
    facts = {name: item[name].strip() for name in scope.slices if name in item}
    known = {name: text for name, text in (item | facts).items() if text}
    unmeasured = why_unmeasured(scope, known, rubric)
    is_risky = item.get("risk", "").strip().casefold() == "high"
    return Verdict.of([_verdict(calls, each, unmeasured, is_risky) for each in rubric.criteria])


def _named(values: Mapping[str, object], rubric: Rubric) -> dict[str, object]:
    """Under judgekit's names, as a table's columns are: `question` is the input."""
    named = {plain_header(str(name)): value for name, value in values.items()}
    for name in (*rubric.reads, "messages", *SYSTEM_COLUMNS):
        aliases = () if name in named else ITEM_NAMES.get(name, ())
        others = [each for each in aliases if each in named and each not in rubric.show]
        if len(others) > 1:
            raise InputError(f"{listed(others)} could each be the {name}. Pass one as {name}=...")
        if others:
            named[name] = named.pop(others[0])
    return named


def _check_fields(item: Mapping[str, str], rubric: Rubric, scope: Scope) -> None:
    """Any other field is let by, as a column is, unless it looks like a misspelt one."""
    needed = needed_fields(rubric)
    used = (*rubric.reads, *scope.slices)
    lacking = [name for name in used if name not in item and name != LENGTH]
    for name in item.keys() - {"id", *used, *TEXT_COLUMNS, *SYSTEM_COLUMNS}:
        if close := get_close_matches(name, lacking, n=1, cutoff=0.8):
            raise InputError(f'The judge takes no "{name}". Did you mean "{close[0]}"?')
    if missing := [name for name in needed if name not in item]:
        raise InputError(
            f"Rubric {rubric.name} needs {listed(missing)}, which this item lacks. "
            f"Call it as judge({', '.join(f'{name}=...' for name in needed)})."
        )


def _with_draws(item: Mapping[str, str], rubric: Rubric, seed: int) -> dict[str, str]:
    """What `score` draws by an item's id is drawn here by its text, which a second call repeats."""
    mark = digest([seed, *(item.get(name) for name in rubric.show)])
    cells = {**item, "id": item.get("id", "").strip() or mark[:16]}
    if rubric.mode == "pairwise":  # for a judge that sees one order, and so must see both equally
        cells.setdefault("order", ("ab", "ba")[int(mark[-1], 16) % 2])
    return cells


def _verdict(
    calls: CallColumns, criterion: Criterion, unmeasured: str | None, needs_review: bool
) -> Verdict:
    rows, names = np.flatnonzero(calls["criterion"] == criterion.name), outcomes(criterion)
    said = np.where(calls["status"] == "ok", calls["label"], calls["status"])[rows]
    codes, swapped = np.array([names.index(word) for word in said]), calls["order"][rows] == "ba"
    (code,), _, (flipped,), _ = combine_codes(np.zeros_like(codes), codes, swapped, 1, criterion)
    telling = rows[most_telling_first(codes != code, swapped, calls["repeat"][rows].astype(int))[0]]
    told = {name: calls[name][telling] for name in ("reasoning", "reason") if name in calls}
    is_ok = code < len(criterion.labels)
    label = int(names[code]) if is_ok and criterion.kind == "ordinal" else names[code]
    return Verdict(
        status=STATUSES[max(code - len(criterion.labels) + 1, 0)],
        label=label if is_ok else None,
        reasoning=told.get("reasoning"),
        reason=None if is_ok else told.get("reason"),
        unmeasured=unmeasured,
        needs_review=needs_review,
        flipped=bool(flipped),
        _criterion=criterion,
    )
