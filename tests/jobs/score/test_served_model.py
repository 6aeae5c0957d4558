"""Scoring at an endpoint whose replies name a model."""

from pathlib import Path

import pandas as pd
import pytest

import judgekit
from tests.support.direct import DirectEndpoint
from tests.support.endpoint import Answer, verdict
from tests.support.scoring import RUBRIC, certify, judged, score, table


def outputs(tag, size):
    said = [f"{'good' if n % 2 else 'poor'} {tag} {n}" for n in range(size)]
    return pd.DataFrame({"id": said, "input": [f"{tag}? {n}" for n in range(size)], "output": said})


class Served:
    def __init__(self):
        self.model = "judge-1"

    def __call__(self, seen):
        label = "pass" if "good set" in seen.text or "good new" in seen.text else "fail"
        return Answer(verdict(label), tokens=(100, 20), model=self.model)


@pytest.fixture
def hosted():
    served = Served()
    with DirectEndpoint(served) as endpoint:
        labelled = outputs("set", 40).assign(human=["fail", "pass"] * 20)
        labelled.to_csv("set.csv", index=False)
        Path("judge.yaml").write_text("model: openai/judge\nprices: {input: 0, output: 1000}\n")
        reach = {"api_base": endpoint.url}
        path = certify("set.csv", judge="judge.yaml", rubric=RUBRIC, baseline_runs=1, **reach)
        yield served, endpoint, {"certificate": path, **reach}


def test_another_served_model_is_refused_until_an_audit_settles_it(hosted):
    served, endpoint, options = hosted
    new = outputs("new", 20)
    served.model, before = "judge-2", len(endpoint.requests)
    refused = score(new, **options, concurrency=1, out="rows.csv")
    assert (refused.decision, refused.exit_code, refused.results) == ("refused", 1, ())
    assert (refused.unseen_models, refused.calibrated) == (("judge-2",), False)
    assert refused.next_command.startswith("judgekit audit certificates/judge.json")
    assert len(endpoint.requests) == before + 1
    assert not Path("rows.csv").exists()
    with pytest.warns(UserWarning, match="judge-2"):
        assert refused.scores().empty

    served.model = "judge-1"
    assert score(new, **options, concurrency=1).decision == "refused"  # by the cached reply
    assert len(endpoint.requests) == before + 1
    assert judgekit.audit(**options, report=False).decision == "stable"
    assert set(score(new, **options).scores()["served_model"]) == {"judge-1"}

    served.model, other = "judge-3", outputs("other", 4)
    assert score(other, **options, uncalibrated=True).decision == "scored"
    assert score(other, **options).decision == "refused"
    assert judgekit.audit(**options, report=False).decision == "stable"
    before = len(endpoint.requests)
    assert score(other, **options).calibrated
    assert len(endpoint.requests) == before

    # 20 tokens a reply, as when it was certified, at a dollar for a thousand.
    (preview,) = score(outputs("more", 10), **options, dry_run=True).previews
    assert preview.likely_cost == pytest.approx(10 * 20 / 1000)


def test_recorded_verdicts_of_another_served_model_are_refused():
    items = table(*judged((30, "pass", "pass"), (30, "fail", "fail")))
    verdicts = items[["id"]].assign(label=items.pop("judge"), served_model="judge-1")
    certificate = certify(items, verdicts=verdicts)
    assert score(None, certificate=certificate, verdicts=verdicts).calibrated
    other = verdicts.assign(served_model="judge-2")
    assert score(None, certificate=certificate, verdicts=other).decision == "refused"
