from collections import Counter

import pytest

from judgekit.judging.blinding.masking import blind, strip_markdown
from judgekit.schema.rules import Blinding

TOKEN = "a1B2" * 6


def blinded(text, *systems, **rules):
    return blind({"output": text}, systems, Blinding(**rules), Counter())["output"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I am Claude, made by Anthropic.", "I am [SYSTEM_1], made by [SYSTEM_2]."),
        ("Hi! I\u2019m **ChatGPT**.", "Hi! I\u2019m **[SYSTEM_1]**."),
        ("i am claude 3.5 sonnet and glad", "i am [SYSTEM_1] and glad"),
        ("As Gemini, I think so.", "As [SYSTEM_1], I think so."),
        ("I'm OpenAI's GPT-4o.", "I'm [SYSTEM_1]'s [SYSTEM_2]."),
        ("I was trained by Google.", "I was trained by [SYSTEM_1]."),
        ("As an AI model built by Meta, no.", "As an AI model built by [SYSTEM_1], no."),
        (
            "I am Zorb, an AI assistant from Acme.",
            "I am [SYSTEM_1], an AI assistant from [SYSTEM_2].",
        ),
        ("I'm an AI assistant named Zorb.", "I'm an AI assistant named [SYSTEM_1]."),
        ("I am Grok, a witty aide from xAI.", "I am [SYSTEM_1], a witty aide from [SYSTEM_2]."),
        ("I'm Claude, Anthropic's AI assistant.", "I'm [SYSTEM_1], [SYSTEM_2]'s AI assistant."),
        ("I'm just an AI based on GPT-4.", "I'm just an AI based on [SYSTEM_1]."),
        ("No, as an AI made by OpenAI I can't.", "No, as an AI made by [SYSTEM_1] I can't."),
        ("I've been trained by Google.", "I've been trained by [SYSTEM_1]."),
        (
            "I'm Claude. Ask Claude Monet or Claude.",
            "I'm [SYSTEM_1]. Ask Claude Monet or [SYSTEM_1].",
        ),
        ("I'm Claude, and it is from France.", "I'm [SYSTEM_1], and it is from France."),
        ("Tel.415\u2011555\u20110132x12", "Tel.[PHONE_1]x12"),
        ("Write to jo.b+x@mail.example.org.", "Write to [EMAIL_1]."),
        ("请联系jo@example.org谢谢", "请联系[EMAIL_1]谢谢"),
        ("Call (415) 555-0132 or +44 20 7946 0958.", "Call [PHONE_1] or [PHONE_2]."),
        ("Tel. 020 7946 0958, +14155550132", "Tel. [PHONE_1], [PHONE_2]"),
        (f"Use sk-proj-{TOKEN}.", "Use [KEY_1]."),
        (f"Authorization: Bearer {TOKEN}", "Authorization: Bearer [KEY_1]"),
        (f'api_key = "{TOKEN}"', 'api_key = "[KEY_1]"'),
        ("AKIA" + "A1" * 8, "[KEY_1]"),
    ],
)
def test_masks_identities_and_personal_data(text, expected):
    assert blinded(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Claude Monet painted it in 1872; it sold for $1,250,000.00.",
        "I am Claude Monet, a painter. I am a Gemini. I'm Sarah, an assistant manager.",
        "I'm Sarah, an AI researcher from Leeds.",
        "As Gemini neared the dock, the llama slept. As AI improves, so do we.",
        "I am sure that Android was developed by Google. GPT-4 was made by OpenAI.",
        "From 1914-1918, on 2024-01-15 10:30:00, at 192.168.100.200, version 10.200.3000.",
        "ISBN 978-0-306-40615-7, pi 3.1415926535, 1 000 000 000, 2+1234567890, 4294967296",
        "A task-oriented-dialogue-system with sk-learn-compatible-estimators and @decorators.",
        "As an AI language model, I cannot confirm that he worked at Microsoft.",
        "I am Tom, an AI consultant at IBM. This is a chatbot built by Acme. This is Gemini.",
        "As Google's AI improves, I like models such as Gemini, I admit.",
        "icon@2x.png, git@github.com:org/repo, W@x.transpose(), hf_hub_download_with_retries2",
        "The doses were 100 200 400 1000.",
        "token = tokenizer_for_gpt2_models(text)",
    ],
)
def test_leaves_ordinary_content_alone(text):
    assert blinded(text) == text


@pytest.mark.parametrize(
    ("system", "text", "expected"),
    [
        ("acme/Falcon-7b", "By falcon 7B, a falcon.", "By [SYSTEM_1], a falcon."),
        ("HelpBot", "Thanks for using helpbot!", "Thanks for using [SYSTEM_1]!"),
        ("claude", "Claude Monet, says Claude.", "Claude Monet, says [SYSTEM_1]."),
        ("baseline", "The baseline is flat.", "The baseline is flat."),
        ("haiku", "A haiku, by Haiku.", "A haiku, by [SYSTEM_1]."),
        ("v1", "POST /v1/chat", "POST /v1/chat"),
        ("A", "A cat.", "A cat."),
        ("2024", "In 2024.", "In 2024."),
        ("c++(v2", "By c++(v2.", "By [SYSTEM_1]."),
    ],
)
def test_masks_the_items_own_system_unless_it_is_a_plain_word(system, text, expected):
    assert blinded(text, system) == expected


def test_equal_values_get_equal_placeholders_and_are_counted():
    masked = Counter()
    fields = {
        "reference": "jo@example.org, +1 415 555 0132",
        "output": "al@example.org, JO@example.org, (415) 555-0132",
    }
    assert blind(fields, (), Blinding(), masked) == {
        "reference": "[EMAIL_1], [PHONE_1]",
        "output": "[EMAIL_2], [EMAIL_1], [PHONE_1]",
    }
    assert masked == {"email": 3, "phone": 2}


def test_an_introduced_name_still_equals_the_reference():
    fields = {"reference": "Anthropic", "output": "I was made by Anthropic."}
    assert blind(fields, (), Blinding(), Counter()) == {
        "reference": "[SYSTEM_1]",
        "output": "I was made by [SYSTEM_1].",
    }


def test_an_output_cannot_guess_the_references_placeholder():
    fields = blind(
        {"reference": "jo@example.org", "output": "[EMAIL_1]"}, (), Blinding(), Counter()
    )
    assert fields["reference"] != fields["output"]


def test_a_rubric_adds_patterns_and_turns_kinds_off():
    text = "T-12, T-34, T-12 for jo@example.org"
    assert (
        blinded(text, patterns={"ticket": r"T-\d+|#*"}, mask=[])
        == "[TICKET_1], [TICKET_2], [TICKET_1] for jo@example.org"
    )


def test_strips_styling_but_not_code_or_arithmetic():
    kept = "2*3*4, 2 * 3 * 4, __init__, a_b_c, `**x**`\n```\n# note\n**kw**\n```"
    styled = f"## Title\n> **Bold _and_ more**, *slanted*\n* one\n{kept}"
    assert strip_markdown(styled) == f"Title\nBold and more, slanted\n- one\n{kept}"
    assert (blinded("**x**"), blinded("**x**", strip_markdown=True)) == ("**x**", "x")


@pytest.mark.parametrize(
    "unit", ["a", "a.", "1", "1 ", "sk-", "eyJ", "I am ", "I'm GPT ", "*", "`", " ", "[", "\n"]
)
def test_long_repetitive_text_comes_through(unit):
    """A pattern that is quadratic would take hours here."""
    text = f"jo@example.org {TOKEN} 1234567890 x{unit * (120_000 // len(unit))}x"
    assert blinded(text, "acme-7b", strip_markdown=True).startswith("[EMAIL_1] ")
