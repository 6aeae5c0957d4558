"""`--help`: examples, then the everyday options, then the others by subject."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from shutil import get_terminal_size
from textwrap import wrap
from typing import Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup

_WIDEST, _WIDEST_NAME = 100, 22
_EVERYDAY, _MORE = "Everyday options", "More options"
_COMMANDS = {
    "Start": ("demo", "init"),
    "Certify a judge": ("labels", "validate", "improve"),
    "Use it": ("score", "monitor", "audit"),
    "Look back": ("history", "runs"),
}


class Guide(NamedTuple):
    everyday: str = ""
    """The flags that most uses need, in that order."""
    examples: tuple[str, ...] = ()


GUIDES = {
    "validate": Guide(
        "--judge --rubric --human --verdicts --criterion --min --by --split --dry-run",
        ("sheet.xlsx", "support/ --judge openai/gpt-5.4-mini --dry-run"),
    ),
    "improve": Guide(
        "--out --judge --rubric --rewriter --examples --escalate-to --dry-run",
        ("support/ --judge judge.yaml --out better/",),
    ),
    "audit": Guide("--judge --human --verdicts --baseline --dry-run", ("certificates/*.json",)),
    "score": Guide(
        "--certificate --human --min --against --max-drop --out --dry-run",
        (
            "new.csv --certificate c.json --out scores.csv",
            "new.csv --certificate c.json --against old.csv --max-drop 0.02",
        ),
    ),
    "monitor": Guide(
        "--certificate --sample --human --min --out --dry-run",
        ("traces.jsonl --certificate c.json --sample 200 --out rows.csv",),
    ),
    "history": Guide(examples=("certificates/judge.json",)),
    "init": Guide(examples=("my-judge", "my-judge --from traces.jsonl")),
    "labels check": Guide("--human --rubric --by", ("support/", "--human labels.csv")),
    "labels split": Guide("--dev --out --force", ("support/", "sheet.xlsx --out support/")),
    "labels sample": Guide(
        "--n --rater --out --split", ("support/ --n 100", "last --rater ada --rater bo")
    ),
    "labels serve": Guide(
        "--judge --rubric --rater --raters-per-item --overlap",
        ("traces.jsonl", "support/ --judge judge.yaml"),
    ),
    "runs show": Guide(examples=("last --verbose",)),
    "runs forget": Guide(examples=("--item ticket-4711",)),
}


class PlainCommand(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        name = ctx.command_path.partition(" ")[2]
        guide, flags = GUIDES.get(name, Guide()), {p.opts[0]: p for p in self.params}
        arguments = [p for p in self.params if p.param_type_name == "argument"]
        sections: dict[str, list[Any]] = defaultdict(list, Arguments=arguments)
        sections[_EVERYDAY] = [flags[flag] for flag in guide.everyday.split()]
        sections[_MORE] = []
        for each in self.params:
            if each not in (*arguments, *sections[_EVERYDAY]):
                heading = getattr(each, "rich_help_panel", None) or "Options"
                is_rest = heading == "Options" and guide.everyday
                sections[_MORE if is_rest else heading].append(each)
        usage = " ".join([ctx.command_path, *map(_usage, arguments), "[OPTIONS]"])
        examples = [f"  judgekit {name} {each}" for each in guide.examples]
        rows = {heading: [*map(_row, own)] for heading, own in sections.items()}
        parts = [_opening(usage, self.help), _section("Examples", examples), *_tables(rows)]
        formatter.write("\n\n".join(filter(None, parts)))


class PlainGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        groups = {"Commands": tuple(self.commands)} if ctx.parent else _COMMANDS
        rows = {
            heading: [(name, self.commands[name].help or "") for name in names]
            for heading, names in groups.items()
        }
        rows["Options"] = [*map(_row, self.params)]
        rows["Options"].append(("-h, --help", "Show this help, or after a command, its own."))
        summary, _, more = (self.help or "").partition("\n\n")
        opening = _opening(f"{ctx.command_path} COMMAND [OPTIONS]", summary)
        formatter.write("\n\n".join(filter(None, [opening, *_tables(rows), _paragraph(more)])))


def _usage(argument: Any) -> str:
    name = argument.metavar + ("" if argument.nargs == 1 else "...")
    return str(name) if argument.required else f"[{name}]"


def _row(parameter: Any) -> tuple[str, str]:
    text, default = parameter.help or "", parameter.default
    if parameter.param_type_name == "argument":
        name = parameter.metavar
    else:
        name = f"{parameter.opts[0]} {parameter.metavar or ''}".strip()
        text += " Required." if parameter.required else ""
    default = "this folder" if str(default) == "." else default
    return name, text if default is None or default is False else f"{text} Default: {default}."


def _opening(usage: str, summary: str | None) -> str:
    return f"{typer.style('Usage:', bold=True)} {usage}\n\n{_paragraph(summary or '')}"


def _tables(sections: Mapping[str, list[tuple[str, str]]]) -> Iterable[str]:
    """With one margin for all. A name that is too long for it has a line of its own."""
    lengths = (len(name) for rows in sections.values() for name, _ in rows)
    margin = " " * (4 + max((size for size in lengths if size <= _WIDEST_NAME), default=0))
    for heading, rows in sections.items():
        lines = []
        for name, text in rows:
            lead, body = f"  {typer.style(name, fg='cyan')}", _paragraph(text, margin)
            is_short = len(name) <= _WIDEST_NAME
            lines.append(lead + (body[len(name) + 2 :] if is_short else f"\n{body}"))
        yield _section(heading, lines)


def _section(heading: str, lines: list[str]) -> str:
    return "\n".join([typer.style(f"{heading}:", bold=True), *lines]) if lines else ""


def _paragraph(text: str, margin: str = "") -> str:
    width = max(min(get_terminal_size().columns, _WIDEST) - len(margin), 20)
    lines = wrap(" ".join(text.split()), width, break_long_words=False, break_on_hyphens=False)
    return "\n".join(margin + line for line in lines)
