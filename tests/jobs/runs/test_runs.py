from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.store.runs import Run
from tests.support.changing import JUDGE, serve
from tests.support.direct import DirectEndpoint
from tests.support.pasting import paste, said
from tests.support.project import lenient, right, sums, write_sums


@pytest.fixture(autouse=True)
def folder(workplace):
    return write_sums(count=45)


def validate(judge, **options):
    return judgekit.validate("sums", judge=judge, **{"report": False, **options})


def test_the_list_keeps_an_attempt_whose_run_was_forgotten(cli):
    failed, passed = validate(lenient), validate(right)
    assert cli("runs", "forget", failed.run).code == 0
    runs = cli("runs", "list", "--json").json["runs"]
    assert [(run["run"], run["decision"]) for run in runs] == [
        (failed.run, "forgotten"),
        (passed.run, "pass"),
    ]
    assert validate(right).attempts.judges_tried == 2
    assert passed.run in cli("runs", "list").out


def test_an_interrupted_run_is_listed_as_unfinished(cli):
    def interrupted(item):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        validate(interrupted)
    assert cli("runs", "list", "--json").json["runs"][0]["decision"] == "unfinished"
    assert "was cut short" in cli("runs", "show", "last").err


def test_show_and_report_work_from_the_run_folder_alone(cli, folder):
    result = validate(lenient)
    (folder / "items.csv").unlink()
    assert cli("runs", "show", result.run[-6:], "--json").json == result.model_dump(mode="json")
    page = Path(cli("runs", "report").out.strip())
    assert "30 + 1" in page.read_text()
    cli("runs", "report", "--no-text")
    assert "30 + 1" not in page.read_text()


def test_two_validations_are_paired_and_their_manifests_compared(cli):
    first, second = validate(lenient), validate(right, seed=3)
    shown = cli("runs", "show", first.run, second.run, "--json").json
    gap = next(each for each in shown["differences"] if each["metric"] == "agreement")
    assert (gap["estimate"]["value"], gap["established"]) == (pytest.approx(-1 / 3), True)
    assert {"key": "options.seed", "first": 0, "second": 3} in shown["changes"]
    assert "options.seed" in cli("runs", "show", first.run, second.run).out


def test_the_audits_between_two_scores_say_what_moved_and_what_to_do(cli, monkeypatch):
    def score(table, **options):
        table.drop(columns="human").to_csv(name := f"{len(Run.all())}.csv", index=False)
        return judgekit.score(
            name, certificate=certificate, trust=True, report=False, **options
        ).run

    def moved(*runs):
        return cli("runs", "show", *runs, "--json").json["moved"]

    model = serve(monkeypatch)
    certificate = validate(JUDGE, baseline_runs=1).certificate
    first, alike = score(sums(45)), score(sums(45, first=3))
    worse = score(sums(45).assign(output="No idea."))
    assert (moved(first, alike), moved(first, worse)) == ("neither", "unknown")
    assert paste(cli, cli("runs", "show", first, worse).out)["decision"] == "stable"
    assert moved(first, worse) == "system"
    model.kind = "reversed"
    judgekit.audit(certificate, trust=True, report=False)
    turned = score(sums(45), uncalibrated=True)
    assert moved(first, turned) == "judge"
    model.kind = "right"
    assert paste(cli, cli("runs", "show", first, turned).out)["decision"] == "pass"
    again = paste(cli, cli("runs", "show", first, turned).out)
    assert (again["decision"], again["results"][0]["raw"]["value"]) == ("scored", 30 / 45)


def test_runs_that_cannot_be_compared_lead_to_the_list_and_that_to_a_next_step(cli):
    failed = validate(lenient)
    scored = judgekit.score("sums", judge=right, uncalibrated=True, report=False)
    assert len(paste(cli, cli("runs", "show", failed.run, scored.run).out)["runs"]) == 2
    assert f"`judgekit runs show {failed.run}`" in said(cli("runs", "list").out)


def test_a_criterion_whose_scale_changed_does_not_hide_the_others(cli):
    rows = sums(45).assign(judge=lambda rows: rows["human"])
    runs = []
    for scale in ({"pass": "pass", "fail": "fail"}, {"pass": "warm", "fail": "cold"}):
        tone = rows.replace(scale).assign(criterion="tone")
        table = pd.concat([tone, rows.assign(criterion="facts")])
        runs.append(judgekit.validate(table, report=False).run)
    shown = cli("runs", "show", *runs, "--json").json
    assert {gap["criterion"] for gap in shown["differences"]} == {"facts"}
    assert "none on tone" in shown["explanation"]


def test_forgetting_an_item_leaves_no_trace_of_it_in_the_home_folder(cli, folder):
    items = folder / "items.csv"
    items.write_text(items.read_text().replace("30 + 1,It is 32.", "30 + 1,Ask Mrs Quillfeather."))
    human = folder / "human.csv"
    for file in (items, human):
        file.write_text(file.read_text().replace("s30,", "patient-30,"))

    def quoting(seen):
        return '{"reasoning": "%s", "verdict": "pass"}' % ("Quillfeather" * ("Quill" in seen.text))

    def traces():
        files = [path for path in Path(".judgekit").rglob("*") if path.is_file()]
        marks = (b"Quillfeather", b"patient-30")
        return {path.name for path in files if any(mark in path.read_bytes() for mark in marks)}

    with DirectEndpoint(quoting) as endpoint:
        result = validate("openai/j", api_base=endpoint.url, report=True)
    assert {"cache.sqlite", "verdicts.jsonl", "report.html"} <= traces()
    assert cli("runs", "forget", "--item", "patient-30", "--json").json["replies"] == 1
    assert traces() == set()
    assert (len(result.verdicts()), bool(result.report_path)) == (44, True)


def test_forget_deletes_nothing_but_runs(cli):
    Path("webapp").mkdir()
    Path("webapp/manifest.json").write_text("{}")
    assert cli("runs", "forget", "webapp").code == 2
    assert Path("webapp/manifest.json").exists()


def test_a_damaged_run_is_named_and_blocks_no_other(cli):
    damaged, whole = (Path(".judgekit/runs", validate(lenient).run) for _ in range(2))
    (damaged / "result.json").write_text('{"format": 1, "com')
    (whole / "disagreements.jsonl").write_text('{"format": 1, "id')
    decisions = [run["decision"] for run in cli("runs", "list", "--json").json["runs"]]
    assert decisions == ["unreadable", "fail"]
    assert "disagreements.jsonl, line 1: damaged" in cli("runs", "report").err
    assert cli("runs", "forget", damaged.name).code == 0


def test_runs_with_labels_picked_by_verdict_can_be_compared(cli):
    table = sums(300).assign(judge=lambda table: table["human"])
    table.loc[60:, "human"] = None
    runs = [judgekit.validate(table, sampling="by-verdict", report=False).run for _ in range(2)]
    (gap, _) = cli("runs", "show", *runs, "--json").json["differences"]
    assert (gap["estimate"]["value"], gap["estimate"]["n"]) == (0, 60)
