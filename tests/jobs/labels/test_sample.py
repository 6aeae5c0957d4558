import json
import shlex
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import judgekit
from judgekit.data.dataset import load_dataset
from judgekit.jobs.labelled_items import sampling_of
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from tests.support.labelling import PAIRS, fill, labels_in, pairs, read_cells, sums, write_dataset


@pytest.fixture
def sample(cli):
    def run(*arguments):
        outcome = cli("labels", "sample", *arguments, "--json")
        assert outcome.code == 0, outcome.err
        return outcome.json

    return run


def stood_for(folder="sums"):
    """How many items the labels stand for, by the judge's verdict."""
    dataset = load_dataset(Sources(folder))
    weights = pd.Series(sampling_of(dataset).weights, dataset.items["id"])[list(labels_in(dataset))]
    return weights.groupby(lambda id_: "pass" if int(id_) % 5 else "fail").sum().to_dict()


def top_ups(folder="sums"):
    return sampling_of(load_dataset(Sources(folder))).top_ups


def test_a_sheet_is_stratified_by_verdict_and_read_back_with_its_weights(sample):
    truth = sums()
    result = sample("sums", "--n", 60)
    drawn = {s["verdict"]: s["drawn"] for s in result["strata"]}
    assert drawn["pass"] + drawn["fail"] == 60 and drawn["fail"] > 12  # more than its fifth
    assert result["sheet"] == f"sums/human-{result['sample']}.xlsx"
    assert json.loads(Path(result["design"]).read_text())["format"] == 1
    assert load_dataset(Sources("sums")).labels.empty

    fill(result["sheet"], lambda row: truth[row["id"]].upper())
    labels = labels_in(load_dataset(Sources("sums")))
    assert len(labels) == 60 and labels.items() <= truth.items()
    assert stood_for() == pytest.approx({"pass": 400, "fail": 100})
    assert top_ups() == 0


def test_random_labels_two_rounds_and_a_half_filled_sheet_weigh_rightly(sample):
    truth = sums(labelled=40)
    for rows in (None, 25):
        sheet = sample("sums", "--n", 50, "--csv")["sheet"]
        fill(sheet, lambda row: truth[row["id"]], rows)
    assert len(load_dataset(Sources("sums")).labels) == 115
    assert stood_for() == pytest.approx({"pass": 400, "fail": 100})
    assert top_ups() == 2


def test_labels_for_dev_are_no_look_at_test(cli, sample):
    truth = sums()
    cli("labels", "split", "sums")
    for side in ("dev", "test"):
        fill(sample("sums", "--n", 9, "--split", side, "--csv")["sheet"], lambda r: truth[r["id"]])
    assert top_ups() == 0
    assert stood_for() == pytest.approx({"pass": 400, "fail": 100})


def test_the_design_travels_with_the_folder_and_its_loss_is_an_error(sample, monkeypatch):
    truth = sums(labelled=20)
    result = sample("sums", "--n", 30, "--csv")
    fill(result["sheet"], lambda row: truth[row["id"]])
    shutil.copytree("sums", "elsewhere")
    Path(result["design"]).unlink()
    assert top_ups("sums") == 1  # from the copy at home
    monkeypatch.setenv("JUDGEKIT_HOME", "another-machine")
    assert top_ups("elsewhere") == 1
    with pytest.raises(InputError, match=f"sample-{result['sample']}.json.*cannot be weighted"):
        top_ups("sums")


def test_labels_copied_out_of_a_sheet_keep_their_weights(sample):
    truth = sums()
    sheet = Path(sample("sums", "--n", 30, "--csv")["sheet"])
    ids = read_cells(sheet)["id"]
    sheet.unlink()
    pd.DataFrame({"id": ids, "label": ids.map(truth)}).to_csv("sums/human.csv", index=False)
    assert stood_for() == pytest.approx({"pass": 400, "fail": 100})


def test_a_discarded_sheet_costs_no_look_and_an_open_one_is_not_drawn_again(sample):
    truth = sums()
    Path(sample("sums", "--n", 20, "--csv")["sheet"]).unlink()
    first, second = (sample("sums", "--n", 40, "--csv") for _ in range(2))
    assert set(read_cells(first["sheet"])["id"]).isdisjoint(read_cells(second["sheet"])["id"])
    assert "40 items to label" in second["warnings"][0]
    for looks, result in enumerate((first, second)):
        fill(result["sheet"], lambda row: truth[row["id"]])
        assert top_ups() == looks


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
def test_pairs_are_blind_and_unswapped_even_when_sorted_and_renamed(sample, suffix):
    truth = pairs()
    sample("pairs", "--n", 12, "--out", f"sheet{suffix}")
    table = read_cells(f"sheet{suffix}")
    for secret in ("zephyr", "borealis", "jo@example.com", "NOT FOR RATERS"):
        assert secret not in table.to_csv()
    assert table["Output A"].str.contains("left").sum() == 6
    assert table["Input"].tolist() != [f"Question {number}" for number in range(12)]

    table["label"] = ["A" if "GOOD" in text else "Model B" for text in table["Output A"]]
    table.loc[0, "rater"] = "Ada"
    table.sort_values("Output B").iloc[:, ::-1].to_excel("pairs/human-final.xlsx", index=False)
    dataset = load_dataset(Sources("pairs"))
    assert labels_in(dataset) == truth
    assert set(dataset.labels["rater"]) == {"Ada"}


@pytest.mark.parametrize(
    ("column", "spoil", "message"),
    [
        ("judgekit_key", lambda key: key[:-9] + key[-8:], "row 4.*changed"),
        ("judgekit_key", lambda key: "", "row 4.*empty"),
        ("label", lambda label: "1", 'row 4: "1" is not a label of a pair'),
    ],
)
def test_a_spoilt_row_is_named_and_never_guessed(sample, column, spoil, message):
    pairs()
    sheet = sample("pairs", "--n", 6, "--csv")["sheet"]
    table = read_cells(sheet).assign(label="A")
    table.loc[2, column] = spoil(table.loc[2, column])
    table.to_csv(sheet, index=False)
    with pytest.raises(InputError, match=message):
        load_dataset(Sources("pairs"))


def test_pairs_that_lost_their_keys_are_refused_and_not_read_as_shown(sample):
    write_dataset("two", {"id": ["x", "y"], "output_a": "left", "output_b": "right"}, PAIRS)
    sheet = sample("two", "--n", 2, "--csv")["sheet"]
    read_cells(sheet).assign(label="A").drop(columns="judgekit_key").to_csv(sheet, index=False)
    with pytest.raises(InputError, match='no "id" column'):
        load_dataset(Sources("two"))


def test_ids_that_name_a_system_are_kept_off_the_sheet(sample):
    write_dataset("one", {"id": ["Kite-1"], "input": "q", "output": "x", "model": "acme/kite"})
    assert "id" not in read_cells(sample("one", "--n", 1, "--csv")["sheet"])


def test_a_workbook_has_a_menu_for_each_criterion_and_runs_no_formula(sample):
    rubric = """
    name: two
    criteria:
      - {name: Right Sum, question: "=Is it right?"}
      - {name: tone, question: "How warm?", scale: {1: cold, 2: mild, 3: warm}}
    """
    write_dataset("two", {"id": ["=1+1"], "input": ["=SUM(A1)"], "output": ["a\x07b"]}, rubric)
    sheet = sample("two", "--n", 1)["sheet"]
    book = openpyxl.load_workbook(sheet)
    assert not [cell for tab in book for row in tab for cell in row if cell.data_type == "f"]
    menus = {
        book["Items"][str(menu.sqref)].column_letter: [
            cell.value for (cell,) in book["Rubric"][menu.formula1.partition("!")[2]]
        ]
        for menu in book["Items"].data_validations.dataValidation
    }
    others = ["insufficient", "ambiguous", "invalid", "n/a"]
    assert menus == {"D": ["pass", "fail", *others], "E": ["1", "2", "3", *others]}

    fill(sheet, lambda row: "n/a", column="label: Right Sum")
    fill(sheet, lambda row: 3, column="label: tone")
    labels = load_dataset(Sources("two")).labels[["id", "criterion", "label"]]
    assert labels.to_numpy().tolist() == [["=1+1", "Right Sum", "na"], ["=1+1", "tone", "3"]]


def test_strata_are_systems_by_verdicts_for_as_long_as_the_labels_reach(sample):
    ids = [f"i{number}" for number in range(120)]
    items = {"id": ids, "input": ids, "output": "x", "model": ["kite", "lark", "wren"] * 40}
    write_dataset("birds", items, judges={"id": ids, "label": ["pass", "fail"] * 60})
    strata = sample("birds", "--n", 12, "--csv", "--out", "a/twelve.csv")["strata"]
    assert [(s["items"], s["drawn"]) for s in strata] == [(20, 2)] * 6
    strata = sample("birds", "--n", 6, "--csv")["strata"]
    assert [(s["system"], s["drawn"]) for s in strata] == [(None, 3)] * 2


@pytest.mark.parametrize("command", [("validate",), ("score", "--uncalibrated")])
def test_a_stored_run_names_the_dataset_and_the_verdicts(cli, sample, command):
    sums(labelled=30)
    run = cli(*command, "sums", "--json", "--no-report").json["run"]
    result = sample(run, "--n", 60, "--csv")
    held = {s["verdict"]: s["labelled"] + s["drawn"] for s in result["strata"]}
    assert held["pass"] + held["fail"] == 90 and held["fail"] > 18  # more than its fifth
    assert result["method"] == ("betting" if command == ("validate",) else "interval")
    assert Path(result["sheet"]).parent == Path("sums")
    assert "--human" not in result["next_command"]


def test_a_live_validation_that_judged_only_labelled_items_makes_no_strata(sample):
    sums(labelled=30)
    run = judgekit.validate("sums", judge=lambda *_, **__: "pass", report=False).run
    result = sample(run, "--n", 10, "--csv")
    assert [(s["verdict"], s["items"], s["drawn"]) for s in result["strata"]] == [(None, 500, 10)]


def test_one_table_is_read_with_the_command_that_sample_prints(cli, sample):
    truth = sums()
    table = pd.DataFrame({"id": list(truth), "output": "x", "judge": list(truth.values())})
    table.assign(human=table["judge"][:20]).to_csv("all.csv", index=False)
    result = sample("all.csv", "--n", 30, "--csv")
    fill(result["sheet"], lambda row: truth[row["id"]])
    validated = cli(*result["next_command"].split()[1:], "--json", "--no-report").json
    assert (validated["results"][0]["n"], validated["judges"][0]["look"]) == (50, 1)


def test_hard_cases_are_labelled_with_the_rest_and_enter_no_estimate(cli, sample):
    truth = sums()
    Path("hard.csv").write_text("prompt,response\nSum of nothing?,1\nSum of all?,2\n")
    before = Path("sums/items.jsonl").read_bytes()
    result = sample("sums", "--n", 30, "--hard", "hard.csv", "--csv")
    assert (result["n"], result["hard_cases"]) == (30, 2)
    assert "hard" not in "".join(read_cells(result["sheet"]).drop(columns="judgekit_key").stack())
    assert Path("sums/items.jsonl").read_bytes() == before

    fill(result["sheet"], lambda row: truth.get(row["Input"][4:7], "fail"))
    row = cli("validate", "sums", "--json", "--no-report").json["results"][0]
    assert (row["n"], row["hard_cases"]["n"]) == (30, 2)
    assert sample("sums", "--n", 5, "--hard", "hard.csv", "--csv")["hard_cases"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--out", "sums/judges.csv"), "exists"),
        (("--out", "sheet.txt"), ".xlsx or .csv"),
        (("--judge", "quack"), 'Did you mean "quick"'),
        (("--split", "dev"), "has no split"),
        (("--n", 0), "draws nothing"),
        (("--hard", "sums/items.jsonl"), "already has other items"),
    ],
)
def test_a_bad_request_writes_nothing(cli, arguments, message):
    sums()
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    outcome = cli("labels", "sample", "sums", *arguments)
    assert outcome.code == 2 and message in outcome.err
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_inconclusive_then_sampled_then_labelled_is_decided_on_nq301(cli, sample, shared):
    source, folder = shared / "data" / "nq301", Path("nq")
    folder.mkdir()
    for name in ("items.jsonl", "judges.jsonl"):
        shutil.copy(source / name, folder)
    hidden = pd.read_csv(source / "human.csv").groupby("id")["label"].agg(lambda v: v.mode()[0])
    hidden.sample(60, random_state=0).to_csv(folder / "human.csv")
    options = ("--judge", "recorded/gpt-4", "--min", "kappa=0.55", "--no-report", "--json")

    first = cli("validate", folder, *options).json
    assert first["decision"] == "inconclusive"
    result = sample(first["run"], "--n", 600, "--csv")
    fill(result["sheet"], lambda row: hidden[row["id"]])
    second = cli("validate", folder, *options).json
    assert second["decision"] == "pass"
    assert second["results"][0]["gate"][0]["alpha"] == 0.0125
    kappa = second["results"][0]["metrics"]["kappa"]
    assert kappa["low"] < 0.695 < kappa["high"]  # on all 1,490 labels


def test_the_printed_command_tops_up_one_table_under_the_same_judge_and_gate(cli):
    verdicts = ["pass", "fail"] * 40
    table = {"question": range(80), "answer": verdicts, "human": verdicts[:6] + [""] * 74}
    pd.DataFrame({**table, "judge_a": verdicts, "judge_b": "pass"}).to_csv("my.csv", index=False)
    first = ("validate", "my.csv", "--judge", "recorded/a", "--min", "kappa=0.7", "--no-report")
    assert cli(*first).code == 3
    printed = cli("labels", "sample", "my.csv", "--n", 60, "--csv").out.splitlines()[-1]
    (sheet,) = Path().glob("human-*.csv")
    fill(sheet, lambda row: row["Output"])
    assert f"{sheet} was not read" in " ".join(cli(*first, "--json").json["notes"])
    (result,) = cli(*shlex.split(printed)[1:], "--no-report", "--json").json["results"]
    assert (result["n"], result["decision"], result["gate"][0]["threshold"]) == (66, "pass", 0.7)


def test_the_printed_command_validates_the_side_that_was_drawn_from(cli, sample):
    sums(labelled=20)
    cli("labels", "split", "sums")
    cli("validate", "sums", "--split", "dev", "--no-report")
    assert sample("sums", "--n", 4, "--csv")["next_command"] == "judgekit validate sums"
    on_dev = sample("sums", "--n", 4, "--csv", "--split", "dev")
    assert on_dev["next_command"] == "judgekit validate sums --judge recorded/quick --split dev"


def rewrite_outputs(folder):
    items = Path(folder, "items.jsonl")
    items.write_text(items.read_text().replace("GOOD", "NEW").replace('"42"', '"43"'))


@pytest.mark.parametrize("make", [sums, pairs])
@pytest.mark.parametrize("sheet", ["sheet.csv", "sheet.xlsx"])
def test_a_sheet_says_nothing_of_rewritten_outputs_under_the_same_ids(make, sheet, cli):
    make("set")
    assert cli("labels", "sample", "set", "--n", 8, "--out", sheet).code == 0
    fill(sheet, lambda row: "pass" if make is sums else "A")
    assert len(load_dataset(Sources("set", human=[sheet])).labels) == 8
    rewrite_outputs("set")
    refused = cli("labels", "check", "set", "--human", sheet)
    assert (refused.code, "8 items are of other texts" in refused.err) == (2, True)


def test_raters_see_each_sides_steps_beside_its_own_output(cli):
    sides = {f"{name}_{side}": f"{name} of {side}" for name in ("output", "steps") for side in "ab"}
    rubric = f"name: r\nmode: pairwise\nshow: {list(sides)}\ncriteria: [{{name: better}}]"
    write_dataset("set", {"id": list("123456"), **sides}, rubric)
    cli("labels", "sample", "set", "--n", 6, "--out", "sheet.csv")
    shown = read_cells("sheet.csv")[["Output A", "Steps A", "Output B", "Steps B"]]
    assert {"".join(text[-1] for text in row) for row in shown.to_numpy()} == {"aabb", "bbaa"}
    fill("sheet.csv", lambda row: "A")
    assert load_dataset(Sources("set", human=["sheet.csv"])).warnings == ()


def test_images_are_lost_in_silence_neither_on_a_sheet_nor_among_hard_cases(cli, sample):
    Path("photos").mkdir()
    Path("photos/dataset.yaml").write_text("rubric: rubric.yaml")
    Path("photos/rubric.yaml").write_text("name: r\ncriteria: [{question: Good}]")
    items = pd.DataFrame({"id": ["a", "b"], "input": ["data:image/png;base64,AAAA", "Hi"]})
    items.assign(output="Red").to_csv("photos/items.csv", index=False)
    hard = items.assign(id=["c", "d"], input="data:image/png;base64,BBBB", output=["x", "y"])
    hard.to_csv("hard.csv", index=False)
    refused = cli("labels", "sample", "photos", "--hard", "hard.csv")
    assert (refused.code, "keeps only text" in " ".join(refused.err.split())) == (2, True)
    (warning,) = sample("photos", "--n", 2, "--csv")["warnings"]
    assert "attachments of 1 item" in warning
