"""A flag that is given twice is kept twice or refused."""

from typer.main import get_command

from judgekit.cli import app


def commands(group=None, words=()):
    for name, command in (group or get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        else:
            yield (*words, name), command


def test_no_command_keeps_the_last_of_two_values(cli):
    tried = []
    for words, command in commands():
        options = (each for each in command.params if each.opts[0].startswith("--"))
        for option in [each for each in options if not (each.multiple or each.is_flag)][:2]:
            refused = cli(*words, option.opts[0], "1", f"{option.opts[0]}=2")
            assert refused.code == 2
            assert f"{option.opts[0]} takes one value, and got 2" in refused.err
            tried.append(words)
    assert {("validate",), ("score",), ("audit",), ("labels", "sample")} <= {*tried}


def test_a_switch_and_its_opposite_are_refused(cli):
    refused = cli("improve", "--out", "x", "--examples", "--no-examples")
    assert refused.code == 2
    assert "--examples and --no-examples contradict" in refused.err
