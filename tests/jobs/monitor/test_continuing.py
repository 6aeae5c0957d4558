"""A series is a function of its inputs, however they arrive."""

import errno
import shutil
from codecs import BOM_UTF8
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.jobs.monitor.row_files import read_rows, write_rows
from judgekit.jobs.monitor.rows import COLUMNS, joined
from judgekit.store.files import home
from judgekit.store.own_output import first_row
from tests.support.monitoring import certify, codes, traffic, validate, watch
from tests.support.prebuilt import prebuilt

FIXTURE = Path(__file__).parents[2] / "fixtures" / "format-1-monitor"
RUBRIC = judgekit.Rubric(name="right", criteria=[{"question": "Is it right?"}], show=["output"])
asked, down = [], set()


def judge(output):
    asked.append(output)
    if output in down:
        raise ConnectionError("no answer")
    return {"label": "fail" if "wrong" in output else "pass", "reasoning": "secret reasons"}


def certify_live():
    validate_live()
    asked.clear()
    down.clear()


@prebuilt
def validate_live():
    labels = ["pass", "fail"] * 40
    outputs = [f"{'right' if one == 'pass' else 'wrong'} {at}" for at, one in enumerate(labels)]
    table = pd.DataFrame({"id": range(80), "output": outputs, "human": labels})
    options = {"rubric": RUBRIC, "name": "./judge.json", "baseline_runs": 1, "report": False}
    assert judgekit.validate(table, judge=judge, **options).certificate


def outputs(rates, size=10):
    table = traffic(rates, size, labels=("wrong", "right"))
    return table.assign(output=table.pop("judge") + " secret " + table["id"])


@pytest.mark.parametrize("rows", ["rows.csv", "rows.jsonl", "rows.parquet", "rows.xlsx"])
def test_overlaps_and_late_traces_give_the_series_of_one_file(rows, monkeypatch):
    monkeypatch.setattr("judgekit.jobs.monitor.rows._BLOCK", 17)
    certify()
    table = traffic([0.9, 0.5, 0.7], 40).assign(topic=["=a", "007"] * 60)
    table["id"] = "-" + table["id"]  # which a spreadsheet would take for a formula
    whole = watch(table, sample=25)
    late = table.index % 3 == 0
    watch(rows, table[~late], sample=25, out=rows)
    pieces = watch(table[:70], rows, table[50:], sample=25, out=rows)
    assert pieces.periods == whole.periods == watch(rows, rows, sample=25).periods
    assert [period.n for period in whole.periods] == [25, 25, 25]
    assert watch(table, rows, sample=25).judged == 0


def test_a_fresh_clone_pays_only_for_new_items_and_failed_calls():
    certify_live()
    table = outputs([0.8] * 3)
    down.add(table["output"][0])
    first = watch(table[:20], judge=judge, out="rows.csv", retries=0)
    assert (first.decision, first.exit_code, first.periods[0].raw.n) == ("incomplete", 4, 9)
    shutil.rmtree(home())
    asked.clear()
    down.clear()
    assert watch("rows.csv", table, judge=judge, dry_run=True).judged == 11
    asked.clear()
    second = watch("rows.csv", table, judge=judge, out="rows.csv")
    assert sorted(asked) == sorted(table["output"][[0, *range(20, 30)]])
    assert [period.raw.value for period in second.periods] == [0.8] * 3
    assert "secret" not in Path("rows.csv").read_text() and len(pd.read_csv("rows.csv")) == 30


def test_items_without_ids_are_known_by_time_and_text():
    certify_live()
    table = outputs([0.8] * 3).drop(columns="id")
    watch(table[:20], judge=judge, out="rows.csv")
    assert watch("rows.csv", table[10:].reset_index(drop=True), judge=judge).n == 30


def test_another_judges_rows_are_kept_apart_and_a_renewal_continues():
    certify()
    watch(traffic([0.9] * 2), out="rows.csv")
    validate()
    assert watch("rows.csv").n == 200
    validate(name="other.json", judge="recorded/other")
    new = traffic([0.5], first=2)
    other = watch("rows.csv", new, certificate="other.json", out="rows.csv")
    assert other.n == 100 and "other_judge" in codes(other)
    assert watch("rows.csv").n == 200


def test_ids_that_each_day_uses_anew_are_refused_with_a_fix_that_works():
    certify()
    days = [traffic([0.9], first=at).assign(id=range(100)) for at in (0, 1)]
    watch(days[0], out="rows.csv")
    for tables in (days, ["rows.csv", days[1]]):
        with pytest.raises(judgekit.InputError, match=r"id=id\+timestamp"):
            watch(*tables)
    assert watch(*days, columns={"id": "id+timestamp"}).n == 200


def test_out_loses_nothing():
    certify()
    traffic([0.9]).to_csv("one.csv", index=False)
    for _ in range(2):
        watch("one.csv", out="rows.csv")
    for out, why in (("rows.csv", "also name rows.csv"), ("one.csv", "did not write")):
        with pytest.raises(judgekit.InputError, match=why):
            watch(traffic([0.9], first=1), out=out)
    with pytest.raises(judgekit.InputError, match="overwrite an input"):
        watch("one.csv", out="one.csv", force=True)


def test_an_empty_export_and_undated_items_are_named():
    certify()
    Path("none.csv").write_text("id,timestamp,judge\n")
    table = traffic([0.9])
    table.loc[3, "timestamp"] = None
    result = watch("none.csv", table)
    assert result.n == 99 and {"empty_traffic", "no_timestamp"} <= codes(result)
    with pytest.raises(judgekit.InputError, match="--column timestamp="):
        watch(table.drop(columns="timestamp"))
    with pytest.raises(judgekit.InputError, match="1 of 5 items have no timestamp"):
        watch(table[:5])


def test_verdicts_may_come_apart_and_late():
    certify()
    table = traffic([0.9, 0.5])
    items, verdicts = table.drop(columns="judge"), table[["id", "judge"]]
    early = watch(items[:120], items[80:], verdicts=verdicts[:150], out="rows.csv")
    assert early.periods[1].raw.n == 50
    assert watch("rows.csv", items, verdicts=verdicts).periods == watch(table).periods


def test_a_certificate_that_does_not_hold_is_refused():
    certify_live()
    result = watch(outputs([0.8]), judge=lambda output: "pass", out="rows.csv")
    assert (result.decision, result.exit_code) == ("refused", 1)
    assert not Path("rows.csv").exists() and judgekit.load_run().decision == "refused"


@pytest.mark.parametrize(("old", "new"), [("ok,pass", "ok,fine"), ("ok,pass", "error,pass")])
def test_a_damaged_row_is_refused(old, new):
    certify()
    watch(traffic([0.9]), out="rows.csv")
    Path("rows.csv").write_text(Path("rows.csv").read_text().replace(old, new, 1))
    with pytest.raises(judgekit.InputError, match="Restore the file"):
        watch("rows.csv")


@pytest.mark.parametrize("separator", [";", "\t", ", "])
def test_rows_that_a_spreadsheet_saved_still_continue(separator):
    certify()
    watch(traffic([0.9]), out="rows.csv")
    Path("rows.csv").write_text(Path("rows.csv").read_text().replace(",", separator))
    result = watch("rows.csv", traffic([0.8], first=1), out="rows.csv")
    assert [period.raw.value for period in result.periods] == [0.9, 0.8]
    assert len(pd.read_csv("rows.csv")["id"]) == 200


def test_stored_rows_still_continue():
    certify()
    table = traffic([0.9, 0.5], 4).assign(input="Why?", output="Because.")
    result = watch(FIXTURE / "rows.csv", table)
    assert (result.judged, [period.raw.value for period in result.periods]) == (0, [1.0, 0.5])
    table.loc[0, "output"] = "No reason."
    assert watch(FIXTURE / "rows.csv", table).judged == 1


def test_rows_keep_any_text_and_a_quote_left_open_loses_none():
    certify()
    topics = ["a, b", 'the "c"', "Zürich", "=1+1", "two\nlines"]
    table = traffic([0.9], 40)
    for some in (topics[:4], topics):
        watch(table.assign(topic=some * (40 // len(some))), out="rows.csv", force=True)
        written = Path("rows.csv").read_bytes()
        watch("rows.csv", out="rows.csv")
        assert Path("rows.csv").read_bytes() == written and written.startswith(BOM_UTF8)
        assert {*pd.read_csv("rows.csv")["slice:topic"]} == {*some, "'=1+1"} - {"=1+1"}
    watch(table.assign(topic=["a", "b"] * 20), out="rows.csv", force=True)
    Path("rows.csv").write_text(Path("rows.csv").read_text().replace(",b\n", ',"b\n', 1))
    with pytest.raises(judgekit.InputError, match="row 3: a cell opens with a quote"):
        watch("rows.csv")


@pytest.mark.parametrize("change", ["a new day", "a late trace", "a late verdict", "a new slice"])
def test_rows_written_back_are_those_of_one_run(change, monkeypatch):
    monkeypatch.setattr("judgekit.jobs.monitor.row_files._BLOCK_BYTES", 1000)
    monkeypatch.setattr("judgekit.jobs.monitor.row_files._BLOCK_ROWS", 5)
    certify()
    table = traffic([0.9] * 2, 90)
    first = table[:90].drop(index=[3] if change == "a late trace" else [])
    if change == "a late verdict":
        first.loc[3, "judge"] = "error"
    if change == "a new slice":
        table["topic"] = ["(none)"] * 90 + ["a", "b"] * 45
    watch(first, out="rows.csv")
    file = Path("rows.csv").stat().st_ino
    watch("rows.csv", table, out="rows.csv")
    watch(table, out="whole.csv")
    assert (Path("rows.csv").stat().st_ino == file) == (change == "a new day")
    written, whole = pd.read_csv("rows.csv"), pd.read_csv("whole.csv")
    assert written.equals(whole.replace("(none)", np.nan))


def test_a_full_disk_leaves_the_rows_as_they_were(monkeypatch):
    certify()
    watch(traffic([0.9], 10), out="rows.csv")
    before, (rows, _) = Path("rows.csv").read_bytes(), read_rows("rows.csv", COLUMNS)
    monkeypatch.setattr("os.fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space")))
    with pytest.raises(judgekit.JudgekitError, match="disk is full"):
        write_rows(joined([rows, rows]), Path("rows.csv"), rows)
    assert Path("rows.csv").read_bytes() == before


def test_a_file_with_rows_is_never_taken_for_empty():
    Path("twice.csv").write_text("id,name,name\n1,a,b\n")
    assert first_row(Path("twice.csv")) is None


def test_a_blank_output_is_unanswered_until_it_comes_and_a_changed_one_is_judged_again():
    certify_live()
    table = outputs([0.8])
    pending = table.assign(output=table["output"].mask(table.index > 4))

    def raw(*tables):
        found = watch("rows.csv", *tables, judge=judge, out="rows.csv").periods[0].raw
        return found.value, found.n

    assert raw(pending) == (1.0, 5)
    assert raw(pending, table) == raw(pending) == (0.8, 10)
    asked.clear()
    assert raw(table.assign(output=table["output"] + "\n")) == (0.8, 10) and not asked
    assert raw(outputs([0.5])) == (0.5, 10) and len(asked) == 3
