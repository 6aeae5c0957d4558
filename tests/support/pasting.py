"""Doing as a result says."""

import shlex


def said(result):
    """The first screen, without its line breaks."""
    return " ".join(str(result).split())


def commands(screen):
    return [line.strip() for line in str(screen).splitlines() if line.startswith("  judgekit ")]


def paste(cli, screen, **placeholders):
    """Run the first command on a screen, with these words for its placeholders."""
    _, *words = (placeholders.get(word, word) for word in shlex.split(commands(screen)[0]))
    outcome = cli(*words, *["--no-report"] * (words[0] != "runs"), "--json")
    assert outcome.code != 2, outcome.err
    return outcome.json
