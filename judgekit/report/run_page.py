"""The sections that every page has: what the run took, and its manifest."""

import json
from collections.abc import Iterator, Mapping

from judgekit.report.blocks import Cell, PageBlock, Section, Table, Verbatim, estimate_cell
from judgekit.report.text import UNKNOWN, money, seconds
from judgekit.schema.calling import Usage
from judgekit.schema.phrases import listed
from judgekit.schema.runs import Manifest, ManifestJudge

_FILES = {"dataset": "Table", "items": "Items", "human": "Labels", "verdicts": "Verdicts"}


def usage_section(usages: Mapping[str, Usage]) -> Section:
    described = {judge: _usage(usage) for judge, usage in usages.items()}
    names = list(next(iter(described.values())))
    unknown = [
        name for name in names if all(row[name].text == UNKNOWN for row in described.values())
    ]
    rows = tuple((Cell(judge), *row.values()) for judge, row in described.items())
    caption = f"Unknown: {listed(name.partition(' (')[0] for name in unknown)}." if unknown else ""
    table = Table("", ("judge", *names), rows, caption).without(*unknown)
    return Section("Cost, latency and valid replies", (table,))


def _usage(usage: Usage) -> dict[str, Cell]:
    latency, tokens = usage.latency, (usage.input_tokens, usage.output_tokens)
    calls = f"{usage.calls:,}" + (f" ({usage.cached:,} cached)" if usage.cached else "")
    return {
        "calls": Cell(calls),
        "valid replies": estimate_cell(usage.valid_reply_rate, share=True, reason=UNKNOWN),
        "cost": Cell(money(usage.cost)),
        "cost per usable verdict": Cell(money(usage.cost_per_verdict)),
        "latency (p50, p95, p99)": (
            Cell(", ".join(map(seconds, (latency.p50, latency.p95, latency.p99))), n=latency.n)
            if latency
            else Cell(UNKNOWN)
        ),
        "tokens (in / out)": Cell(
            UNKNOWN
            if tokens == (None, None)
            else " / ".join(UNKNOWN if size is None else f"{size:,}" for size in tokens)
        ),
    }


def manifest_section(manifest: Manifest, text: bool) -> Section:
    facts: dict[str, object] = {
        "Run": manifest.run,
        "Started": f"{manifest.started:%Y-%m-%d %H:%M:%S %Z}",
        "Finished": f"{manifest.finished:%Y-%m-%d %H:%M:%S %Z}" if manifest.finished else "never",
        "Dataset": manifest.dataset,
        "Certificate": manifest.certificate,
        "Options": _settings(manifest.options),
        "Versions": ", ".join(f"{name} {version}" for name, version in manifest.versions.items()),
    }
    files = [
        (_FILES[file.role], f"{file.path or 'given in memory'}, SHA-256 {file.sha256}")
        for file in manifest.files
    ]
    judges = (
        Section(one.instrument.judge.title, tuple(_instrument(one, text)), folded=True)
        for one in manifest.judges
    )
    return Section("Manifest", (_facts([*facts.items(), *files]), *judges))


def _facts(facts: list[tuple[str, object]]) -> Table:
    return Table("", ("", ""), tuple((Cell(name), Cell(str(fact))) for name, fact in facts if fact))


def _settings(settings: Mapping[str, object]) -> str:
    return ", ".join(
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in settings.items()
        if value not in (None, [], {})
    )


def _instrument(one: ManifestJudge, text: bool) -> Iterator[PageBlock]:
    instrument, delivery = one.instrument, one.delivery
    judge, rubric = instrument.judge, instrument.rubric
    live = bool(instrument.prompts)
    facts: dict[str, object] = {
        "Model asked for": judge.model,
        "Model served": ", ".join(delivery.served_models),
        "Provider's fingerprint": ", ".join(delivery.system_fingerprints),
        "Decoding": live and _settings(delivery.sent or judge.decoding.model_dump(mode="json")),
        "Refused by the model": ", ".join(delivery.left_out),
        "Rubric": rubric.name,
        "Shown to the judge": live and ", ".join(rubric.show),
        "Masked": _settings(delivery.masked),
        "Orders": rubric.mode == "pairwise" and instrument.orders,
        "Repeats": instrument.repeats,
        "Fingerprint": one.fingerprint,
    }
    questions = [(f"Criterion: {one.name}", one.question) for one in rubric.criteria]
    yield _facts([*facts.items(), *questions])
    if text:  # a prompt's worked examples may be items
        for prompt in instrument.prompts:
            whole = "\n\n".join(filter(None, (prompt.system, prompt.template)))
            yield Verbatim(f"Prompt for {listed(prompt.criteria)}", whole)
