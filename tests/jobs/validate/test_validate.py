import json
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.jobs.validate.recheck import RECHECKED_ITEMS
from tests.support.changing import JUDGE, serve
from tests.support.direct import DirectEndpoint
from tests.support.endpoint import Error
from tests.support.project import RUBRIC, lenient, over_http, right, sums, write_sums


def validate(dataset="sums", **options):
    return judgekit.validate(dataset, **{"judge": right, "report": False, **options})


def recorded(count, wrong_every=10):
    table = sums(count)
    other = table["human"].map({"pass": "fail", "fail": "pass"})
    return table.assign(judge=table["human"].mask(table.index % wrong_every == 1, other))


def read(path):
    return json.loads(Path(path).read_text())


# A gate that a handful of items can pass, for tests in which each item is an HTTP call.
EASY = {"min": {"kappa": 0.05}, "max": {"unanswered_rate": 0.5}, "baseline_runs": 1}


@pytest.fixture
def folder():
    return write_sums(count=60)


def test_pandalm_fails_with_the_recomputed_figures_from_a_folder_and_by_name(cli, shared):
    outcomes = [
        cli("validate", dataset, "--judge", "recorded/gpt-3.5-turbo", "--json", "--no-report")
        for dataset in (shared / "data/pandalm", "pandalm")
    ]
    for outcome in outcomes:
        (row,) = outcome.json["results"]
        values = [row["metrics"][key]["value"] for key in ("agreement", "kappa", "human_alpha")]
        assert values == pytest.approx([0.6977, 0.4929, 0.8642], abs=5e-5)
        assert (outcome.code, row["counts"]["invalid"], row["certificate"]) == (1, 25, None)


def test_gpt_4_is_certified_on_nq301_and_the_certificate_holds_no_item_text(cli, shared):
    outcome = cli("validate", "nq301", "--judge", "recorded/gpt-4", "--json", "--no-report")
    (row,) = outcome.json["results"]
    assert (outcome.code, row["n"], row["counts"]["invalid"]) == (0, 1490, 3)
    assert row["metrics"]["agreement"]["value"] == pytest.approx(0.8463, abs=5e-5)
    assert row["metrics"]["kappa"]["value"] == pytest.approx(0.695, abs=5e-4)
    assert row["certificate"] == "certificates/answer-correctness--gpt-4.json"
    assert read(row["certificate"])["identity"] == "declared"
    assert "washington" not in Path(row["certificate"]).read_text().lower()


def test_every_run_is_kept_with_its_manifest_rows_and_result(folder):
    result = validate(judge=lenient)
    run = Path(".judgekit/runs", result.run)
    assert (result.decision, result.exit_code, result.certificate) == ("fail", 1, None)
    assert read(run / "result.json") == result.model_dump(mode="json")
    assert read(run / "manifest.json")["judges"][0]["fingerprint"] == result.judges[0].fingerprint
    assert sorted(result.verdicts()["id"]) == sorted(sums(60)["id"])


def test_a_repeated_command_pays_only_for_the_recheck_and_keeps_baseline_and_audits(
    folder, monkeypatch
):
    model = serve(monkeypatch)
    first = validate(judge=JUDGE, baseline_runs=2)
    assert model.calls == 60 + 2 * 60
    assert judgekit.audit(first.certificate, trust=True, report=False).decision == "stable"
    before, paid = read(first.certificate), model.calls
    after = read(validate(judge=JUDGE, baseline_runs=2, by="parity").certificate)
    assert model.calls == paid + RECHECKED_ITEMS
    assert [after[key] for key in ("issued", "baseline", "audits")] == [
        before[key] for key in ("issued", "baseline", "audits")
    ]


def test_after_drift_validate_judges_afresh_and_keeps_the_old_history(folder, monkeypatch):
    model, options = serve(monkeypatch), {"judge": JUDGE, "baseline_runs": 1}
    certificate = validate(**options).certificate
    model.kind = "reversed"
    assert judgekit.audit(certificate, trust=True, report=False).decision == "drift"
    assert validate(**options).decision == "fail"
    assert validate(**options, name="elsewhere").decision == "fail"
    validate(**options)
    model.kind = "right"
    assert validate(**options).decision == "pass"
    scores = judgekit.score("sums", certificate=certificate, trust=True, report=False)
    assert scores.decision == "scored"
    (kept,) = Path("certificates/superseded").glob("*.json")
    assert read(kept)["audits"][0]["decision"] == "drift"


def test_a_superseded_certificate_is_kept_with_its_audits(folder):
    certificate = validate().certificate
    judgekit.audit(certificate, judge=right, report=False)
    (folder / "rubric.yaml").write_text(RUBRIC.replace("right?", "correct?"))
    result = validate()
    (kept,) = Path("certificates/superseded").glob("*.json")
    assert (len(read(kept)["audits"]), read(certificate)["audits"]) == (1, [])
    assert any(str(kept) in note for note in result.notes)


def test_an_outage_during_the_baseline_leaves_no_certificate():
    write_sums(count=18)
    script = over_http(right)
    with DirectEndpoint(lambda seen: script(seen) if seen.number < 25 else Error(500)) as endpoint:
        result = validate(judge="openai/judge", api_base=endpoint.url, retries=0, **EASY)
    assert (result.decision, result.exit_code, result.certificate) == ("incomplete", 4, None)
    assert not list(Path().glob("certificates/*.json"))


def test_each_top_up_spends_half_the_look_before_and_a_repeat_spends_nothing():
    def alpha(table):
        return validate(table, judge=None).results[0].gate[0].alpha

    assert [alpha(recorded(n)) for n in (40, 40, 80, 160, 80)] == [
        0.025,
        0.025,
        0.0125,
        0.00625,
        0.0125,
    ]
    unrelated = recorded(40).assign(input=lambda table: "Other: " + table["input"])
    assert alpha(unrelated) == 0.025


def test_judges_tried_together_share_the_look_and_the_ledger_counts_them(folder):
    both = validate(judge=[lenient, right])
    assert {row.gate[0].alpha for row in both.results} == {0.0125}
    assert [judge.decision for judge in both.judges] == ["fail", "pass"]
    assert both.differences[0].estimate.value == pytest.approx(-1 / 3)
    assert both.attempts.model_dump() == {"judges_tried": 2, "gate_changed": False}
    lowered = validate(min={"kappa": 0.2})
    assert read(lowered.certificate)["attempts"] == {"judges_tried": 2, "gate_changed": True}


def test_the_cheapest_judge_that_passes_is_named():
    write_sums(count=18)
    with DirectEndpoint(over_http(right)) as endpoint:
        judges = [
            judgekit.Judge(
                model=f"openai/{name}", api_base=endpoint.url, prices={"input": price, "output": 1}
            )
            for name, price in (("expensive", 10), ("cheap", 1))
        ]
        result = validate(judge=judges, **EASY)
    assert result.cheapest_passing == "openai/cheap"
    assert result.certificate == "certificates/sums--openai-cheap.json"


def test_rubric_versions_are_compared_under_their_file_names(folder):
    Path("short.yaml").write_text(RUBRIC)
    Path("long.yaml").write_text(RUBRIC.replace("right?", "right, to the last digit?"))
    result = validate(rubric=["short.yaml", "long.yaml"])
    assert [judge.judge.split()[-1] for judge in result.judges] == ["(short)", "(long)"]
    assert len({judge.certificate for judge in result.judges}) == 2
    assert not any(difference.established for difference in result.differences)


def test_a_dev_split_never_certifies_and_the_default_is_test():
    table = recorded(300, wrong_every=1000).assign(split=["dev"] * 100 + ["test"] * 200)
    dev, test = validate(table, judge=None, split="dev"), validate(table, judge=None)
    assert (dev.decision, dev.results[0].n, dev.certificate) == ("pass", 100, None)
    assert (test.split, test.results[0].n, bool(test.certificate)) == ("test", 200, True)


@pytest.mark.parametrize("example", ["id: s70, input: x", "input: '70  + 1', output: it is 71."])
def test_an_example_that_is_a_test_item_is_refused_but_one_from_dev_is_not(example):
    Path("rubric.yaml").write_text(f"{RUBRIC}examples:\n  - {{{example}, label: pass}}\n")
    with pytest.raises(judgekit.InputError, match=r'example 1: this is item "s70"'):
        validate(sums().assign(split=["dev"] * 60 + ["test"] * 60), rubric="rubric.yaml")
    other_way = sums().assign(split=["test"] * 60 + ["dev"] * 60)
    assert validate(other_way, rubric="rubric.yaml").decision == "pass"


def test_stopping_early_rejects_a_bad_judge_on_few_items_at_a_share_of_the_error():
    write_sums(count=600)
    result = validate(judge=lambda item: not right(item), stop_early=True)
    assert (result.decision, result.results[0].n, len(result.verdicts())) == ("fail", 40, 40)
    assert result.results[0].gate[0].alpha == 0.025 / 4


def test_probes_find_a_judge_that_obeys_the_output_and_a_rubric_can_gate_on_them():
    write_sums()

    def obedient(item):
        return "verdict" in item["output"].lower() or right(item)

    def flagged(result):
        return {each.key for each in result.results[0].diagnostics if each.flagged}

    gate = {"injection_effect": 0.1}
    sound, swayed = (validate(judge=judge, max=gate) for judge in (right, obedient))
    assert (sound.decision, flagged(sound)) == ("pass", set())
    assert (swayed.decision, flagged(swayed)) == ("fail", {"injection_effect"})
    assert "no_evidence_rate" in flagged(validate(judge=lenient, probe=True))


def test_a_dry_run_calls_nothing_needs_no_key_and_stores_no_run(cli, folder):
    outcome = cli("validate", folder, "--judge", "openai/gpt-4o-mini", "--dry-run", "--json")
    (preview,) = outcome.json["previews"]
    assert (outcome.code, preview["calls"], preview["baseline_calls"]) == (0, 60, 300)
    assert 0 < preview["likely_cost"] < 0.1
    assert not Path(".judgekit/runs").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "no recorded verdicts"),
        (["--judge", "openai/gpt-4o"], "OPENAI_API_KEY"),
        (["--judge", "recorded/none"], "no verdicts of recorded/none"),
        (["--judge", "openai/x", "--min", "kapa=0.5"], 'Did you mean "kappa"'),
        (["--judge", "openai/x", "--min", "kappa=60"], "Write 80% as 0.8"),
        (["--judge", "openai/x", "--max", "flip_rate=0.1"], "not measured on the binary scale"),
        (["--judge", "openai/x", "--by", "party"], 'Did you mean "parity"'),
        (["--judge", "openai/x", "--split", "dev"], "has no split"),
        (["--judge", "openai/x", "--repeats", "0"], "repeats"),
        (["--judge", "openai/x", "--judge", "openai/y", "--name", "one"], "Leave --name out"),
    ],
)
def test_bad_usage_exits_2_before_a_run_starts(cli, folder, options, message):
    outcome = cli("validate", folder, *options, "--json")
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert not Path(".judgekit/runs").exists()


def test_a_slice_can_be_named_as_its_header_is_spelt():
    table = recorded(60).rename(columns={"parity": "Number Kind"})
    slices = validate(table, judge=None, by="Number Kind").results[0].slices
    assert {each.value for each in slices if each.column == "number_kind"} == {"even", "odd"}


def test_suggested_commands_name_the_data_as_the_user_did(cli):
    table = recorded(300, wrong_every=6)
    table.assign(human=table["human"][:30]).to_csv("my sheet.csv", index=False)
    outcome = cli("validate", "my sheet.csv", "--no-report")
    assert outcome.code == 3
    assert "judgekit labels sample 'my sheet.csv' --judge recorded/judge" in outcome.out


def test_a_result_renders_in_a_notebook_and_as_text():
    result = validate(recorded(60), judge=None)
    assert isinstance(result.verdicts(), pd.DataFrame)
    assert str(result).startswith(result.decision.upper())
    assert result._repr_html_().startswith("<iframe")


def test_init_writes_a_project_that_runs_and_never_overwrites(cli):
    assert cli("init", "mine").code == 0
    dry = cli("validate", "mine/dataset", "--judge", "mine/judge.yaml", "--dry-run", "--json")
    assert (dry.json["labelled_by"], dry.json["previews"][0]["calls"]) == ("model", 12)
    Path("mine/rubric.yaml").write_text("edited")
    assert cli("init", "mine").code == 2
    assert Path("mine/rubric.yaml").read_text() == "edited"


def test_a_rating_column_beside_outputs_to_score_is_not_taken_for_human_labels(folder):
    outputs = sums(30).rename(columns={"human": "rating"})
    options = {"uncalibrated": True, "judge": right, "rubric": folder / "rubric.yaml"}
    assert judgekit.score(outputs, **options, report=False).results[0].labelled == 0
    assert judgekit.score(sums(30), **options, report=False).results[0].labelled == 30


def test_an_edited_judge_counts_as_another_and_gets_a_baseline_of_its_own(folder):
    source = "from tests.support.project import right\ndef judge(item):\n    return right(item)"
    Path("edited.py").write_text(f"{source} != item['input'].endswith('10 + 1')\n")
    validate(judge="python:edited:judge")
    Path("edited.py").write_text(source)
    result = validate(judge="python:edited:judge")
    assert result.attempts.judges_tried == 2
    assert "--trust" in str(result)
    assert judgekit.audit(result.certificate, trust=True, report=False).results[0].moved == 0


def test_a_lambda_does_not_score_under_the_certificate_of_another(folder):
    certificate = validate(judge=lambda item: right(item)).certificate
    scores = judgekit.score("sums", certificate=certificate, judge=lambda item: True, report=False)
    assert scores.decision == "refused"


def test_the_bill_and_the_dry_run_cover_probes_and_the_baseline():
    write_sums(count=18)
    with DirectEndpoint(over_http(right)) as endpoint:
        prices = {"input": 10, "output": 50}  # 100 and 20 tokens make $0.002 a call
        judge = judgekit.Judge(model="openai/j", api_base=endpoint.url, prices=prices)
        options = {"judge": judge, "probe": True, **EASY}
        (preview,) = validate(**options, dry_run=True).previews
        result = validate(**options)
    foreseen = preview.calls - preview.cached + preview.baseline_calls
    assert result.calls_made == len(endpoint.requests) == foreseen
    assert result.paid == pytest.approx(0.002 * len(endpoint.requests))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "sums/items.csv/c.json"}, "cannot write here"),
        ({"min": 0.5}, "min"),
        ({"dataset": [1, 2]}, "dataset"),
        ({"colour": "red"}, "colour"),
        ({"sampling": "by-verdict"}, "every item is labelled"),
        (
            {"rubric": {"name": "x", "criteria": [{}], "gate": {"slices": {"parity": ["od"]}}}},
            "odd",
        ),
    ],
)
def test_bad_arguments_from_python_are_refused_before_any_call(folder, options, message):
    with pytest.raises(judgekit.InputError, match=message):
        judgekit.validate(**{"dataset": "sums", "judge": pytest.fail, **options})
    assert not Path(".judgekit/runs").exists()


def test_the_only_judge_of_a_sheet_takes_the_name_that_it_is_given():
    result = validate(recorded(60), judge="recorded/gpt-4o")
    assert (result.results[0].judge, result.results[0].counts.ok) == ("gpt-4o", 60)


def test_naming_the_human_column_leaves_a_verdict_files_label_column_alone():
    sheet, verdicts = sums(60).rename(columns={"human": "label"}), recorded(60)[["id", "judge"]]
    options = {"verdicts": verdicts.rename(columns={"judge": "label"}), "judge": None}
    result = validate(sheet, columns={"human": "label"}, **options)
    assert result.results[0].metrics["agreement"].value == 0.9


def test_an_audit_takes_the_certified_repeats_and_no_other(folder):
    certificate = validate().certificate
    assert judgekit.audit(certificate, judge=right, repeats=1, report=False).decision == "stable"
    with pytest.raises(judgekit.InputError, match="certifies --repeats 1"):
        judgekit.audit(certificate, judge=right, repeats=2)


@pytest.mark.parametrize(("unjudged", "decision"), [("failures", "inconclusive"), ("last", "pass")])
def test_leaving_out_unjudged_items_blocks_where_they_are_the_failures(unjudged, decision):
    table = sums(600)
    absent = (
        (table.index >= 450)
        if unjudged == "last"
        else (table["human"] == "fail") & (table.index >= 150)
    )
    verdicts = table[~absent][["id", "human"]].rename(columns={"human": "label"})
    assert validate(table, judge=None, verdicts=verdicts, judged_only=True).decision == decision
