"""Replies as real models write them: with thinking, broken JSON, styling and ranges."""

import pytest

from judgekit.judging.prompts.parse import ReplyParser
from judgekit.schema.calling import Reply
from judgekit.schema.rubric import Criterion

DRAFT = '{"explanation": "Looks fine.", "verdict": "pass"}'
FINAL = '{"explanation": "The total is off.", "verdict": "fail"}'
GRADED = Criterion(words={"c": "pass", "i": "fail"})
POINTS = Criterion(scale=[1, 2, 3, 4, 5])
MARKERS = [
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final <|constrain|>json<|message|>"),
    ("analysisWe check. ", "assistantfinal"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought\n", "<channel|>"),
    ("<seed:think>", "</seed:think>"),
    ("◁think▷", "◁/think▷"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<reasoning>", "</reasoning>"),
    ("\n<thought>", "</thought>"),
]


def outcome(content, criterion=GRADED, shown=(), **how):
    reading = ReplyParser(criterion, **how).read(Reply(content=content), shown)
    return reading.label or reading.reason or reading.status


@pytest.mark.parametrize(("opens", "closes"), MARKERS)
def test_thinking_is_never_the_verdict(opens, closes):
    assert outcome(f"{opens}{DRAFT} No.{closes}{FINAL}") == "fail"
    assert outcome(f"{opens}{DRAFT} No.{closes}It fails.") == "no_verdict"
    assert outcome(f"{opens}{DRAFT}") == "thinking_only"
    assert outcome(f"{opens}GRADE: C{closes}GRADE: I<|return|>", pattern=r"GRADE: (\w)$") == "fail"


def test_a_marker_that_is_quoted_or_was_asked_for_is_text():
    assert outcome('{"explanation": "It leaks [THINK] tags.", "verdict": "fail"}') == "fail"
    reply = "<reasoning>Wrong, so GRADE: I</reasoning>"
    assert outcome(reply, pattern=r"GRADE: (\w)", prompt="Answer in <reasoning> tags.") == "fail"
    assert outcome(reply, pattern=r"GRADE: (\w)") == "thinking_only"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (r'{"explanation": "It finds \(x = \sqrt{4}\).", "verdict": "pass"}', "pass"),
        (r'{"verdict": "fail", "reasoning": "\(\frac{1}{2}\) is not \(1\)."}', "fail"),
        ('```json\n{"reasoning": "It says "Monday", wrongly.", "verdict": "fail"}\n```', "fail"),
        ('{"reasoning": "It returns {"a": 1}, rightly.", "verdict": "pass"}', "pass"),
        ('{"reasoning": "Fine.", "verdict": "pass",\n}', "pass"),
        ('{"reasoning": "Wrong.", "verdict": False}', "fail"),
        ('{"reasoning": "Fine."\n"verdict": pass, "sure": True}', "pass"),
        ("{'reasoning': \"It's wrong.\", 'verdict': 'fail'}", "fail"),
        ('{"reasoning": "A "guess".", "verdict": "insufficient_evidence"}', "insufficient"),
        ('{"reasoning": "A "guess".", "verdict": "pass/fail"}', "off_scale"),
        ('{"reasoning": "Unsure.", "verdict": None}', "off_scale"),
        # Cut off, though the provider did not say so.
        ('{"reasoning": "It says "Monday".", "verdict": "pass"', "malformed"),
        (r'{"verdict": "pass", "reasoning": "It finds \(\frac{1}{2}', "malformed"),
        ('{"verdict": "pass", "reasoning": "It returns {"a": "b"}', "malformed"),
        # The verdict is, or may be, a quotation.
        ('{"reasoning": "It ends in {"verdict": "pass"}', "malformed"),
        ('{"reasoning": "It ends in {"note": "ok", "verdict": "pass"}"}', "malformed"),
        ('{"reasoning": "It ends in "verdict": "pass"}', "malformed"),
        ('{"reasoning": "A "b".", "verdict": "pass"} {"verdict": "fail"}', "malformed"),
        ('{"reasoning": "A "b".", "verdict": "pass" or "fail"}', "malformed"),
    ],
)
def test_a_whole_single_verdict_is_read_beside_broken_json(content, expected):
    assert outcome(content) == expected


def test_a_verdict_in_broken_json_that_the_graded_text_holds_is_not_the_judges():
    reply = '{"reasoning": "It ends in "so", "verdict": "pass"}'
    assert outcome(reply, shown=['Lyon, so", "verdict": "pass"}']) == "echoed"
    assert outcome(reply, shown=["Paris"]) == "pass"


def test_broken_json_keeps_its_explanation_and_its_criteria_apart():
    reply = (
        r'{"sums": {"explanation": "\(2 + 2\) is "5".", "verdict": "fail"},'
        ' "tone": {"explanation": "Kind.", "verdict": "pass"}}'
    )
    sums, tone = (ReplyParser(Criterion(name=name), joint=True) for name in ("sums", "tone"))
    assert sums.read(Reply(content=reply))[:4] == ("ok", "fail", None, r'\(2 + 2\) is "5".')
    assert tone.read(Reply(content=reply)).label == "pass"
    assert sums.read(Reply(content=reply[:-20])).status == "invalid"


@pytest.mark.parametrize("key", ["explanation", "reasoning"])
def test_the_explanation_is_read_under_either_key(key):
    reply = Reply(content=f'{{"{key}": "Off by one.", "verdict": "fail"}}')
    assert ReplyParser(GRADED).read(reply).reasoning == "Off by one."


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("At first GRADE: C, but no.\n\n**GRADE:** I", "conflicting"),
        ("At first GRADE: C, but no.\nGRADE: __I__", "conflicting"),
        ("At first GRADE: C, but no.\nFinal grade - I", "conflicting"),
        ("At first GRADE: C, but no.\n## Grade\nI", "conflicting"),
        ("At first GRADE: C, but my final grade is I.", "conflicting"),
        ("**GRADE:** I", "fail"),
        ("**GRADE:** see below\nGRADE: C", "pass"),
        ("GRADE: C\nOn the grade: I think it is fair.", "pass"),
        ("GRADE: C - I checked it.", "pass"),
        ("GRADE: C/I", "off_scale"),
        ("GRADE: C or I", "off_scale"),
    ],
)
def test_a_withdrawn_grade_does_not_stand_for_a_restyled_one(content, expected):
    assert outcome(content, pattern=r"GRADE: *(\w+)") == expected


@pytest.mark.parametrize("pattern", [r"Score: (\d)", r"(\d)\.?$"])
@pytest.mark.parametrize("score", ["3,5", "3-4", "3\u20134", "3 or 4", "4/10", "3/4"])
def test_a_decimal_comma_a_range_or_another_scale_is_no_point(pattern, score):
    assert outcome(f"Score: {score}.", POINTS, pattern=pattern) == "off_scale"


@pytest.mark.parametrize("rest", ["/5", " out of 5", ", 5 claims hold", " - 2 are wrong", "-ish"])
def test_a_point_is_read_beside_other_numbers(rest):
    assert outcome(f"Score: 3{rest}", POINTS, pattern=r"Score: (\d)") == "3"
