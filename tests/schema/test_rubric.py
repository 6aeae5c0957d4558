import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from judgekit.data.settings import built_in_rubrics, load_rubric
from judgekit.judging.judges.registry import build_instrument
from judgekit.judging.prompts.prechecks import settle
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Instrument, Judge
from judgekit.schema.rubric import Rubric
from tests.support.judging import rubric_with

REMOTE = Judge(model="openai/judge")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scale": ["only"]}, "at least two labels"),
        ({"scale": {1: "only"}}, "at least two labels"),
        ({"scale": ["good", "Good"]}, '"good" is on the scale 2 times'),
        ({"scale": ["good", "invalid"]}, '"invalid" is a status'),
        ({"scale": ["good", "insufficient_evidence"]}, "is a status"),
        ({"scale": "likert"}, "a scale is binary"),
        ({"scale": {"low": "x", "high": "y"}}, "a scale is binary"),
        ({"scale": "pairwise"}, "need mode: pairwise"),
        ({"scale": "binary", "mode": "pairwise"}, "the mode is pairwise"),
        ({"words": {"good": "pas"}}, 'Did you mean "pass"'),
        ({"show": ["id", "output"]}, '"id" cannot be shown'),
        ({"show": ["Model", "output"]}, '"Model" cannot be shown'),
        ({"show": ["human_2", "output"]}, '"human_2" cannot be shown'),
        ({"show": []}, "shown nothing"),
        ({"show": ["output_a", "output_b"]}, "Add mode: pairwise"),
        ({"show": ["output_a"], "mode": "pairwise"}, "shows output_a and output_b"),
        ({"optional": ["context"]}, "optional but not shown"),
        ({"examples": [{"output": "x", "label": "great"}]}, 'example 1: "great" is not a label'),
        ({"examples": [{"label": "pass"}]}, "example 1 has no text"),
        ({"examples": [{"output": "x", "label": "pass", "criterion": "y"}]}, "set criterion"),
        ({"verdict_pattern": "(open"}, "not a valid regular expression"),
        ({"verdict_pattern": "(a)(b)"}, "several groups"),
        ({"blinding": {"patterns": ["["]}}, "not a valid regular expression"),
        ({"template": "\n{{ output }"}, "line 2 of the template"),
        ({"template": "{{ output | shout }}"}, "No filter named 'shout'"),
        ({"template": "{% include 'x' %}{{ output }}"}, "cannot include"),
        ({"template": "{output} by {model}"}, '"model" cannot be shown'),
        ({"template": "{outptu}", "show": ["output"]}, 'Did you mean "output"'),
        ({"template": "{output}", "show": ["input", "output"]}, 'leaves out "input"'),
        ({"template": "{output}", "joint": True}, "joint cannot go"),
        ({"template": "{output}", "criteria": [{"name": "x"}, {"name": "y"}]}, "every criterion"),
        ({"checks": [{"label": "pass"}]}, 'either "when" or "unless"'),
        ({"checks": [{"when": "matches", "label": "pass"}]}, 'needs "pattern"'),
        ({"checks": [{"when": "valid_json", "label": "good"}]}, "check 1"),
        ({"checks": [{"when": "valid_json", "label": "a"}], "mode": "pairwise"}, "a pair cannot"),
    ],
)
def test_a_faulty_rubric_is_refused_with_the_cause(settings, message):
    with pytest.raises(ValidationError, match=message):
        rubric_with(**settings)


def test_a_list_of_whole_numbers_is_an_ordinal_scale():
    criterion = rubric_with(scale=[10, 2, 1]).criteria[0]
    assert (criterion.kind, criterion.labels) == ("ordinal", ("1", "2", "10"))


@pytest.mark.parametrize("model", ["openai/judge", "local/judge"])
@pytest.mark.parametrize("name", built_in_rubrics())
def test_a_built_in_rubric_is_worded_whole_and_survives_storage(name, model):
    rubric = load_rubric(name)
    instrument = build_instrument(Judge(model=model), rubric)
    for criterion, prompt in zip(rubric.criteria, instrument.prompts, strict=True):
        anchors = criterion.scale.values() if criterion.kind == "ordinal" else ()
        assert all(one in prompt.system + prompt.template for one in (criterion.question, *anchors))
    stored = Instrument.model_validate_json(instrument.model_dump_json())
    assert (stored, stored.fingerprint) == (instrument, instrument.fingerprint)


def fingerprint(judge=REMOTE, **settings):
    return build_instrument(judge, rubric_with(**settings)).fingerprint


@pytest.mark.parametrize(
    ("settings", "voids"),
    [
        ({"words": {"good": "pass"}}, False),
        ({"name": "other", "gate": {"min": {"kappa": 0.1}}}, False),
        ({"instructions": "Be strict."}, True),
        ({"blinding": {"strip_markdown": True}}, True),
        ({"checks": [{"unless": "valid_json", "label": "fail"}]}, True),
        ({"examples": [{"output": "x", "label": "pass"}]}, True),
    ],
)
def test_the_fingerprint_covers_what_can_change_a_verdict(settings, voids):
    assert (fingerprint(**settings) != fingerprint()) == voids


def test_words_count_where_the_judge_answers_in_them():
    own = {"template": "Good? {output}", "verdict_pattern": "good|bad"}
    assert fingerprint(words={"good": "pass"}, **own) != fingerprint(words={"good": "fail"}, **own)


def test_only_a_model_needs_a_question():
    rubric = rubric_with(criteria=[{}])
    assert build_instrument(Judge(model="recorded/x"), rubric).prompts == ()
    with pytest.raises(InputError, match="has no question"):
        build_instrument(REMOTE, rubric)


@pytest.mark.parametrize(
    ("check", "output", "reference", "applies"),
    [
        ({"when": "equals_reference"}, " paris.", "Paris", True),
        ({"when": "equals_reference"}, "Paris, Texas", "Paris", False),
        ({"when": "equals_reference"}, "", "", False),
        ({"unless": "equals_reference"}, "Paris", "", False),
        ({"when": "equals_reference", "separator": "|"}, "NYC", "New York | NYC", True),
        ({"when": "contains_reference"}, "Not 120 but 12.", "12", True),
        ({"when": "contains_reference"}, "120, 3.12, -12 or 12.5", "12", False),
        ({"when": "contains_reference"}, "首都是北京市", "北京", True),
        ({"unless": "valid_json"}, '{"a": [1]}', "", False),
        ({"unless": "valid_json"}, '{"a": NaN}', "", True),
        ({"when": "matches", "pattern": r"^\s*$"}, " ", "", True),
        ({"unless": "contains_all", "phrases": ["sorry", "refund"]}, "Sorry!", "", True),
        ({"when": "contains_any", "phrases": ["ass", "C++"]}, "A class", "", False),
        ({"when": "contains_any", "phrases": ["ass", "C++"]}, "in c++17", "", True),
    ],
)
def test_a_check_applies_only_where_it_should(check, output, reference, applies):
    criterion = rubric_with(checks=[{**check, "label": "fail"}]).criteria[0]
    assert (settle(criterion, {"output": output, "reference": reference}) is not None) == applies


def test_each_rubric_in_the_guide_can_be_put_to_a_judge(tmp_path):
    guide = (Path(__file__).parents[2] / "docs/reference/rubrics.md").read_text()
    blocks = re.findall(r"```yaml\n(.*?)```", guide, re.DOTALL)
    assert blocks
    for block in blocks:
        (tmp_path / "rubric.yaml").write_text(block)
        assert build_instrument(REMOTE, load_rubric(tmp_path / "rubric.yaml")).prompts


def test_a_local_model_is_scored_on_the_words_that_a_template_offers():
    def choices(template, **settings):
        rubric = rubric_with(template=template, **settings)
        return build_instrument(Judge(model="local/judge"), rubric).prompts[0].choices

    assert choices("{output} Yes or No?") == {"pass": "Yes", "fail": "No"}
    words = {"good": "pass", "bad": "fail", "unsure": "insufficient"}
    assert choices("{output} No preamble: good, bad or unsure?", words=words) == {
        "pass": "good",
        "fail": "bad",
        "insufficient_evidence": "unsure",
    }


@pytest.mark.parametrize(
    ("mode", "scale", "kind"),
    [
        ("single", ["pass", "fail"], "binary"),
        ("single", "Fail/Pass", "binary"),
        ("pairwise", ["a", "b", "tie"], "pairwise"),
        ("pairwise", "a/b/tie", "pairwise"),
    ],
)
def test_the_usual_scales_may_be_spelt_out(mode, scale, kind):
    assert Rubric(name="r", mode=mode, criteria=[{"scale": scale}]).criteria[0].kind == kind
