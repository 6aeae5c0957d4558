"""Figures published with the public sets, or recomputed from them with other libraries."""

from functools import cache

import pytest

from judgekit.calibration.gate.assessment import assess
from judgekit.calibration.gate.thresholds import look_alpha, resolve_gate
from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from judgekit.schema.gate import Gate
from tests.support.comparisons import from_tables


@cache
def load(folder):
    meta = folder / "meta.csv"
    return load_dataset(Sources(dataset=folder, items=meta if meta.exists() else None))


@pytest.fixture
def result_of(shared):
    def result(name, judge):
        data = load(shared / "data" / name)
        criterion, calls = data.rubric.criteria[0], data.verdicts[data.verdicts["judge"] == judge]
        gate = resolve_gate(Gate(), criterion, "random", Gate())
        alpha = look_alpha(1, data.verdicts["judge"].nunique())
        return assess(from_tables(data.items, data.labels, calls, criterion), gate, alpha, ())

    return result


def rounded(result, *keys):
    return [round(result.metrics[key].value, 4) for key in keys]


def test_pandalm(result_of):
    result = result_of("pandalm", "gpt-3.5-turbo")
    assert rounded(result, "agreement", "kappa", "human_alpha") == [0.6977, 0.4929, 0.8642]
    assert (result.counts.invalid, result.decision, result.raters_too_noisy) == (25, "fail", False)


def test_nq301(result_of):
    result = result_of("nq301", "gpt-4")
    assert rounded(result, "agreement", "kappa") == [0.8463, 0.6951]
    assert (result.n, result.counts.invalid, result.decision) == (1490, 3, "pass")
    assert round(result.metrics["human_agreement"].value, 3) == 0.869


def test_llmbar_has_a_judge_that_picks_by_position(result_of):
    result = result_of("llmbar", "falcon-180b-chat/cot")
    assert (rounded(result, "first_position_rate"), result.decision) == ([0.9341], "fail")


def test_llmbars_adversarial_subsets_are_flagged(result_of):
    result = result_of("llmbar", "gpt-3.5-turbo-0613/plain")
    flagged = {each.value for each in result.slices if each.flagged}
    assert flagged == {"adversarial", "gptinst", "neighbor"}


def test_llm_rubrics_raters_certify_nothing(result_of):
    result = result_of("llm-rubric", "gpt-3.5-turbo-16k")
    assert result.raters_too_noisy
    assert "agree too little to certify anything" in result.warnings[0]
