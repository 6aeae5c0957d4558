"""Following a guide as its reader would, block by block.

| Block | What is done with it |
|---|---|
| `sh` | Each `judgekit` command is run. It must exit 0, or as its comment `# exits N` says |
| `text` | Each line must be in the output of the command before it. `...` stands for anything |
| `yaml`, `python` | It is saved, if its first line is a comment with a file's name |
| a workflow | Its `judgekit` commands are run |
| `csv`, `jsonl` | It must be rows of a file that the test made |
"""

import re
import shlex
from collections import deque
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

from ruamel.yaml import YAML

from judgekit.jobs.labels.page.loop import LabellingLoop
from judgekit.labeling import app
from tests.support import shop
from tests.support.labelling import Visitor

ROOT = Path(__file__).parents[2]
GUIDES = ROOT / "docs/guides"


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def missing_lines(quoted, output):
    """Spacing does not count, since the terminal wraps its lines."""
    screen = " ".join(output.split())
    patterns = {
        line: ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
        for line in quoted.splitlines()
    }
    return [line for line, pattern in patterns.items() if not re.search(pattern, screen)]


def _workflow_commands(text):
    jobs = YAML(typ="safe").load(text)["jobs"].values()
    scripts = [step.get("run", "") for job in jobs for step in job["steps"]]
    return [script.split(" >")[0] for script in scripts if script.startswith("judgekit ")]


class Reader:
    """A test does what the guide leaves to its reader between calls of `until`."""

    def __init__(self, name, cli):
        self.cli, self.steps, self.output, self.faults = cli, deque(), "", []
        for language, text in blocks(GUIDES / name):
            if language == "sh":
                lines = text.replace("\\\n", " ").splitlines()
                self.steps += [(self._run, line) for line in lines]
            elif language == "text":
                self.steps.append((self._compare, text))
            elif language in ("csv", "jsonl"):
                self.steps.append((self._find_rows, text))
            else:
                assert language in ("yaml", "python"), f"{name}: no test reads {language!r}"
                self.steps.append((self._save, text))
                if "\njobs:\n" in text:
                    self.steps += [(self._run, line) for line in _workflow_commands(text)]

    def until(self, words):
        """Stop before the next command or file that has these words."""
        while words not in self.steps[0][1] or self.steps[0][0] == self._compare:
            self.step()

    def skip_to(self, words):
        while words not in self.steps[0][1]:
            self.steps.popleft()

    def step(self):
        action, text = self.steps.popleft()
        action(text)

    def run_next(self, exits):
        """For a workflow's command, which has no comment to say how it exits."""
        self._run(f"{self.steps.popleft()[1]}  # exits {exits}")

    def finish(self):
        while self.steps:
            self.step()
        assert not self.faults, "\n".join([*self.faults, "The last output:", self.output])

    def _run(self, line):
        program, *arguments = shlex.split(line, comments=True)
        assert program == "judgekit", line
        words = [sorted(Path().glob(word)) if "*" in word else [word] for word in arguments]
        outcome = self.cli(*chain(*words))
        self.output = outcome.err + outcome.out
        print(f"$ {line}\n{self.output}")
        expected = re.search(r"# exits (\d)", line)
        if outcome.code != (int(expected[1]) if expected else 0):
            self.faults.append(f"Exits {outcome.code}: {line}")

    def _compare(self, quoted):
        self.faults += [f"Not printed: {line}" for line in missing_lines(quoted, self.output)]

    def _find_rows(self, text):
        files = [*Path().glob("*.csv"), *Path().glob("*.jsonl")]
        if all(missing_lines(text, file.read_text()) for file in files):
            self.faults.append(f"In no file: {text}")

    def _save(self, text):
        if named := re.match(r"# (\S+\.(py|ya?ml))\n", text):
            path = Path(named[1])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


def send_raters(monkeypatch, most=60):
    """Ada and Bo take turns at the page of `labels serve`, on the command's own thread.

    Without a gate to decide, they stop it with Ctrl-C after `most` labels.
    """
    team, serving = [], app.serving

    @contextmanager
    def serve(session, *arguments):
        ada = Visitor(None, session=session)
        team[:] = ada, ada.joined_by("Bo", token="team")
        with serving(session, *arguments) as addresses:
            yield addresses

    def label_one(turn):
        rater = team[turn % 2]
        rater.do("card", at=None)
        while (at := rater.card["at"]) is not None:
            text, criterion = rater.card["texts"][-1]["text"], rater.card["active"]
            tag = shop.problem(text) if criterion == "acceptable" else None
            remarks = {"tags": [tag], "note": shop.NOTES[tag]} if tag else {}
            if rater.label(shop.rate(text, criterion), **remarks)["at"] != at:
                break

    def label_and_stop(seconds):
        for turn in range(most):
            label_one(turn)
        raise KeyboardInterrupt

    def label_until_decided(loop, tell):
        for turn in range(0, 1000, 2):
            label_one(turn), label_one(turn + 1)
            loop.step()
            if not loop.takes_labels:
                break
        assert not loop.takes_labels
        for rater in team:
            rater.ask("leave")

    monkeypatch.setattr(app, "serving", serve)
    monkeypatch.setattr("webbrowser.open", lambda address: None)
    monkeypatch.setattr("judgekit.cli.labels.time", SimpleNamespace(sleep=label_and_stop))
    monkeypatch.setattr(LabellingLoop, "run", label_until_decided)
