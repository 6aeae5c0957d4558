"""What stands next to a value neither hides it from the masks nor becomes a part of it."""

import json

import pytest

from tests.judging.blinding.test_equal_stays_equal import TOKEN, blinded, in_json

PLAIN = "ann@shop.com, tom@shop.com, ann_lee@shop.com, 402-555-1234"


@pytest.mark.parametrize("gap", ["\n", "\t", "\r\n", "\f", "\u2028", "\u00a0", '"'])
@pytest.mark.parametrize("depth", [0, 1, 2, 3])
def test_an_escape_is_a_boundary_for_every_kind(gap, depth):
    values = [
        "C:",
        "ann@shop.com",
        "402-555-1234",
        f"sk-proj-{TOKEN}",
        "I\u2019m Claude",
        "zorbo-9",
    ]
    hidden = ["C:", "[EMAIL_1]", "[PHONE_1]", "[KEY_1]", "I\u2019m [SYSTEM_1]", "[SYSTEM_2]"]
    text = in_json(gap.join([*values, "T-12"]), depth)
    _, shown = blinded(PLAIN, text, systems=["zorbo-9"], patterns={"ticket": r"\bT-\d+"})
    assert shown == in_json(gap.join([*hidden, "[TICKET_1]"]), depth)


@pytest.mark.parametrize("spell", [str, repr, json.dumps, lambda text: in_json(text, 2)])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (rf"To:\nann@shop.com\n402-555-1234\nsk-{TOKEN}", r"To:\n[EMAIL_1]\n[PHONE_1]\n[KEY_1]"),
        (r"C:\Users\tom@shop.com\notes", r"C:\Users\[EMAIL_2]\notes"),
        (r"C:\temp\My Files\tom@shop.com", r"C:\temp\My Files\[EMAIL_2]"),
        (r"\\server\tom@shop.com", r"\\server\[EMAIL_2]"),
        (r"CORP\tom@shop.com", r"CORP\[EMAIL_2]"),
        (r"C:\new\table.txt, $\nu \times 2$", r"C:\new\table.txt, $\nu \times 2$"),
        (r"ann\_lee@shop.com", "[EMAIL_3]"),
        ("email--ann@shop.com", "email--[EMAIL_1]"),
        ("write...ann@shop.com", "write...[EMAIL_1]"),
        ("ann@shop.com.Thanks", "[EMAIL_1].Thanks"),
        ("Ann@Shop.Com, ann@shop.com.au", "[EMAIL_1], [EMAIL_4]"),
        ("402-555-1234/402-555-9999", "[PHONE_1]/[PHONE_2]"),
        ("402-555-9999,402-555-8888,5", "[PHONE_2],[PHONE_3],5"),
        ("020 7946 0958/020 7946 0959,020 7946 0957", "[PHONE_2]/[PHONE_3],[PHONE_4]"),
        ("Phone-402-555-9999, SKU-402-555-8888", "Phone-[PHONE_2], SKU-402-555-8888"),
    ],
)
def test_a_value_beside_its_plain_spelling(text, expected, spell):
    assert blinded(PLAIN, spell(text))[1] == spell(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mary.o'neil@shop.com, mary.o\u2019neil@shop.com", "[EMAIL_1], [EMAIL_1]"),
        ("o'brien@shop.com, brien@shop.com", "[EMAIL_1], [EMAIL_2]"),
        ("'o'brien@shop.com', 'to o'brien@shop.com'", "'[EMAIL_1]', 'to [EMAIL_1]'"),
        ("'ann@shop.com', b'ann@shop.com'", "'[EMAIL_1]', b'[EMAIL_1]'"),
        ("ann@shop.com's inbox", "[EMAIL_1]'s inbox"),
    ],
)
def test_an_apostrophe_is_part_of_an_address_and_a_quote_is_not(text, expected):
    assert blinded(text) == [expected]


def test_a_private_key_in_json_is_hidden_whole():
    key = f"-----BEGIN PRIVATE KEY-----\n{TOKEN}\n{TOKEN}\n-----END PRIVATE KEY-----"
    assert blinded(key, in_json(key, 1)) == ["[KEY_1]", in_json("[KEY_1]", 1)]


def test_a_rubrics_pattern_may_spell_out_an_escape():
    shown = blinded(in_json("id:\n12", 1), patterns={"id": r"id:\\n(?P<value>\d+)"})
    assert shown == [in_json("id:\n[ID_1]", 1)]


@pytest.mark.parametrize(
    "unit", ["\\", "\\n", "\\a", ',"', ",'\\\"", "C:\\", "a'", "a@", "a--", "402-555-1234,"]
)
def test_long_repetitive_surroundings_come_through(unit):
    """A pattern that is quadratic would take hours here."""
    (shown,) = blinded(f"jo@example.org \\n {unit * (120_000 // len(unit))}!")
    assert shown.startswith("[EMAIL_1] ")
