"""Masking keeps equal things equal and different things different."""

import json
from collections import Counter

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from judgekit.judging.blinding.masking import blind
from judgekit.schema.rules import Blinding

TOKEN = "a1B2" * 6


def blinded(*texts, systems=(), **rules):
    fields = {str(place): text for place, text in enumerate(texts)}
    return list(blind(fields, systems, Blinding(**rules), Counter()).values())


def digits(count):
    """Few choices, so that two draws are often the same, or differ in one place."""
    return ["2" * count, "2" * (count - 1) + "7", "9" + "0" * (count - 1)]


def phones(pick):
    country = pick(["1", "7", "33", "44", "353"])
    a, b, c = pick(digits(3)), pick(digits(3)), pick(digits(4))
    found = [f"+{country} {a} {b} {c}", f"+{country}{a}{b}{c}", f"+{country} ({a}) {b}-{c}"]
    others = [f"{country}{a}{b}{c}", f"00{country}{a}{b}{c}", f"(+{country}) {a}-{b}-{c}"]
    if country == "1":
        found += [f"{a}-{b}-{c}", f"({a}) {b}-{c}", f"{a}.{b}.{c}", f"1-{a}-{b}-{c}"]
        others += [f"{a}{b}{c}", f"{a} {b} {c}", f"{a}/{b}-{c}"]
    else:
        found += [f"+{country} (0){a} {b} {c}", f"00{country} {a} {b} {c}"]
    return (country, a, b, c), found, others


def emails(pick):
    name = pick(["jo", "j.o", "jo+x", "strasse", "straße", "j_o", "o'jo", "m.o'jo"])
    address = f"{name}@{pick(['example.org', 'example.com', 'a.example.org'])}"
    return address, [address, address.capitalize()], [address.replace("_", "\\_")]


def keys(pick):
    token = TOKEN + pick(["", "c", "C"])
    return token, [f"Bearer {token}", f"api_key={token}"], [token]


def models(pick):
    name = pick(["GPT", "Claude", "Qwen"])
    version = pick(["4", "4.1", "41", "4o"])
    found = [f"{who} {name}-{version}" for who in ("I am", "You are")]
    others = [f"{name}{gap}{version}" for gap in ("", " ", "-")]
    return (name, version), found, [*others, *map(str.lower, others)]


SURROUNDINGS = [
    *[("", ""), ("It is ", "."), ("答案：", "。"), ("'", "'"), ("Sent:\n", "\nBye")],  # noqa: RUF001
    *[("a\t", "\tb"), ("Sent:\\n", "\\r\\n"), ("write...", "...or"), ("this--", " or")],
    *[("C:\\temp\\", " is it"), ("so, ", ". Thanks")],
]
OF_ITS_KIND = {
    emails: [("", ".Thanks"), ("", "--or")],
    phones: [("Phone-", ""), ("home, ", "/work")],
}


def in_json(text, depth):
    for _ in range(depth):
        text = json.dumps({"body": text})
    return text


@seed(21)
@settings(max_examples=400, deadline=None, database=None)
@given(st.randoms(use_true_random=True), st.sampled_from([phones, phones, emails, keys, models]))
def test_two_values_share_a_placeholder_only_if_they_are_the_same(rng, kind):
    """Each value comes once as a pattern finds it, and once in any spelling."""
    written = []
    for value, found, others in [kind(rng.choice) for _ in range(rng.randint(2, 3))]:
        written += [(value, rng.choice(each)) for each in (found, found + others)]
    rng.shuffle(written)
    around = rng.choices(SURROUNDINGS + OF_ITS_KIND.get(kind, []), k=len(written))
    depths = rng.choices(range(3), k=len(written))
    texts = [
        in_json(before + spelling + after, depth)
        for (_, spelling), (before, after), depth in zip(written, around, depths, strict=True)
    ]
    values, placeholders = [value for value, _ in written], []
    for text, (before, after), depth in zip(blinded(*texts), around, depths, strict=True):
        for _ in range(depth):
            text = json.loads(text)["body"]
        assert text.startswith(before) and text.endswith("]" + after) and text.count("[") == 1
        placeholders.append(text[text.index("[") :].removesuffix(after))
    pairs = set(zip(values, placeholders, strict=True))
    assert len(pairs) == len(set(values)) == len(set(placeholders))


@seed(21)
@settings(max_examples=200, deadline=None, database=None)
@given(st.lists(st.integers(0, 9999) | st.integers(200, 999), min_size=3, max_size=5), st.data())
def test_a_row_of_numbers_equals_itself_with_commas_and_no_other_row(numbers, data):
    numbers[2] = data.draw(st.integers(1000, 9999))
    spaced, listed = (gap.join(map(str, numbers)) for gap in (" ", ", "))
    other = " ".join(map(str, [*numbers[:-1], numbers[-1] + 1]))
    spaced, listed, other = blinded(spaced, listed, other)
    assert spaced == listed.replace(",", "") != other


@pytest.mark.parametrize(
    ("reference", "output", "expected"),
    [
        ("+44 20 7946 0958", "+33 20 7946 0958", "[PHONE_2]"),
        ("+44 20 7946 0958", "0033 20 7946 0958", "[PHONE_2]"),
        ("+44 20 7946 0958", "33 20 7946 0958", "33 20 7946 0958"),
        ("+44 20 7946 0958", "(207) 946-0958", "[PHONE_2]"),
        ("+44 20 7946 0958", "020 7946 0958 or 02079460958", "[PHONE_1] or [PHONE_1]"),
        ("+44 20 7946 0958", "+44 20 7946 0958 24 hours a day", "[PHONE_1] 24 hours a day"),
        ("+33 1 23 45 67 89", "01 23 45 67 89", "[PHONE_1]"),
        ("+91 98765 43210", "98765 43210", "[PHONE_1]"),
        ("402-555-1234", "4025551234", "[PHONE_1]"),
        ("402-555-1234", "4025551235", "4025551235"),
        ("402-555-1234", "+1 402 555 1234 24/7", "[PHONE_1] 24/7"),
        ("402-555-1234", "40255512.34, 0.4025551234", "40255512.34, 0.4025551234"),
        ("402 555 1234", "402 555 1234", "[PHONE_1]"),
        ("jo@example.org", "_jo@example.org_...jo@example.org", "_[EMAIL_1]_...[EMAIL_1]"),
        ("claude", "I am Claude.", "I am [SYSTEM_1]."),
        (
            "meta",
            "I was made by Meta, which is meta here.",
            "I was made by [SYSTEM_1], which is meta here.",
        ),
    ],
)
def test_an_output_beside_its_reference(reference, output, expected):
    hidden, shown = blinded(reference, output)
    assert hidden.endswith("_1]") and shown == expected


def test_a_number_without_its_code_is_not_guessed_to_be_one_of_two():
    shown = blinded("+44 20 7946 0958", "+33 20 7946 0958", "020 7946 0958")
    assert shown == ["[PHONE_1]", "[PHONE_2]", "[PHONE_3]"]


def test_a_row_of_numbers_is_no_phone_number_unless_the_item_speaks_of_one():
    for texts in (["250 300 1200", "250, 300, 1200"], ["Sort 1597, 233 and 377.", "233 377 1597"]):
        assert blinded(*texts) == texts
    assert blinded("Call 250 300 1200", "250, 300, 1200") == ["Call [PHONE_1]", "[PHONE_1]"]


def test_the_value_of_a_rubrics_pattern_is_hidden_without_its_context_too():
    shown = blinded(
        "order 123456", "123456, not 1234567", patterns={"order": r"order (?P<value>\d+)"}
    )
    assert shown == ["order [ORDER_1]", "[ORDER_1], not 1234567"]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("You are ChatGPT", "You are [SYSTEM_1]"),
        ("You are Gemini, built by Google.", "You are [SYSTEM_1], built by [SYSTEM_2]."),
        (
            "You are ChatGPT, a large language model trained by OpenAI, based on the GPT-4 design.",
            "You are [SYSTEM_1], a large language model trained by [SYSTEM_2], based on the "
            "[SYSTEM_3] design.",
        ),
        ("The assistant is Claude, by design.", "The assistant is [SYSTEM_1], by design."),
        ("You're Zorb, an AI made by Acme.", "You're [SYSTEM_1], an AI made by [SYSTEM_2]."),
        ("You are an AI assistant that sums up reviews from Amazon.", None),
        ("You are Claude Monet. You are a Gemini. You are right that Google made it.", None),
    ],
)
def test_a_system_prompt_does_not_give_its_model_away(prompt, expected):
    assert blinded(f"system: {prompt}") == [f"system: {expected or prompt}"]


@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_the_model_of_a_logged_request_is_hidden_and_that_of_a_car_is_not(spell):
    request = {"model": "zorbo-9", "messages": [{"role": "user", "content": "Hi"}]}
    shown = blinded(spell({"body": request}), "Zorbo 9 says hello.")
    assert shown == [spell({"body": request | {"model": "[SYSTEM_1]"}}), "[SYSTEM_1] says hello."]
    car = spell({"type": "tool_use", "input": {"make": "Toyota", "model": "Corolla"}})
    assert blinded(car) == [car]
