import asyncio
import sys
from pathlib import Path

import numpy as np
import pytest

from judgekit.schema.errors import InputError
from judgekit.schema.judge import Judge
from tests.support.calling import dispatch, numbered
from tests.support.judging import MemoryCache, items_with, rubric_with, run_judge

ITEMS = items_with(output=["Ask jo@example.org"], model="acme-7b", topic="mail")


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def outcome(judge, rubric=None, **how):
    row = run_judge(judge, rubric or rubric_with(), ITEMS, **how).calls.iloc[0]
    return row["label"] if row["status"] == "ok" else row["status"]


def test_a_function_gets_only_the_blinded_fields_however_it_asks():
    seen = []
    run_judge(lambda item: seen.append(item), rubric_with(), ITEMS)
    run_judge(lambda **fields: seen.append(fields), rubric_with(), ITEMS)
    run_judge(
        lambda output, input: seen.append({"input": input, "output": output}), rubric_with(), ITEMS
    )
    assert seen == [{"input": "Q", "output": "Ask [EMAIL_1]"}] * 3


def test_a_function_may_ask_for_the_criterion_or_the_prompt():
    rubric = rubric_with(criteria=[{"name": "kind"}, {"name": "true"}])
    calls = run_judge(lambda item, criterion: criterion == "true", rubric, ITEMS).calls
    assert calls["label"].tolist() == ["fail", "pass"]
    assert outcome(lambda prompt: "Is it good?" in prompt and "[EMAIL_1]" in prompt) == "pass"


def test_a_parameter_that_cannot_be_filled_is_bad_input():
    with pytest.raises(InputError, match='nothing to pass as "topic"'):
        outcome(lambda output, topic: True)


@pytest.mark.parametrize(
    ("value", "scale", "expected"),
    [
        ("PASS", None, "pass"),
        (np.False_, None, "fail"),
        ({"label": True, "reason": "Fine."}, None, "pass"),
        ({"overall": "fail"}, None, "fail"),
        ('Sure: {"reasoning": "No.", "verdict": "fail"}', None, "fail"),
        ("insufficient_evidence", None, "insufficient"),
        (None, None, "invalid"),
        (0.7, None, "invalid"),
        (object(), None, "invalid"),
        (np.int64(3), [1, 2, 3], "3"),
        ({"score": 2.0}, [1, 2, 3], "2"),
        (True, [1, 2, 3], "invalid"),
        (float("nan"), [1, 2, 3], "invalid"),
    ],
)
def test_reads_what_a_function_returns(value, scale, expected):
    assert outcome(lambda item: value, rubric_with(scale)) == expected


def test_an_exception_is_an_error_and_standard_output_is_left_alone(capsys):
    def fragile(output):
        print("thinking")
        return 1 / len(output) > 0

    calls = run_judge(fragile, rubric_with(), items_with(output=["x", ""])).calls
    assert calls["status"].tolist() == ["ok", "error"]
    assert "ZeroDivisionError" in calls["reason"][1]
    assert capsys.readouterr().out == "thinking\n" * 2


def test_async_calls_overlap_even_inside_a_running_loop():
    together = asyncio.Barrier(3)

    async def judge(output):
        await asyncio.wait_for(together.wait(), timeout=20)
        return {"x": True, "y": False}[output]

    async def notebook():
        return run_judge(judge, rubric_with(), items_with(output=["x", "y", "z"])).calls

    calls = asyncio.run(notebook())
    assert calls["label"].fillna(calls["status"]).tolist() == ["pass", "fail", "error"]


def test_async_calls_keep_to_the_concurrency():
    running, most = set(), []

    async def judge(prompt):
        running.add(prompt)
        await asyncio.sleep(0.02)
        most.append(len(running))
        running.remove(prompt)

    dispatch(Judge(model="python:tests:judge"), numbered(8), function=judge, concurrency=2)
    assert (len(most), max(most)) == (8, 2)


def test_editing_the_source_or_what_it_imports_is_never_served_from_the_cache():
    def judged():
        row = run_judge("python:house_judge:grade", rubric_with(), ITEMS, cache).calls.iloc[0]
        return row["label"], row["cached"]

    cache = MemoryCache()
    Path("house_rules.py").write_text("LABEL = 'pass'")
    Path("house_judge.py").write_text("from house_rules import LABEL\ngrade = lambda item: LABEL")
    assert [judged(), judged()] == [("pass", False), ("pass", True)]
    Path("house_rules.py").write_text("LABEL = 'fail'")
    assert judged() == ("fail", False)
    Path("house_judge.py").write_text("grade = lambda item: 'pass'")
    assert judged() == ("pass", False)


def test_a_function_passed_whole_is_not_cached():
    cache = MemoryCache()
    assert (outcome(lambda item: True, cache=cache), cache) == ("pass", {})


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("python:grade", "write python:MODULE:FUNCTION"),
        ("python:no_such_judge:grade", "cannot import no_such_judge"),
        ("python:broken_judge:grade", "SyntaxError"),
        ("python:sound_judge:grde", 'Did you mean "grade"'),
    ],
)
def test_a_function_that_cannot_be_found_is_bad_input(model, message):
    Path("broken_judge.py").write_text("def grade(")
    Path("sound_judge.py").write_text("def grade(item): ...")
    with pytest.raises(InputError, match=message):
        outcome(model)
