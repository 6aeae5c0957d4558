"""Item text reaches a rubric, and so a certificate, only where the user asks for that."""

from pathlib import Path

import pytest

import judgekit
from judgekit.jobs.improve.quoting import quotes
from tests.jobs.improve.test_prompts import HELPFUL, SMALL, dataset, improve, models
from tests.support.direct import DirectEndpoint
from tests.support.pasting import paste, said


def test_worked_examples_are_offered_and_tried_only_when_asked_for(cli):
    dataset()
    with DirectEndpoint(models([], helped_by="Example:")) as endpoint:
        judge = {"judge": "openai/judge", "api_base": endpoint.url}
        usual = {"out": "better", "baseline_runs": 1, "report": False, **judge, **SMALL}
        plain = judgekit.improve("sums", **usual)
        assert not any("Example:" in seen.text for seen in endpoint.requests)
        asked = judgekit.load_run(paste(cli, plain)["run"])
        again = judgekit.improve("sums", **usual, examples=True)
    assert (plain.decision, plain.rubric_file) == ("fail", None)
    assert asked.decision == "pass" and "whole of it" in Path(asked.certificate).read_text()
    assert any("in its certificate" in note for note in asked.notes)
    assert "the prompt gains 4 worked examples" in said(asked)
    assert again.rubric_file == asked.rubric_file


def test_a_rewriter_that_copies_a_chinese_output_is_turned_down():
    items, text = dataset() / "items.csv", "王小明的订单已经寄往北京市朝阳区"
    items.write_text(items.read_text().replace("That is the whole of it", text), encoding="utf-8")
    with DirectEndpoint(models([HELPFUL, f"例如{text}应当通过"])) as endpoint:
        result = improve(endpoint)
    assert result.rubric_file is None and "quoted" in result.trials[0].reason


@pytest.mark.parametrize(
    ("guideline", "text", "is_quoted"),
    [
        ('Doubt "THAT is the whole of it".', "Two. That is the whole of it, Ann.", True),
        ("像订单已经寄往北京市这样的回答不通过", "王小明的订单已经寄往北京市朝阳区。", True),
        ("“王小明欠款”不通过", "王小明欠款。", True),
        (
            "「たなかさんのにもつはあしたとどきます」は不可",
            "たなかさんのにもつはあしたとどきますよ",
            True,
        ),
        ("อย่าผ่านพัสดุของคุณสมชายจะถึงพรุ่งนี้", "พัสดุของคุณสมชายจะถึงพรุ่งนี้ครับ", True),
        ("Fail 'Call Mrs Quillfeather'.", "Call Mrs Quillfeather", True),
        ("Fail 4f9a8c7d6e5b4a3f2e1d0c9b8a.", "Your code is 4f9a8c7d6e5b4a3f2e1d0c9b8a today", True),
        ("A bare yes is no answer.", "Yes", False),
        ("The answer must address the question.", "The answer must be four, I think.", False),
        ("如果回答没有提到订单状态就不通过", "您的订单状态是已经发货请耐心等待", False),
        ("根拠のない回答は正しくありません", "その商品は在庫がありません", False),
        ("उत्तर में जानकारी होनी चाहिए", "यह जानकारी होनी थी पर नहीं मिली", False),
        ("Ask: is the sum right or wrong?", "So is the sum right or wrong here", False),
    ],
)
def test_quoting_is_found_in_any_script_and_common_phrases_pass(guideline, text, is_quoted):
    assert quotes([guideline], [text], known="Is the sum right or wrong?") == is_quoted
