"""The scorer, in real Inspect runs."""

import math

import pytest

import judgekit
from tests.support.inspecting import inspect_ai, run_task  # noqa: F401
from tests.support.project import right, sums
from tests.support.serving import SUMS, certify, explained

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("inspect_ai")]


def scores(scorer, questions, **sample):
    from inspect_ai import Task
    from inspect_ai.dataset import Sample

    samples = [Sample(id=n, input=text, **sample) for n, text in enumerate(questions, start=1)]
    log = run_task(Task(samples, scorer=scorer), lambda question: "It is 1001.")
    assert log.status == "success", log.error
    (result,) = log.results.scores
    return result, [sample.scores[result.name] for sample in log.samples]


def test_a_sample_without_a_label_is_unscored_and_in_no_metric():
    from judgekit.integrations.inspect_ai import certified_scorer

    scorer = certified_scorer(certify(), judge=explained)
    result, found = scores(scorer, ["1000 + 1", "2000 + 1", "3000 + 1", "one + one", "Hello"])
    assert [score.value for score in found[:3]] == ["C", "I", "I"]
    assert found[1].explanation == "The sum is 2001."
    assert all(math.isnan(score.value) for score in found[3:])
    assert [score.reason for score in found[3:]] == ["grader_failed", "insufficient"]
    assert (result.name, result.unscored_samples) == ("sums", 2)
    assert result.metrics["mean"].value == pytest.approx(1 / 3)


@pytest.mark.slow
def test_target_and_metadata_reach_the_judge_and_an_ordinal_label_is_the_score():
    from judgekit.integrations.inspect_ai import certified_scorer

    seen = []

    def stars(item):
        seen.append(item)
        return 3 if right(item) else 1

    items = sums(60).assign(reference="A sum.", context="Adding.")
    items["human"] = items["human"].map({"pass": 3, "fail": 1})
    criteria = [{"name": "stars", "question": "How good?", "scale": [1, 2, 3]}]
    rubric = SUMS | {"criteria": criteria, "show": ["input", "context", "reference", "output"]}
    certificate = certify(stars, items, rubric)
    sample = {"target": "1001", "metadata": {"context": ["One.", "Two."]}}
    result, found = scores(
        certified_scorer(certificate, judge=stars), ["1000 + 1", "2 + 1"], **sample
    )
    assert [score.value for score in found] == [3, 1] and result.metrics["mean"].value == 2
    assert (seen[-1]["reference"], seen[-1]["context"]) == ("1001", "One.\n\nTwo.")
    with pytest.raises(judgekit.InputError, match="labels of"):
        certified_scorer(certificate, judge=stars, accept=[4])
