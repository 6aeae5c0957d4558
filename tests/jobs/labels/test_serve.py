import json
from pathlib import Path

import pytest

from judgekit.data.dataset import load_dataset
from judgekit.jobs.labelled_items import sampling_of
from judgekit.labeling.keys import describe_rubric
from judgekit.schema.dataset import Sources
from judgekit.schema.rubric import Rubric
from tests.support.labelling import OWN, Visitor, labels_in, pairs, read_cells, sums, write_dataset


def labels(folder):
    return labels_in(load_dataset(Sources(folder)))


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/guess/label", OWN),
        ("/t\u00f6ken/label", OWN),
        ("/token/label", {}),
        ("/token/label", {"Origin": "null"}),
        ("/token/label", {"Origin": "http://localhost:81"}),
        ("/token/label", {"Origin": "http://other.example", "Host": "other.example"}),
    ],
)
def test_only_the_pages_own_requests_are_taken(path, headers):
    pairs()
    visitor = Visitor("pairs")
    label = visitor.who | {"at": 0, "criterion": "better", "label": "a"}
    assert visitor.client.post(path, json=label, headers=headers).status_code == 403
    assert visitor.client.get("/").status_code == 403
    assert labels("pairs") == {}


@pytest.mark.parametrize(
    "wrong",
    [
        {"label": "pass"},
        {"at": 99},
        {"at": -1},
        {"key": ""},
        {"tags": ["a; b"]},
        {"criterion": "x"},
        {"rater": "../x"},
        {"note": []},
        {"rater": "Adjudicated"},
        {"view": "adjudicate"},
    ],
)
def test_a_bad_label_is_refused_and_writes_nothing(wrong):
    pairs()
    visitor = Visitor("pairs")
    right = {"at": 0, "key": visitor.card["key"], "criterion": "better", "label": "a"}
    reply = visitor.ask("label", **right | wrong)
    assert reply.status_code == 400 and reply.json["error"]
    assert not list(Path().rglob("human*"))


def test_the_page_is_told_nothing_that_the_judge_is_not():
    ids = list(pairs("unused"))
    pairs(judges={"id": ids, "judge": "oracle", "label": "tie"}, human={"id": ids, "label": "tie"})
    visitor = Visitor("pairs")
    told = "".join(visitor.ask("card", at=at).text for at in range(12))
    for secret in ("zephyr", "borealis", "jo@example.com", "NOT FOR RATERS", "oracle", "tie"):
        assert secret not in told
    assert told.count("GOOD") == 2 * 12  # raw, and rendered


def test_undo_restores_what_was_there_and_leaves_a_readable_file():
    pairs()
    visitor = Visitor("pairs")
    visitor.label("tie", note="close")
    visitor.label("insufficient")
    visitor.do("card", at=0)
    visitor.label("ambiguous")
    assert sorted(labels("pairs").values()) == ["ambiguous", "insufficient"]
    card = visitor.ask("undo").json
    assert (card["at"], card["questions"][0]["label"], card["note"]) == (0, "tie", "close")
    assert sorted(labels("pairs").values()) == ["insufficient", "tie"]
    assert [visitor.ask("undo").json["done"] for _ in range(3)] == [1, 0, 0]
    assert labels("pairs") == {}


def test_a_torn_last_line_is_set_apart_and_the_rest_is_kept():
    pairs()
    Visitor("pairs").label("tie")
    with Path("pairs/human-ada.jsonl").open("a") as file:
        file.write('{"id": "zephyr-9/3", "rat')
    visitor = Visitor("pairs")
    assert "torn" in visitor.notes[0] and visitor.card["done"] == 1
    visitor.label("tie")
    assert list(labels("pairs").values()) == ["tie", "tie"]


def test_a_file_of_the_users_own_is_never_rewritten():
    pairs()
    own = Path("pairs/human-ada.jsonl")
    own.write_text(content := '{"id": "zephyr-9/3", "label": "a"}')
    assert "choose another rater name" in Visitor("pairs").card["error"]
    assert own.read_text() == content


def test_raters_share_a_folder_and_an_adjudicator_settles_their_dispute():
    truth = pairs(count=4)
    ada, bo = Visitor("pairs"), Visitor("pairs", "Bo")
    for number in range(4):
        ada.label(ada.good_side, note="clear")
        bo.label("tie" if number == 2 else bo.good_side)
    assert ada.card["at"] is None

    cy = Visitor("pairs", "Cy", "adjudicate")
    votes = {v["rater"]: (v["label"], v["note"][:5]) for v in cy.card["questions"][0]["votes"]}
    assert cy.card["total"] == 1 and votes == {"Ada": (cy.good_side, "clear"), "Bo": ("tie", "")}
    ada.card = ada.ask("card", at=cy.card["at"]).json
    note = cy.card["questions"][0]["votes"][0]["note"]
    assert ("other way round" in note) == (ada.good_side != cy.good_side)
    cy.label(cy.good_side)
    final = json.loads(Path("pairs/human-adjudicated.jsonl").read_text())
    assert (final["rater"], final["by"], final["label"]) == (
        "adjudicated",
        "Cy",
        truth[final["id"]],
    )


def test_a_name_in_another_case_is_the_same_rater():
    pairs()
    Visitor("pairs", "Ann").label("tie")
    again = Visitor("pairs", "ann")
    assert (again.card["rater"], again.card["done"]) == ("Ann", 1)
    again.label("tie")
    assert list(load_dataset(Sources("pairs")).labels["rater"]) == ["Ann", "Ann"]


def test_a_second_rater_gets_what_the_first_has_labelled(cli):
    sums(labelled=20)
    assert "labels serve sums --overlap" in " ".join(cli("labels", "check", "sums").out.split())
    first = labels("sums")
    second = Visitor("sums", overlap=True)
    assert second.card["total"] == 20
    second.label("pass")
    assert set(labels("sums")) == set(first)


def test_a_long_queue_is_cut_but_keeps_its_disputes(monkeypatch):
    monkeypatch.setattr("judgekit.jobs.labels.serve._MOST_SERVED", 3)
    pairs(human={"id": "zephyr-9/5", "rater": ["Al", "Bo"], "label": ["a", "b"]})
    assert [Visitor("pairs", view=view).card["total"] for view in ("label", "adjudicate")] == [3, 1]


def test_an_item_stays_until_every_criterion_is_answered():
    rubric = "name: two\ncriteria: [{name: right}, {name: kind}]"
    write_dataset("two", {"id": ["a", "b"], "input": "q", "output": "x"}, rubric)
    visitor = Visitor("two")
    visitor.label("pass")
    assert (visitor.card["at"], visitor.card["active"], visitor.card["done"]) == (0, "kind", 0)
    visitor.label("fail")
    assert (visitor.card["at"], visitor.card["active"], visitor.card["done"]) == (1, "right", 1)


def test_a_sample_labelled_on_the_page_is_weighted_wherever_its_labels_go(cli):
    truth = sums()
    result = cli("labels", "sample", "sums", "--n", 9, "--out", "sheets/s.csv", "--json").json
    visitor = Visitor("sums", sample=result["sample"], out=Path("done"))
    while visitor.card["at"] is not None:
        visitor.label(truth[visitor.card["texts"][0]["text"][4:7]])
    Path("sums").rename("renamed")
    dataset = load_dataset(Sources("renamed", human=["done/human-ada.jsonl"]))
    assert set(labels_in(dataset)) == set(read_cells(result["sheet"])["id"])
    failed = sum(int(id_) % 5 == 0 for id_ in labels_in(dataset))  # by the judge, 100 of 500
    assert sampling_of(dataset).weights[[0, 1]] == pytest.approx([100 / failed, 400 / (9 - failed)])


@pytest.mark.parametrize(
    "scale", ["binary", ["idle", "up", "new"], dict.fromkeys(range(11), ""), ["low", "lost"]]
)
def test_every_label_has_a_key_of_its_own(scale):
    choices = describe_rubric(Rubric(name="r", criteria=[{"scale": scale}]))["criteria"][0][
        "choices"
    ]
    keys = {choice["key"] for choice in choices} - {"", "j", "k", "n", "u", "v"}
    assert len(keys) == len(choices)
    assert all(c["key"] == c["label"] for c in choices if len(c["label"]) == 1)


def test_page_labels_say_nothing_of_rewritten_outputs(cli):
    pairs()
    Visitor("pairs").label("tie")
    items = Path("pairs/items.jsonl")
    items.write_text(items.read_text().replace("GOOD", "NEW"))
    refused = cli("labels", "check", "pairs")
    assert (refused.code, "are of other texts" in refused.err) == (2, True)
