"""A dev run ends with its errors, and `--against` says what an edit fixed and broke."""

from pathlib import Path

import pandas as pd

import judgekit
from tests.report.examples import prose
from tests.support.project import sums

OTHER = {"pass": "fail", "fail": "pass"}


def write(wrong, table=None):
    table = (sums(60) if table is None else table).assign(split=["dev"] * 40 + ["test"] * 20)
    verdicts = table["human"].where(~table.index.isin(wrong), table["human"].map(OTHER))
    Path("set").mkdir(exist_ok=True)
    table.drop(columns="human").to_csv("set/items.csv", index=False)
    table[["id"]].assign(label=table["human"]).to_csv("set/human.csv", index=False)
    reasons = [f"Because of {n}." for n in table.index]
    judged = pd.DataFrame({"id": table["id"], "label": verdicts, "reasoning": reasons})
    judged.assign(judge="mine").to_csv("set/judges.csv", index=False)


def test_a_dev_run_ends_with_its_errors_and_a_step_that_shows_the_edit(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    write([0, 1, 2, 3])
    first = cli("validate", "set", "--split", "dev", "--no-report").out
    assert "s0: raters fail, judge pass. Because of 0." in first and "more labels" not in first
    write([2, 3, 4])
    step = next(line for line in first.splitlines() if line.startswith("  judgekit "))
    second = cli(*step.split()[1:], "--no-report").out
    assert "fixed 2 and broke 1 of 40 items" in prose(second)
    assert "broke s4: was pass, now fail. Because of 4." in second
    assert "fixed s0: was pass, now fail. Because of 0." in second
    assert max(len(out.splitlines()) for out in (first, second)) <= 24


def test_python_gives_every_changed_item_and_the_stored_result_quotes_none():
    write([0, 1, 2, 3])
    first = judgekit.validate("set", split="dev", report=False)
    judgekit.validate("set", report=False)  # not of these items, so not the `last`
    write([2, 3, 4])
    second = judgekit.validate("set", split="dev", against="last", report=False)
    (edit,) = second.against
    assert edit.run == first.run
    assert [[item.id for item in each] for each in (edit.fixed, edit.broke)] == [
        ["s0", "s1"],
        ["s4"],
    ]
    kappas = [each.results[0].metrics["kappa"].value for each in (first, second)]
    assert abs(edit.difference.estimate.value - (kappas[1] - kappas[0])) < 1e-9
    assert "Because of" not in Path(f".judgekit/runs/{second.run}/result.json").read_text()


def test_an_id_with_another_text_is_not_the_same_item(cli):
    write([0])
    run = judgekit.validate("set", split="dev", report=False).run
    write([], sums(60).assign(output=lambda table: table["output"] + "!"))
    refused = cli("validate", "set", "--split", "dev", "--against", run)
    assert refused.code == 2 and "other texts" in refused.err


def test_a_stored_run_shows_its_reasons_until_they_are_left_out_or_forgotten(cli):
    write([0, 1])
    judgekit.validate("set", split="dev", report=False)
    write([1, 4])
    run = judgekit.validate("set", split="dev", against="last", report=False).run
    assert "fixed s0: was pass, now fail. Because of 0." in cli("runs", "show").out
    assert "Because of" not in Path(cli("runs", "report", "--no-text").out.strip()).read_text()
    cli("runs", "forget", "--item", "s0")
    shown = cli("runs", "show", run).out
    assert "s0" not in shown and "Because of 0." not in shown and "Because of 4." in shown
    judgekit.validate("set", split="dev", report=False, text=False)
    assert "Because of" not in cli("runs", "show").out
