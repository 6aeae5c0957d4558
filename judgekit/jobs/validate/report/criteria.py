"""Judges against criteria, and how to certify a judge on those that it passes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.calibration.agreement.metrics import applies
from judgekit.commands import spell
from judgekit.jobs.validate.report.judges import JudgeRow
from judgekit.jobs.validate.result import ValidationResult
from judgekit.jobs.validate.stored import options_for
from judgekit.report.blocks import TONES, Cell, Detail, Step, Table, decision_cell
from judgekit.schema.phrases import listed
from judgekit.schema.runs import Manifest

_SHORT = {"inconclusive": "?", "incomplete": "-"}
_MOST_COLUMNS, _MOST_LETTERS = 8, 56
_MOST_STEPS = 2


def criteria_table(result: ValidationResult, judges: Sequence[JudgeRow]) -> Table:
    """A row a judge, those that pass most first. Too many criteria for columns are listed."""
    judges = sorted(judges, key=lambda j: (j.name not in result.certifiable, -len(_passed(j))))
    names = [row.criterion for row in judges[0].criteria]
    if len(names) > _MOST_COLUMNS or sum(max(len(name), 4) + 2 for name in names) > _MOST_LETTERS:
        listing = (
            (Cell(one.name), decision_cell(one.judge.decision), _passes_cell(one)) for one in judges
        )
        return Table("", ("judge", "decision", "passes on"), tuple(listing))
    rows = []
    for one in judges:
        decisions = {row.criterion: row.decision for row in one.criteria}
        cells = (
            Cell(_SHORT.get(each, each), TONES[each]) for each in map(decisions.__getitem__, names)
        )
        rows.append((Cell(one.name), *cells))
    is_open = any(row.decision == "inconclusive" for one in judges for row in one.criteria)
    return Table("", ("judge", *names), tuple(rows), "? is inconclusive." if is_open else "")


def _passed(judge: JudgeRow) -> list[str]:
    return [row.criterion for row in judge.criteria if row.decision == "pass"]


def _passes_cell(judge: JudgeRow) -> Cell:
    passed = _passed(judge)
    if len(passed) == len(judge.criteria):
        return Cell("all", "good")
    return Cell(listed(passed, 4), "good") if passed else Cell("none", "faint")


def passes_in_part(result: ValidationResult) -> str:
    """A sentence for the headline, or nothing."""
    if not result.certifiable:
        return ""
    (judge, names), *others = result.certifiable.items()
    more = "".join(f", and {name} on {listed(own, 3)}" for name, own in others[:1])
    return f" {judge if len(result.judges) > 1 else 'It'} passes on {listed(names, 3)}{more}."


def narrow_passes(result: ValidationResult, judges: Sequence[JudgeRow]) -> Iterator[str]:
    """Why a pass in the table comes with no command."""
    if result.decision in ("pass", "incomplete") or result.split == "dev" or result.blockers:
        return
    offered = {name for names in result.certifiable.values() for name in names}
    if narrow := dict.fromkeys(n for one in judges for n in _passed(one) if n not in offered):
        yield (
            f"The pass on {listed(narrow, 3)} is too narrow to certify alone, where the other "
            "criteria count as tried. More labels may do it, with --criterion."
        )


def certify_steps(
    result: ValidationResult, manifest: Manifest | None
) -> Iterator[Step | Detail[Step]]:
    for place, (judge, names) in enumerate(result.certifiable.items()):
        command = _certify_command(result, manifest, judge, names) if manifest else None
        who = judge if len(result.judges) > 1 else "it"
        step = Step(f"Certify {who} on {listed(names, 3)} alone, with --criterion.", command)
        yield step if place < _MOST_STEPS else Detail(step)


def _certify_command(
    result: ValidationResult, manifest: Manifest, judge: str, names: Sequence[str]
) -> str | None:
    if manifest.command != "validate":
        return None
    options, criteria = options_for(result, manifest, judge), manifest.rubric.only(names).criteria
    least, most = (
        {
            key: limit
            for key, limit in (side or {}).items()
            if any(applies(key, c) for c in criteria)
        }
        for side in (options.min, options.max)
    )
    return spell(replace(options, criterion=names, min=least, max=most))
