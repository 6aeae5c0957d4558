"""Raters share the work, and see nothing of one another's."""

from collections import Counter

import pytest

from judgekit.data.dataset import load_dataset
from judgekit.jobs.labels.serve import open_labelling
from judgekit.labeling.app import create_app
from judgekit.options import ServeOptions
from judgekit.schema.dataset import Sources
from tests.support.labelling import OWN, Visitor, write_dataset


def answers(count):
    ids = [f"q{number}" for number in range(count)]
    return write_dataset("answers", {"id": ids, "input": ids, "output": "42"})


@pytest.mark.parametrize(
    ("raters_per_item", "expected"), [(None, {1: 16, 2: 4}), (1, {1: 20}), (3, {3: 20})]
)
def test_three_raters_cover_every_item_between_them(raters_per_item, expected):
    ada = Visitor(answers(20), raters_per_item=raters_per_item)
    team = [ada, ada.joined_by("Bo"), ada.joined_by("Cy")]
    for rater in team * 20:
        if rater.do("card")["at"] is not None:
            rater.label("pass")
    assert [rater.do("card")["state"] for rater in team] == ["finished"] * 3
    assert Counter(load_dataset(Sources("answers")).labels["id"].value_counts()) == expected


def test_a_lone_rater_finishes_and_a_later_one_gets_the_fifth():
    ada = Visitor(answers(10))
    for _ in range(10):
        ada.label("pass")
    assert (ada.card["state"], ada.card["done"], ada.card["total"]) == ("finished", 10, 10)
    assert Visitor("answers", "Bo").card["total"] == 2


@pytest.mark.parametrize("how", ["closes the page", "falls silent", "stares at it", "skips it"])
def test_an_abandoned_item_goes_to_another_rater(how):
    ada, clock = Visitor(answers(2), raters_per_item=1), [0]
    ada.session.team.clock = lambda: clock[0]
    ada.do("skip"), ada.do("skip")  # to be dealt the first item on this clock
    held, bo = ada.input, ada.joined_by("Bo")
    assert bo.label("pass")["state"] == "waiting"
    if how == "closes the page":
        ada.ask("leave")
    elif how == "skips it":
        ada.session.team.skip("ada", ada.card["at"])
    else:
        clock[0] = 100 if how == "falls silent" else 400
    if how == "stares at it":
        ada.ask("status", at=ada.card["at"])
    bo.do("card")
    assert bo.input == held
    assert ada.label("fail")["done"] == 1  # she did see it


def test_only_the_lead_sees_others_labels():
    ada = Visitor(answers(1))
    ada.label("fail", note="a secret", tags=["rude"])
    bo = ada.joined_by("Bo")
    assert "secret" not in str(bo.card) and bo.card["questions"][0]["label"] is None
    assert bo.label("pass")["tags"] == [{"name": "rude", "count": 0, "can_rename": False}]
    for action in ("card", "label", "undo", "status"):
        assert bo.ask(action, view="adjudicate").status_code == 403
    assert [each.ask("rubric").json["lead"] for each in (ada, bo)] == [True, False]
    assert "a secret" in ada.ask("card", view="adjudicate").text


def test_the_name_on_the_command_line_is_for_one_browser():
    session, _ = open_labelling(ServeOptions(answers(2)))
    client = create_app(session, "lead", "Ada", "team").test_client()

    def ask(token, action, browser, **fields):
        request = {"browser": browser, "rater": "ada"} | fields
        return client.post(f"/{token}/{action}", json=request, headers=OWN).json

    visits = [("team", "one"), ("lead", "two"), ("lead", "three"), ("lead", "two")]
    assert [ask(t, "rubric", b)["rater"] for t, b in visits] == [None, "Ada", None, "Ada"]
    assert "another browser" in ask("team", "card", "one")["confirm"]
    assert ask("team", "card", "one", confirmed=True)["at"] == 0


def test_a_label_is_saved_only_on_the_item_that_was_seen():
    ada = Visitor(answers(3))
    first = ada.card
    second = ada.label("pass")
    label = {"criterion": first["active"], "label": "fail"}
    assert ada.ask("label", at=second["at"], key=first["key"], **label).status_code == 400
    again = ada.ask("label", at=first["at"], key=first["key"], **label).json
    assert (again["at"], again["done"]) == (first["at"], 1)
    assert list(load_dataset(Sources("answers")).labels["label"]) == ["fail"]
