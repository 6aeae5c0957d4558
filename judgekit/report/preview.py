"""What a dry run says: the calls, their likely cost, and the exact prompt."""

from judgekit.report.blocks import (
    Block,
    Cell,
    Detail,
    Step,
    Summary,
    Table,
    Verbatim,
    count_cells,
    top,
)
from judgekit.report.text import money, one_line
from judgekit.report.wording import masked_note
from judgekit.schema.calling import Preview
from judgekit.schema.phrases import count, listed
from judgekit.schema.results import Result

_MOST_JUDGES, _MOST_LINES, _LINE = 6, 7, 80


def summarize_preview(result: Result) -> Summary:
    previews = result.previews
    blocks: list[Block | Detail[Block]] = []
    if previews:
        table = _table(previews)
        blocks.append(Detail(table, top(table, _MOST_JUDGES), if_room=table))
    # Judges that share a rubric share their prompt, which is shown once.
    prompts: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for preview in previews:
        messages = tuple((message["role"], message["content"]) for message in preview.messages)
        prompts.setdefault(messages, []).append(preview.judge)
    for messages, judges in prompts.items():
        for place, (role, content) in enumerate(messages, 1):
            whole = Verbatim(f"First call to {listed(judges)}: {role} message", content)
            # The last message has the item, which shows whether the columns were read rightly.
            blocks.append(
                Detail(whole, if_room=_opening(whole) if place == len(messages) else None)
            )
    notes = [note for preview in previews for note in masked_note(preview.masked)]
    if baseline := sum(preview.baseline_calls for preview in previews):
        notes.append(f"A pass would make {count(baseline, 'more call')}, to record its baseline.")
    if escalated := sum(preview.if_escalated for preview in previews):
        notes.append(f"A cascade makes {escalated:,} of these calls only if it escalates the item.")
    if probes := sum(preview.probe_calls for preview in previews):
        notes.append(f"Probes are {probes:,} of these calls.")
    go = Step("To go ahead, leave out --dry-run. --max-cost caps what a run may spend.")
    return Summary(
        decision=result.decision,
        subject=f"{result.command}: nothing was sent, and nothing was stored",
        headline=f"The run would make no call. {result.reason}"
        if result.reason
        else _headline(previews),
        blocks=tuple(blocks),
        warnings=result.warnings,
        steps=(
            Detail(go, brief=Step(f"--verbose shows the whole prompt. {go.text}"))
            if any(prompts)
            else go,
        ),
        notes=(*dict.fromkeys(notes), *(Detail(note, if_room=note) for note in result.notes)),
    )


def _opening(message: Verbatim) -> Verbatim:
    lines = [one_line(line, _LINE) for line in message.text.splitlines() if line.strip()]
    kept = lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], "..."]
    is_whole = kept == message.text.splitlines()
    return message if is_whole else Verbatim(f"{message.title}, in short", "\n".join(kept))


def _headline(previews: tuple[Preview, ...]) -> str:
    paying = [preview for preview in previews if preview.calls > preview.cached]
    if not paying:
        return (
            "The run would make no call: every verdict is recorded, cached or settled by a check."
        )
    calls = count(sum(preview.calls - preview.cached for preview in paying), "call")
    costs = [preview.likely_cost for preview in paying if preview.likely_cost is not None]
    if len(costs) < len(paying):
        return f"The run would make {calls}. Their cost is unknown."
    baselines = sum(
        cost * one.baseline_calls / (one.calls - one.cached)
        for one, cost in zip(paying, costs, strict=True)
    )
    more = f" A pass would add about {money(baselines)}." if baselines else ""
    return f"The run would make {calls}, likely costing {money(sum(costs))}.{more}"


def _table(previews: tuple[Preview, ...]) -> Table:
    columns = ("judge", "calls", "cached", "settled by checks", "input tokens", "likely cost")
    rows = tuple(
        (
            Cell(one.judge),
            *count_cells(one.calls, one.cached, one.settled_by_checks, one.input_tokens),
            Cell(money(one.likely_cost)),
        )
        for one in previews
    )
    table = Table("", columns, rows)
    checked = any(one.settled_by_checks for one in previews)
    return table if checked else table.without("settled by checks")
