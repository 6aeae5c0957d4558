"""The command reference, from `--help`. `make docs` writes it, and a test holds it current."""

from pathlib import Path

from typer.main import get_command

from judgekit.cli import app

PAGE = Path(__file__).parents[2] / "docs/reference/commands.md"


def _cell(text):
    return " ".join((text or "").split()).replace("|", "\\|")


def _row(parameter):
    if parameter.param_type_name == "argument":
        name = parameter.metavar
    else:
        name = " ".join(filter(None, [parameter.opts[0], parameter.metavar]))
    default = parameter.default
    hidden = default is None or default is False or parameter.required
    return f"| `{_cell(name)}` | {_cell(parameter.help)} | {'' if hidden else default} |"


def _sections(command, words):
    yield f"## {' '.join(words)}\n\n{command.help.strip()}\n"
    if command.params:
        rows = "\n".join(map(_row, command.params))
        yield f"| Argument or option | Meaning | Default |\n|---|---|---|\n{rows}\n"
    for name, child in getattr(command, "commands", {}).items():
        yield from _sections(child, [*words, name])


def reference():
    head = "# Commands\n\nGenerated from `--help` by `make docs`.\n"
    return "\n".join([head, *_sections(get_command(app), ["judgekit"])])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
