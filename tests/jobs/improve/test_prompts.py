"""Worked examples and the rewriting loop, against scripted models on loopback."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.data.settings import load_rubric
from tests.judging.judges.test_hosted import SMOL, model_server  # noqa: F401
from tests.support.direct import DirectEndpoint
from tests.support.pasting import said
from tests.support.project import over_http, right, sums, write_sums

RUBRIC = """\
# Our own comment.
show: [input, output]
instructions: Be brief.
criteria:
  - name: correct
    question: Is the sum right?  # and another
    words: {007: pass, no: fail}
"""
HELPFUL = "Work the sum out yourself."


SMALL = {"dev": 0.65, "min": {"kappa": 0.5}, "max": {"unanswered_rate": 0.5}}
"""Twenty dev items to choose a prompt on, and a gate that the few test items can pass."""


def dataset(count=54):
    folder = write_sums(count=count, rubric=RUBRIC)
    table = sums(count)
    texts = table["output"] + " That is the whole of it, ask ann@example.org"
    table.drop(columns="human").assign(output=texts).to_csv(folder / "items.csv", index=False)
    labels = table[["id"]].assign(label=table["human"], note="Checked by hand, bob@example.org")
    labels.to_csv(folder / "human.csv", index=False)
    return folder


def models(reply, helped_by=HELPFUL):
    """A judge that passes everything until its instructions have the words, and a rewriter."""

    def script(seen):
        if seen.body["model"] == "rewriter":
            return reply if isinstance(reply, str) else json.dumps({"guidelines": reply})
        is_helped = helped_by in seen.body["messages"][0]["content"]
        return over_http(lambda item: right(item) or not is_helped)(seen)

    return script


def improve(endpoint, **options):
    priced = {"api_base": endpoint.url, "prices": {"input": 10, "output": 50}}
    judge, rewriter = (judgekit.Judge(model=f"openai/{n}", **priced) for n in ("judge", "rewriter"))
    usual = {"rewriter": rewriter, "examples": False, "baseline_runs": 1, "report": False}
    return judgekit.improve("sums", judge=judge, out="better", **SMALL | usual | options)


def test_helpful_guidelines_are_added_to_the_rubric_and_certified():
    dataset()
    with DirectEndpoint(models([HELPFUL])) as endpoint:
        foreseen = improve(endpoint, dry_run=True).previews
        assert endpoint.requests == [] and not Path("better").exists()
        stopped = improve(endpoint, max_cost=0.1)
        assert (stopped.decision, stopped.judge_file) == ("incomplete", None)
        assert 0 < stopped.paid <= 0.1
        result = improve(endpoint)
    assert (result.decision, result.improved) == ("pass", True)
    assert result.results[0].method == "guidelines"
    assert stopped.calls_made + result.calls_made == len(endpoint.requests)
    assert len(endpoint.requests) <= sum(each.calls + each.baseline_calls for each in foreseen)

    briefs = " ".join(seen.text for seen in endpoint.requests if seen.body["model"] == "rewriter")
    read = {f"s{number}" for number in re.findall(r'"(\d+) \+ 1"', briefs)}
    assert read and not read & set(result.verdicts()["id"])
    assert "Checked by hand" in briefs and "example.org" not in briefs

    text, old = Path(result.rubric_file).read_text(), load_rubric("sums/rubric.yaml")
    assert "# Our own comment." in text and "# and another" in text
    assert load_rubric(result.rubric_file).criteria == old.criteria
    assert f'the prompt gains 1 guideline ("{HELPFUL}")' in said(result)
    assert f"+  - {HELPFUL}" in result.rubric_diff and HELPFUL in result.markdown()
    # The rubric alone remembers its dev items, under any judge.
    again = judgekit.validate("sums", rubric=result.rubric_file, judge=right, dry_run=True)
    assert f"Left out {result.dev_items} items" in again.warnings[0]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (["Be fair."], "did not help"),
        pytest.param("I would rather write a poem.", "no list", marks=pytest.mark.slow),
        pytest.param([HELPFUL] * 9, "too long", marks=pytest.mark.slow),
        pytest.param(
            [HELPFUL, 'Doubt "that is the whole of it".'], "quoted", marks=pytest.mark.slow
        ),
    ],
)
def test_a_useless_rewriter_leaves_the_rubric_as_it_is(reply, reason):
    dataset()
    with DirectEndpoint(models(reply)) as endpoint:
        result = improve(endpoint)
    assert (result.decision, result.improved, result.rubric_file) == ("fail", False, None)
    assert reason in result.trials[0].reason


@pytest.mark.slow
def test_worked_examples_come_from_dev_with_both_labels_and_the_raters_notes():
    dataset()
    with DirectEndpoint(models([], helped_by="Example:")) as endpoint:
        result = improve(endpoint, rewriter=None, examples=True)
    assert (result.improved, result.results[0].method) == (True, "examples")
    examples = pd.DataFrame(map(dict, load_rubric(result.rubric_file).examples))
    assert examples["label"].tolist() == ["fail", "pass", "fail", "pass"]
    assert examples["reasoning"].str.startswith("Checked by hand, [EMAIL").all()
    tested = sums(54).merge(result.verdicts()[["id"]])
    assert not examples["input"].isin(tested["input"]).any()
    assert "It is" not in result.model_dump_json()


@pytest.mark.slow
def test_a_real_model_that_writes_no_guidelines_changes_nothing(model_server):  # noqa: F811
    dataset()
    small = judgekit.Judge(
        model=f"openai/{SMOL}", api_base=model_server, decoding={"max_tokens": 60}
    )
    with DirectEndpoint(models([])) as endpoint:
        result = improve(endpoint, rewriter=small, timeout=600)
    assert (result.decision, result.improved, result.rubric_file) == ("fail", False, None)
    assert result.trials[0].method == "guidelines"
