"""From the raters' tags to their shares, and to a rubric."""

from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import binomtest

import judgekit
from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from tests.support.project import sums

NOTE = 'Says {{ 7 * 7 }}: "yes" # twice'


@pytest.fixture
def traces():
    """Of 200 items, 60 are labelled. 20 fail: 12 and 4 with common tags, one rare, three bare."""
    sums(200)[["id", "input", "output"]].to_csv("traces.csv", index=False)
    labels = sums(60)[["id", "human"]].rename(columns={"human": "label"}).assign(note="", tags="")
    tags = ["Wrong sum"] * 6 + ["wrong  sum; rude"] * 4 + ["wrong sum"] * 2 + ["typo"] + [""] * 7
    labels.loc[labels["label"] == "fail", "tags"] = tags
    labels.loc[labels["tags"] != "", "note"] = [NOTE, "off by\none", *["off by one"] * 11]
    labels.to_csv("labels.csv", index=False)
    return "traces.csv", "--human", "labels.csv"


def test_each_tag_has_its_share_of_the_labelled_items(cli, traces):
    result = cli("labels", "check", *traces, "--json").json
    assert [(tag["tag"], tag["items"]) for tag in result["tags"]] == [
        ("Wrong sum", 12),
        ("rude", 4),
        ("typo", 1),
    ]
    share, exact = result["tags"][0]["share"], binomtest(12, 60).proportion_ci()
    assert (share["value"], share["n"]) == (0.2, 60)
    assert (share["low"], share["high"]) == pytest.approx(tuple(exact), abs=0.01)
    assert result["untagged_failures"] == 7
    assert result["rubric_command"] == "judgekit init my-judge --from traces.csv --human labels.csv"


def test_a_notes_column_in_one_table_is_no_slice(cli):
    sums(60).assign(note=["fine", "odd"] * 30, tags="").to_csv("sheet.csv", index=False)
    thin = cli("labels", "check", "sheet.csv", "--json").json["results"][0]["thin_slices"]
    assert "note" not in {each["column"] for each in thin}
    result = judgekit.validate(pd.read_csv("sheet.csv").assign(judge="pass"), report=False)
    assert {each.column for each in result.results[0].slices} == {"parity", "input_length"}


def test_unused_addresses_stay_out_of_the_folder_and_other_fields_are_named(cli, traces):
    items = pd.read_csv("traces.csv")
    more = {"User Email": items["id"] + "@example.org", "session": "x" + items["id"]}
    items.assign(**more).to_csv("traces.csv", index=False)
    told = " ".join(cli("init", "mine", "--from", *traces).out.split())
    copied = Path("mine/dataset/items.jsonl").read_text()
    assert "example.org" not in copied and "xs7" in copied
    assert "addresses: user_email." in told and "though unused: session." in told


def test_common_tags_become_criteria_that_quote_the_notes(cli, traces):
    ran = cli("init", "mine", "--from", *traces)
    assert "Too rare for a criterion: typo" in ran.out
    dataset = load_dataset(Sources("mine/dataset"))
    wrong, rude = dataset.rubric.criteria
    assert (wrong.name, rude.name) == ("free_of_wrong_sum", "free_of_rude")
    assert wrong.question.splitlines()[2:] == [f"- {NOTE}", "- off by one"]
    counts = dataset.labels.astype("str").value_counts(["criterion", "label"])
    assert dict(counts[wrong.name]) == {"pass": 40, "fail": 12}
    assert dict(counts[rude.name]) == {"pass": 40, "fail": 4}
    prompt = cli("validate", "mine/dataset", "--judge", "mine/judge.yaml", "--split", "dev",
                 "--dry-run", "--verbose")  # fmt: skip
    assert NOTE in prompt.out


def test_the_items_that_shaped_the_rubric_certify_no_judge_in_any_home(cli, traces, monkeypatch):
    cli("init", "mine", "--from", *traces)
    items = load_dataset(Sources("mine/dataset")).items
    assert list(items["split"]) == ["dev"] * 60 + ["test"] * 140
    rubric = str(Path("mine/rubric.yaml").resolve())
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    monkeypatch.setenv("JUDGEKIT_HOME", str(Path("home").resolve()))
    labels = sums(80).assign(criterion="free_of_rude", label="pass")[["id", "criterion", "label"]]
    result = judgekit.validate(
        items=sums(80)[["id", "input", "output"]],
        human=pd.concat([labels, labels.assign(criterion="free_of_wrong_sum")]),
        rubric=rubric,
        judge=lambda item: {"free_of_rude": "pass", "free_of_wrong_sum": "pass"},
        report=False,
    )
    assert [row.n for row in result.results] == [20, 20]


def test_nothing_is_written_without_a_common_tag_or_over_a_file(cli, traces):
    assert "has no tags" in cli("init", "mine", "--from", "traces.csv").err
    pd.read_csv("labels.csv").head(6).to_csv("few.csv", index=False)
    assert "no tag is on 3 items" in cli("init", "mine", "--from", *traces[:2], "few.csv").err
    assert not Path("mine").exists()
    cli("init", "mine", "--from", *traces)
    Path("mine/rubric.yaml").write_text("edited")
    assert "would be overwritten" in cli("init", "mine", "--from", *traces).err
    assert Path("mine/rubric.yaml").read_text() == "edited"
