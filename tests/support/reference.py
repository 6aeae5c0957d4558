"""The command reference, from `--help`. `make docs` writes it, and a test holds it current."""

from collections import Counter, defaultdict
from pathlib import Path

from typer.main import get_command

from judgekit.cli import app

PAGE = Path(__file__).parents[2] / "docs/reference/commands.md"


def _cell(text):
    return " ".join((text or "").split()).replace("|", "\\|")


def _flags(option):
    return [option.opts[0], *option.secondary_opts]


def _row(parameter):
    if parameter.param_type_name == "argument":
        name = parameter.metavar
    else:
        name = " ".join(filter(None, ["/".join(_flags(parameter)), parameter.metavar]))
    default = parameter.default
    hidden = default is None or default is False or parameter.required
    return f"| `{_cell(name)}` | {_cell(parameter.help)} | {'' if hidden else default} |"


def _table(rows):
    return "\n".join(["| Option | Meaning | Default |", "|---|---|---|", *rows])


def _commands(command, name):
    """Each command that does something, with its full name."""
    if command.params:
        yield name, command
    for word, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{name} {word}")


def _shared(commands):
    """By row, the heading of each option that means the same in most commands that take it."""
    options = [p for each in commands for p in each.params if p.param_type_name == "option"]
    uses, rows = Counter(option.opts[0] for option in options), Counter(map(_row, options))
    headings = {}
    for option in options:
        if rows[row := _row(option)] > max(1, uses[option.opts[0]] / 2):
            headings.setdefault(row, option.rich_help_panel)
    return headings


def reference():
    commands = dict(_commands(get_command(app), "judgekit"))
    shared = _shared(commands.values())
    parts = ["# Commands", "This page lists every option. `make docs` writes it from `--help`."]
    for name, command in commands.items():
        parts += [f"## {name}", command.help.strip()]
        if own := [row for row in map(_row, command.params) if row not in shared]:
            parts.append(_table(own))
        if flags := [f"`{each.opts[0]}`" for each in command.params if _row(each) in shared]:
            parts.append(f"[Shared options](#shared-options): {', '.join(flags)}.")
    tables = defaultdict(list)
    for row, heading in shared.items():
        tables["Other" if heading == "Options" else heading].append(row)
    parts.append("## Shared options")
    for heading in sorted(tables, key=lambda heading: heading == "Other"):
        parts += [f"### {heading}", _table(tables[heading])]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
