"""Every judge that had a chance on some labels counts, on any machine."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import judgekit
from judgekit.jobs.validate import attempts
from tests.support.changing import JUDGE, serve
from tests.support.direct import DirectEndpoint
from tests.support.project import RUBRIC, over_http, right, sums, write_sums


def recorded(name="a", wrong=(), count=120):
    table = sums(count)
    verdicts = table["human"].mask(table.index.isin(wrong), "pass")
    return table.assign(**{f"judge_{name}": verdicts})


def validate(table, **options):
    return judgekit.validate(table, report=False, **options)


def bound(result):
    return result.attempts.judges_tried, pytest.approx(result.results[0].gate[0].alpha)


def clone():
    """What git would carry, without the home."""
    shutil.rmtree(".judgekit")


def git(*arguments):
    names = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    return subprocess.run(["git", *names, *arguments], check=True, capture_output=True, text=True)


def test_judges_tried_one_after_another_share_the_error_rate():
    found = [bound(validate(recorded(f"j{n}", wrong=[3 * n]))) for n in (0, 1, 2, 2)]
    assert found == [(n, 0.025 / n) for n in (1, 2, 3, 3)]


def test_other_verdicts_under_one_name_are_another_judge():
    found = [bound(validate(recorded(wrong=[3 * n]))) for n in range(3)]
    assert found == [(n, 0.025 / n) for n in (1, 2, 3)]


def test_the_best_of_six_alone_on_one_criterion_is_held_as_beside_the_others():
    ids = [f"i{n}" for n in range(150)]
    labels = [
        {"id": id_, "criterion": name, "label": "pass" if n % step else "fail"}
        for name, step in (("tone", 2), ("facts", 3))
        for n, id_ in enumerate(ids)
    ]
    verdicts = [row | {"judge": f"j{n}"} for n in range(6) for row in labels]
    judgekit.validate(human=labels, verdicts=verdicts, report=False)
    facts = [[row for row in rows if row["criterion"] == "facts"] for rows in (labels, verdicts)]
    alone = judgekit.validate(human=facts[0], verdicts=facts[1], judge="recorded/j0", report=False)
    assert bound(alone) == (6, 0.025 / (6 * 2))


def test_a_judge_of_another_criterion_on_the_same_texts_does_not_count():
    Path("correct.yaml").write_text(RUBRIC)
    Path("even.yaml").write_text(RUBRIC.replace("correct", "even"))
    validate(recorded(), rubric="correct.yaml")
    even = ["pass", "fail"] * 60
    other = validate(recorded("b").assign(human=even, judge_b=even), rubric="even.yaml")
    assert bound(other) == (1, 0.025)


def test_tuning_on_dev_tightens_nothing_and_leaves_no_attempt_to_commit():
    sides = ["dev"] * 60 + ["test"] * 60
    for n in range(3):
        dev = validate(recorded(f"j{n}").assign(split=sides), split="dev")
    assert bound(dev) == (1, 0.025)
    assert not list(Path("certificates/ledger").glob("attempt-*"))


def test_the_count_starts_again_after_drift(monkeypatch):
    model, folder = serve(monkeypatch), write_sums()
    validate(recorded())
    first = validate(folder, judge=JUDGE, baseline_runs=1)
    model.kind = "lenient"
    assert judgekit.audit(first.certificate, trust=True, report=False).decision == "drift"
    clone()
    assert (bound(first), bound(validate(recorded("b")))) == ((2, 0.0125), (1, 0.025))
    assert bound(validate(recorded("c"))) == (2, 0.0125)


def test_the_count_starts_again_when_the_certified_model_is_retired(monkeypatch):
    folder, easy = write_sums(count=18), {"min": {"kappa": 0.05}, "max": {"unanswered_rate": 0.5}}
    with DirectEndpoint(over_http(right)) as endpoint:
        validate(folder, judge="openai/old", api_base=endpoint.url, baseline_runs=1, **easy)
    assert bound(validate(recorded(count=18))) == (2, 0.0125)
    retired = {"deprecation_date": attempts.instant().replace(tzinfo=None).isoformat()}
    monkeypatch.setattr(attempts, "listing", lambda model: retired)
    assert bound(validate(recorded("b", count=18))) == (1, 0.025)


def test_a_clone_knows_the_looks_and_the_judges():
    validate(recorded(count=60))
    validate(recorded("b", count=60))
    clone()
    again = validate(recorded(count=120))
    assert (again.judges[0].look, bound(again)) == (2, (2, 0.025 / 2 / 2))


def test_a_clone_does_not_test_on_former_dev_items():
    validate(recorded().assign(split=["dev"] * 40 + ["test"] * 80), split="dev")
    clone()
    later = validate(recorded())
    assert (later.results[0].n, later.left_out) == (80, 40)


def test_what_only_the_home_knew_is_shared_at_the_next_validation():
    validate(recorded().assign(split=["dev"] * 40 + ["test"] * 80))
    shutil.rmtree("certificates")
    validate(recorded("b"))
    clone()
    later = validate(recorded("c"))
    assert (later.results[0].n, later.attempts.judges_tried) == (80, 3)


def test_the_shared_ledger_has_no_item_text_or_id_and_a_rerun_adds_nothing():
    table = recorded().assign(split=["dev"] * 40 + ["test"] * 80)
    validate(table)
    files = {file: file.read_text() for file in Path("certificates/ledger").iterdir()}
    validate(table)
    assert {file: file.read_text() for file in Path("certificates/ledger").iterdir()} == files
    assert len(files) == 2
    assert not any(word in text for text in files.values() for word in ("It is", " + 1", '"s1'))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_two_branches_merge_their_ledgers_without_a_conflict():
    git("init", "-b", "main")
    git("commit", "--allow-empty", "-m", "start")
    for name in ("one", "two"):
        git("switch", "-c", name, "main")
        for judge in (name, "both"):
            validate(recorded(judge).assign(split=["dev"] * 40 + ["test"] * 80))
        git("add", "certificates/ledger")
        git("commit", "-m", name)
        clone()
    git("merge", "one", "-m", "merge")
    assert validate(recorded("three")).attempts.judges_tried == 4


def test_a_forgotten_item_leaves_the_shared_ledger_too(cli):
    validate(recorded(count=30))
    assert cli("runs", "forget", "--item", "s3").code == 0
    (file,) = Path("certificates/ledger").iterdir()
    (attempt,) = json.loads(file.read_text())["attempts"]
    assert [len(each) for each in (attempt["sketch"], *attempt["labels"].values())] == [29, 29]


def test_a_subfolder_of_the_repository_finds_its_ledger(monkeypatch):
    validate(recorded().assign(split=["dev"] * 40 + ["test"] * 80))
    clone()
    for folder in (".git", "sub"):
        Path(folder).mkdir()
    monkeypatch.chdir("sub")
    later = validate(recorded("b"))
    assert (later.results[0].n, later.attempts.judges_tried) == (80, 2)


def test_items_that_were_said_to_be_picked_by_label_are_not_random_by_omission():
    validate(recorded(), sampling="by-label")
    said = (None, "random", None)
    decisions = [validate(recorded(), sampling=each).decision for each in said]
    assert decisions == ["inconclusive", "pass", "pass"]


def test_a_clone_knows_the_sampling_that_was_declared_last():
    for sampling in ("by-label", "random", "by-label"):
        validate(recorded(), sampling=sampling)
    clone()
    assert validate(recorded()).decision == "inconclusive"
