"""promptfoo calls `get_assert(output, context)` with JSON values, and reads a `GradingResult`."""

import json

import pytest

from judgekit import InputError, JudgekitError
from judgekit.integrations.promptfoo import get_assert
from tests.support.prebuilt import prebuilt
from tests.support.serving import certify_once

certified = prebuilt(certify_once)


@pytest.fixture
def context():
    config = {"certificate": certified("python:tests.support.serving:explained"), "trust": True}
    assertion = {"type": "python", "value": "file://judged.py", "config": config}
    return {
        "prompt": "1000 + 1 is what?",
        "vars": {"topic": "sums"},
        "test": {"vars": {"topic": "sums"}, "assert": [assertion]},
        "logProbs": None,
        "config": config,
        "provider": {"label": "", "config": {}},
        "providerResponse": {"output": "It is 1001."},
    }


def graded(output, context):
    result = json.loads(json.dumps(get_assert(output, context)))
    return result["pass"], result["score"], result["reason"]


def test_the_input_is_the_prompt_unless_a_variable_gives_it(context):
    assert graded("It is 1001.", context) == (True, 1.0, "The sum is 1001.")
    passed, score, reason = graded("It is 1001.", context | {"vars": {"question": "2000 + 1"}})
    assert (passed, score) == (False, 0.0) and "The sum is 2001." in reason


def test_a_failed_call_passes_neither_the_assertion_nor_its_negation(context):
    context["vars"] = {"input": "one + one"}
    result = get_assert("Two.", context)
    assert result["pass"] is False and result["metadata"]["graderError"]
    context["test"] = {"assert": [{"type": "assert-set", "assert": [{"type": "not-python"}]}]}
    with pytest.raises(JudgekitError, match="no label"):
        get_assert("Two.", context)


def test_a_wrong_config_is_refused(context):
    for config, message in [
        (None, "names no certificate"),
        (context["config"] | {"criterion": "corect"}, 'Did you mean "correct"'),
        (context["config"] | {"max_costs": 1}, 'Did you mean "max_cost"'),
    ]:
        with pytest.raises(InputError, match=message):
            get_assert("It is 1001.", context | {"config": config})
