from hypothesis import given, settings
from hypothesis import strategies as st

from judgekit.report.text_changes import before_and_now

LONG = " ".join(f"word{number}" for number in range(900))


def pieces(excerpt, *kinds):
    return [piece.text for piece in excerpt.pieces if piece.kind in kinds]


def test_a_change_far_into_a_long_text_is_shown_and_marked():
    before, now = before_and_now("output", f"{LONG} is refunded. {LONG}", f"{LONG} is lost. {LONG}")
    assert (pieces(before, "changed"), pieces(now, "changed")) == (["refunded"], ["lost"])
    shown = "".join(pieces(now, "kept", "changed"))
    assert "word899 is lost. word0" in shown
    assert len(shown) < 400
    assert pieces(now, "left out")[0] == f"[{len(LONG) + 4 - 150:,} unchanged characters]"


def test_two_changes_far_apart_are_both_shown():
    _, now = before_and_now("output", f"yes {LONG} yes", f"no {LONG} never")
    assert pieces(now, "changed") == ["no", "never"]


def test_a_text_that_is_cut_among_its_changes_says_so():
    _, now = before_and_now("output", "short", LONG)
    assert pieces(now, "left out") == ["[more changes follow]"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(*[st.text("ab .\n中", max_size=40)] * 2)
def test_short_texts_are_shown_whole_and_agree_outside_the_marks(old, new):
    before, now = before_and_now("output", old, new)
    assert ["".join(pieces(each, "kept", "changed")) for each in (before, now)] == [old, new]
    assert pieces(before, "kept") == pieces(now, "kept")
