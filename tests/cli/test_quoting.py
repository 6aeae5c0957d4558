import pytest

from judgekit import commands
from judgekit.options import ValidateOptions


@pytest.mark.parametrize(
    ("word", "posix", "windows"),
    [
        ("my labels.csv", "'my labels.csv'", '"my labels.csv"'),
        (r"data\q&a.csv", r"'data\q&a.csv'", r'"data\q&a.csv"'),
        (r"data\it.csv", r"'data\it.csv'", r"data\it.csv"),
        ("my data\\", "'my data\\'", '"my data\\\\"'),
        ('say "a"', "'say \"a\"'", '"say ""a"""'),
    ],
)
def test_a_command_is_quoted_for_the_platforms_shell(word, posix, windows, monkeypatch):
    for is_windows, spelt in ((False, posix), (True, windows)):
        monkeypatch.setattr(commands, "_IS_WINDOWS", is_windows)
        assert commands.spell(ValidateOptions(word)) == f"judgekit validate {spelt}"


def test_markdown_is_utf_8_whatever_the_streams_encoding():
    from typer.testing import CliRunner

    from judgekit.cli import app
    from tests.support.project import sums

    sums(30).assign(judge_评委=lambda table: table["human"]).to_csv("sums.csv", index=False)
    words = ["validate", "sums.csv", "--markdown", "--no-report"]
    result = CliRunner(charset="cp1252").invoke(app, words, catch_exceptions=False)
    assert "评委" in result.stdout_bytes.decode()
