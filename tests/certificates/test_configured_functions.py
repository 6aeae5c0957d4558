"""A function that is passed whole is covered with its settings, and not with its state."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

import judgekit
from judgekit.judging.judges.function import _Reached
from tests.support.project import right, sums, write_sums


def closure(lenient, api_key="sk-first"):
    calls, log, cache = 0, [], {}

    def grade(item):
        nonlocal calls
        calls += 1
        log.append(len(api_key))
        cache[item["input"]] = bool(lenient) or right(item)
        return cache[item["input"]]

    return grade


def default(lenient):
    def grade(item, lenient=lenient, seen=[]):  # noqa: B006
        seen.append(item)
        return lenient or right(item)

    return grade


class Grader:
    def __init__(self, lenient):
        self.options, self.client = {"lenient": lenient}, object()
        self.calls, self.log, self.usage = 0, [], {"calls": 0}

    @cached_property
    def lenient(self):
        return self.options["lenient"]

    def count(self):
        self.calls += 1
        self.usage["calls"] += 1
        log = self.log
        log.append(repr(self.client))

    def __call__(self, item):
        self.count()
        return self.lenient or right(item)


def method(lenient):
    return Grader(lenient).__call__


@pytest.mark.parametrize("make", [closure, default, Grader, method])
def test_other_settings_are_refused_and_the_state_of_a_run_is_not(make):
    write_sums(count=45)
    used = make(False)
    path = judgekit.validate("sums", judge=used, baseline_runs=2, report=False).certificate
    outputs = sums(6, 100).drop(columns="human")
    scored = [
        judgekit.score(outputs, certificate=path, judge=each, report=False)
        for each in (used, make(False), make(True))
    ]
    assert [each.calibrated for each in scored] == [True, True, False]
    assert scored[2].decision == "refused"
    assert "sk-first" not in Path(path).read_text()


@dataclass(frozen=True)
class Settings:
    words: tuple


def test_each_plain_value_counts_and_a_key_does_not():
    values = [None, "", "a", 1, 0.5, ["a"], ["b"], {"c"}, {"a": 1}, {"a": 2}, re.compile("a")]
    values += [Settings(("a",)), Settings(("b",)), default(True), default(False)]
    assert len({_Reached(closure(each)).digest() for each in values}) == len(values)
    assert _Reached(closure(1, "sk-second")).digest() == _Reached(closure(1)).digest()


def test_the_digest_is_the_same_in_another_process():
    script = (
        f"from {__name__} import Grader, _Reached\n"
        "print(_Reached(Grader((set('abcdef'), object()))).digest())"
    )
    env = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": str(Path(__file__).parents[2])}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert printed.strip() == _Reached(Grader((set("abcdef"), object()))).digest()
