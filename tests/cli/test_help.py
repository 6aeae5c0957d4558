import re
import shlex

import pytest
from typer.main import get_command

from judgekit.cli import app
from judgekit.cli.help import GUIDES


def commands(command, words=()):
    yield " ".join(words), command
    for word, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*words, word))


COMMANDS = dict(commands(get_command(app)))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_names_everything_once_in_80_columns_and_its_examples_parse(cli, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    command, out = COMMANDS[name], cli(*name.split(), "--help").out
    flags = [each.opts[0] for each in command.params if each.param_type_name == "option"]
    named = re.findall(r"^  (?!judgekit|-h,)([a-z-]+)", out, re.M)
    assert sorted(named) == sorted([*flags, *getattr(command, "commands", {})])
    assert not re.search(r"<[a-z]+>|\x1b", out) and max(map(len, out.splitlines())) <= 80
    if guide := GUIDES.get(name):
        assert named[: len(guide.everyday.split())] == guide.everyday.split()
        for example in guide.examples:
            command.make_context(name, shlex.split(example))
