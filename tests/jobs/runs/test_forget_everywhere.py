"""`runs forget --item` reaches the names of slices, and the labels beside a certificate."""

from pathlib import Path

import judgekit
from judgekit.jobs.labels.sample import draw_sample
from judgekit.jobs.runs.forget import forget_items
from judgekit.options import SampleOptions
from tests.support.labelling import read_cells
from tests.support.monitoring import certify, traffic, watch
from tests.support.project import sums


def files_with(text, *folders):
    files = (file for each in folders for file in Path(each).rglob("*") if file.is_file())
    return [file.name for file in files if text.encode() in file.read_bytes()]


def test_a_slice_loses_its_name_with_its_last_item(cli):
    table = sums(40).assign(customer=["ann@shop.com"] * 2 + ["bo@shop.com"] * 38)
    table.assign(judge=table["human"]).to_csv("sums.csv", index=False)
    validated = judgekit.validate("sums.csv", min={"kappa": 0.99}, report=False)
    judgekit.score("sums.csv", uncalibrated=True, by="customer", report=False)
    forget_items({"s0"})
    assert files_with("ann@shop.com", ".judgekit").count("result.json") == 2
    forget_items({"s1"})
    assert files_with("ann@shop.com", ".judgekit") == []
    slices = judgekit.load_run(validated).results[0].slices
    assert {(each.value, each.n) for each in slices if each.column == "customer"} == {
        ("(forgotten 1)", 2),
        ("bo@shop.com", 38),
    }


def test_weekly_labels_lose_the_id_and_still_count():
    certify()
    items = traffic([0.9] * 7, size=30)
    items["id"] += "@shop.com"
    items.assign(input="q " + items["id"], output="a").to_csv("week.csv", index=False)
    watch("week.csv", out="rows.csv")
    drawn = draw_sample(SampleOptions("last", n=12, csv=True))
    sheet = read_cells(drawn.sheet)
    sheet.assign(label="pass").to_csv(drawn.sheet, index=False)
    before, id_ = watch("week.csv"), sheet["id"][0]
    Path(drawn.sheet).unlink()
    assert len(files_with(id_, "judge.labels")) == 2
    assert "judge.labels" in forget_items({id_}).notes[0]
    assert files_with(id_, "judge.labels", ".judgekit/runs") == []
    labels = [sum(each.labels for each in run.periods) for run in (before, watch("week.csv"))]
    assert labels[0] == labels[1] > 0
