"""The paraphrase probe: its lines in the summary, and its section of the page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from judgekit.jobs.validate.result import ValidationResult
from judgekit.report.blocks import Card, Cell, Detail, PageBlock, Section, Table, estimate_cell
from judgekit.report.text import interval, one_line
from judgekit.report.text_changes import before_and_now, excerpt
from judgekit.schema.assessment import Diagnostic
from judgekit.schema.base import updated
from judgekit.schema.findings import Finding
from judgekit.schema.paraphrases import EFFECTS, KINDS, REWORDED, Outcome, ParaphraseProbe
from judgekit.schema.phrases import count

Row = Mapping[str, Any]
"""A row of a run's `paraphrases.jsonl`."""

_UNFOLDED = 5
_MANY = 0.2
_WHAT = {"output": "the outputs", "question": "the question"}
_OUTCOMES: dict[Outcome, str] = {
    "reworded": "reworded",
    "unchanged": "unchanged",
    "altered": "altered in a number, a placeholder, form or length",
    "cut_off": "cut off",
    "empty": "empty",
    "refused": "refused",
    "unreadable": "not in the JSON asked for",
    "failed": "failed",
    "too_long": "too long to reword",
    "not_prose": "not prose",
    "masked": "with masked text that matters",
}
_MORE_ROOM = "Raise max_tokens under decoding, in a judge file for the paraphraser."
_FIXES = {
    "cut_off": _MORE_ROOM,
    "too_long": _MORE_ROOM,
    "failed": "The report has each error. The same command tries the failed calls again.",
    "not_prose": "JSON, code, bare numbers and outputs with attachments are not reworded.",
    "masked": "Blinding would change the question, or what the rubric's checks find.",
}


def unusable_paraphrases(result: ValidationResult) -> Iterator[Finding]:
    """A warning where the probe saw much less than was asked for, or a call failed."""
    for probe in result.paraphrases:
        if probe.unreadable > _MANY * (probe.unreadable + probe.compared):
            message = (
                f"{probe.unreadable:,} of {count(probe.unreadable + probe.compared, 'item')} have "
                f"an invalid reply in the probe that rewords {_WHAT[probe.kind]}. The run's "
                "probes.jsonl has each reply, under raw."
            )
            judge = probe.judge if len(result.judges) > 1 else None
            yield updated(Finding.warning("paraphrases_spoil_replies", message), judge=judge)
        lost = {name: size for name, size in probe.outcomes.items() if name != REWORDED}
        total = sum(probe.outcomes.values())
        if "failed" in lost or sum(lost.values()) > _MANY * total:
            subject = f"{sum(lost.values()):,} of {count(total, 'output')}"
            if probe.kind == "question":
                subject = f'the question of "{probe.criterion}"'
            cause = "failed" if "failed" in lost else max(lost, key=lost.__getitem__)
            yield Finding.warning(
                "paraphrases_unusable",
                f"{probe.paraphraser} gave no usable paraphrase of {subject}: {_unused(probe)}. "
                + _FIXES.get(cause, "Name a stronger model with --paraphraser."),
                kind=probe.kind,
                outcomes=lost,
            )


def paraphrase_lines(result: ValidationResult, judge: str) -> Iterator[str | Detail[str]]:
    """Always shown, on the criterion that moves most: this judge's figures, and others' flags."""
    measured = [(one, _effect(result, one)) for one in result.paraphrases]
    measured.sort(key=lambda p: (not p[1].flagged, -p[1].estimate.value if p[1].estimate else 2))
    several = len({probe.criterion for probe in result.paraphrases}) > 1
    for name in dict.fromkeys([judge, *(probe.judge for probe in result.paraphrases)]):
        who = f"{name}: rewording" if len(result.judges) > 1 else "Rewording"
        for kind in KINDS:
            own = (pair for pair in measured if (pair[0].judge, pair[0].kind) == (name, kind))
            for place, (probe, found) in enumerate(own):
                on = f" on {probe.criterion}" if several else ""
                said = f"{who} {_WHAT[kind]}{on}{_finding(probe, found)}"
                is_shown = not place and (name == judge or found.flagged)
                yield said if is_shown else Detail(said, if_room=said)
    if any(found.flagged for _, found in measured):
        yield "Read the paraphrases in the report: a bad one is not the judge's fault."


def _finding(probe: ParaphraseProbe, found: Diagnostic) -> str:
    said = f" was not measured: {found.reason}."
    if found.estimate:
        said = (
            f" changed {probe.changed:,} of {count(probe.compared, 'verdict')}; a plain repeat "
            f"changed {probe.changed_on_repeat:,}. Beyond noise: "
            + interval(found.estimate, share=True)
            + (", flagged." if found.flagged else ".")
        )
    if probe.unreadable and found.estimate:
        said += f" Left out for an invalid reply: {probe.unreadable:,}."
    return said


def paraphrase_section(
    result: ValidationResult, rows: Sequence[Row], best: str | None, text: bool
) -> Iterator[Section]:
    if not result.paraphrases:
        return
    blocks: list[PageBlock] = [_table(result)]
    judges = sorted({one.judge: None for one in result.paraphrases}, key=lambda one: one != best)
    several = len({one.criterion for one in result.paraphrases}) > 1
    for judge in judges:
        own = [row for row in rows if row["judge"] == judge]
        parts = (*_questions(own, several, text), *_outputs(own, several, text, judge == best))
        if len(judges) == 1:
            blocks += parts
        elif parts:
            blocks.append(Section(judge, parts, folded=judge != best))
    yield Section("Paraphrases", tuple(blocks))


def _effect(result: ValidationResult, probe: ParaphraseProbe) -> Diagnostic:
    rows = (r for r in result.results if (r.judge, r.criterion) == (probe.judge, probe.criterion))
    return next(each for each in next(rows).diagnostics if each.key == EFFECTS[probe.kind])


def _unused(probe: ParaphraseProbe) -> str:
    if probe.kind == "question":
        return "".join(_OUTCOMES[name] for name in probe.outcomes if name != REWORDED)
    lost = (f"{n:,} {_OUTCOMES[name]}" for name, n in probe.outcomes.items() if name != REWORDED)
    return "; ".join(lost)


def _table(result: ValidationResult) -> Table:
    probes, rows = result.paraphrases, []
    for probe in probes:
        found = _effect(result, probe)
        counts = (probe.changed, probe.changed_on_repeat)
        invalid = f"{probe.unreadable:,} with an invalid verdict" if probe.unreadable else ""
        rows.append(
            (
                *map(Cell, (_WHAT[probe.kind], probe.judge, probe.criterion)),
                *(Cell(f"{n:,} of {probe.compared:,}" if probe.compared else "") for n in counts),
                estimate_cell(found.estimate, share=True, reason=found.reason),
                Cell("flagged", "bad") if found.flagged else Cell(""),
                Cell("; ".join(filter(None, [_unused(probe), invalid]))),
            )
        )
    columns = ("verdicts changed", "on a plain repeat", "beyond noise", "flag", "left out")
    table = Table(
        "",
        ("reworded", "judge", "criterion", *columns),
        tuple(rows),
        f"Reworded by {probes[0].paraphraser}. A paraphrase that changes the meaning should change "
        "the verdict, so read them before you blame the judge. A question is reworded once, and "
        "its figure is about that one wording. None of this decides the gate.",
    )
    alike = (name for name in ("judge", "criterion") if len({getattr(p, name) for p in probes}) < 2)
    return table.without(*alike).without_blanks()


def _questions(rows: Sequence[Row], several: bool, text: bool) -> Iterator[PageBlock]:
    asked = [row for row in rows if row["kind"] == "question"]
    for row in (row for row in asked if row["id"] is None):
        if text:
            name = f"The question of {row['criterion']}" if several else "The question"
            yield _card(name, _OUTCOMES[row["outcome"]], row)
    if changed := [row for row in asked if row.get("changed")]:
        yield _changes("Verdicts that the reworded question changed", changed, several)


def _outputs(rows: Sequence[Row], several: bool, text: bool, whole: bool) -> Iterator[PageBlock]:
    """`whole` adds the paraphrases that changed nothing, and those that were not used."""
    own = [row for row in rows if row["kind"] == "output"]
    if not text:
        if changed := [row for row in own if row.get("changed")]:
            yield _changes("Verdicts that a reworded output changed", changed, several)
        return
    by_item: dict[str, list[Row]] = {}
    # A verdict that a repeat changes too says least, and comes last.
    for row in sorted(own, key=lambda row: row.get("first") != row.get("repeat")):
        by_item.setdefault(row["id"], []).append(row)
    moved, stayed, unused = [], [], []
    for id_, its in by_item.items():
        name, first = one_line(id_, 60), its[0]
        if first["outcome"] != REWORDED:
            unused.append(_card(name, f"not judged: {_OUTCOMES[first['outcome']]}", first))
        elif changed := [row for row in its if row.get("changed")]:
            moved.append(_card(name, _verdicts(changed, several), first))
        else:
            stayed.append(
                _card(name, _verdicts([r for r in its if r.get("first")], several), first)
            )
    if moved:
        yield f"{count(len(moved), 'reworded output')} got another verdict:"
    yield from moved[:_UNFOLDED]
    folded = {"more that changed a verdict": moved[_UNFOLDED:]}
    folded |= {"with no change seen": stayed, "not used": unused} if whole else {}
    for title, cards in folded.items():
        if cards:
            yield Section(f"Paraphrases of outputs: {len(cards):,} {title}", (*cards,), folded=True)


def _verdicts(rows: Sequence[Row], several: bool) -> str:
    said = (
        (f"{row['criterion']}: " if several else "")
        + f"was {row['first']}, on a repeat {row['repeat']}, after rewording {row['reworded']}"
        for row in rows
    )
    return "; ".join(said)


def _card(name: str, said: str, row: Row) -> Card:
    field = row["field"].replace("_", " ")
    if row["outcome"] == "failed":
        return Card(
            name, said, ((excerpt(field, row["original"]), excerpt("error", row["paraphrase"])),)
        )
    if not row["paraphrase"]:
        return Card(name, said, ((excerpt(field, row["original"]),),))
    before, now = before_and_now(field, row["original"], row["paraphrase"])
    return Card(name, said, ((replace(before, title=field), replace(now, title="paraphrase")),))


def _changes(title: str, rows: Sequence[Row], several: bool) -> PageBlock:
    keys = ("id", "criterion", "first", "repeat", "reworded")
    table = Table(
        "",
        ("item", "criterion", "at first", "on a repeat", "reworded"),
        tuple(tuple(Cell(one_line(row[key], 60)) for key in keys) for row in rows),
    )
    table = table if several else table.without("criterion")
    return Section(f"{title}: {len(rows):,}", (table,), folded=True)
