"""The betting test from draw to certificate, and what must not make a pass easier."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.calibration.labels.draws import DrawLog
from judgekit.calibration.labels.sampling import among, weigh_labels
from judgekit.data.dataset import load_dataset
from judgekit.jobs.labelled_items import sampling_of
from judgekit.jobs.labels.goals.certifying import certifying
from judgekit.jobs.labels.sample import draw_sample
from judgekit.jobs.validate.candidates import list_candidates
from judgekit.options import SampleOptions, ValidateOptions
from judgekit.schema import sample_design
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from judgekit.schema.sample_design import SampleDesign
from judgekit.store.samples import designs_in
from tests.support.labelling import fill, read_cells, write_dataset
from tests.support.prebuilt import prebuilt


def make_pool(size=1500, flagged=5, wrong=37, labelled=0, folder="pool"):
    """The judge fails one item in `flagged`, and is wrong on one in `wrong`."""
    numbers = np.arange(size)
    ids = [f"{number:04}" for number in numbers]
    fails = numbers % flagged == 0
    truth = np.where(fails != (numbers % wrong == 3), "fail", "pass")
    tables = {"judges": {"id": ids, "judge": "quick", "label": np.where(fails, "fail", "pass")}}
    if labelled:
        tables["human"] = {"id": ids[:labelled], "label": truth[:labelled]}
    write_dataset(folder, {"id": ids, "input": ids, "output": "42"}, **tables)
    return dict(zip(ids, truth.tolist(), strict=True))


def sample(n, **more):
    return draw_sample(SampleOptions("pool", n=n, csv=True, **more))


def label(truth, n, **more):
    result = sample(n, **more)
    fill(result.sheet, lambda row: truth[row["id"]])
    return result


@prebuilt
def begun():
    """The usual pool with a first sheet filled. Gives its hidden labels, and that draw."""
    truth = make_pool()
    return truth, label(truth, 20)


def validate(**more):
    return judgekit.validate("pool", report=False, **more)


def kappa(result):
    return result.results[0].gate[0]


def codes(result):
    return {finding.code for finding in result.findings}


def open_goal():
    options = ValidateOptions("pool")
    dataset = load_dataset(options.sources)
    (tested,) = list_candidates(options, dataset, "random")
    return certifying(options, dataset, tested, dataset.verdicts, Path("pool")), dataset


def run_loop(goal, truth, step=20):
    """Label what the goal draws until it stops, and save the labels."""
    for _ in range(100):
        ids = [*goal.drawn]
        labels = pd.DataFrame({"id": ids, "label": [truth[id_] for id_ in ids]}, dtype="str")
        labels = labels.assign(rater="Ada", criterion="Right Sum")
        standing = goal.standing(labels)
        if standing.decision != "inconclusive" or standing.obstacle:
            labels.to_csv("pool/human-loop.csv", index=False)
            return standing, len(ids)
        assert goal.draw(step, labels)
    raise AssertionError("the loop never stopped")


def test_looking_after_every_sheet_costs_nothing():
    truth, looks = make_pool(), []
    while not looks or looks[-1].decision == "inconclusive":
        assert label(truth, 50).method == "betting"
        looks.append(validate())
    assert looks[-1].decision == "pass" and len(looks) > 1
    assert {(kappa(each).method, kappa(each).alpha) for each in looks} == {("betting", 0.025)}
    assert kappa(looks[-2]).bound < 0.6 <= kappa(looks[-1]).bound
    assert looks[0].results[0].labels_needed.route == "test"
    assert Path(looks[-1].judges[0].certificate).exists()


def test_a_poor_judge_fails_and_another_threshold_is_replayed():
    label(make_pool(wrong=4), 300)
    failed = kappa(validate())
    assert (failed.decision, failed.method) == ("fail", "betting")
    assert failed.bound < failed.estimate.value < failed.other_bound <= 0.6
    lowered = validate(min={"kappa": failed.bound + 0.02})
    assert lowered.decision == "inconclusive" and "gate_changed" in codes(lowered)


def test_rounds_without_verdicts_are_one_look_until_somebody_validates():
    truth = make_pool()
    verdicts = Path("pool/judges.csv").rename("verdicts.csv")
    for _ in range(2):
        assert label(truth, 12).method == "interval"
    assert kappa(validate(verdicts=verdicts)).alpha == 0.025
    for _ in range(2):
        label(truth, 8)
    assert kappa(validate(verdicts=verdicts)).alpha == 0.0125


def test_mistakes_left_blank_earn_no_pass(cli):
    truth = make_pool(wrong=7)
    flagged = {id_: "pass" if int(id_) % 5 else "fail" for id_ in truth}
    sheet = sample(200).sheet
    fill(sheet, lambda row: flagged[row["id"]] if flagged[row["id"]] == truth[row["id"]] else "")
    result = validate()
    assert result.decision == "inconclusive" and kappa(result).estimate.value == 1
    assert all(truth[id_] != flagged[id_] for id_ in result.results[0].labels_needed.blank)
    assert "draws_left_blank" in codes(result)
    failures = [id_ for id_ in truth if truth[id_] == "fail"]
    caught = sum(flagged[id_] == "fail" for id_ in failures) / len(failures)
    assert result.results[0].metrics["tnr"].low < caught < 0.9
    assert "left blank" in cli("validate", "pool", "--no-report").out


def test_a_deleted_sheet_comes_back_whatever_the_seed():
    begun()
    second = sample(20)
    ids = read_cells(second.sheet)["id"].tolist()
    Path(second.sheet).unlink()
    third = sample(20, seed=1)
    assert read_cells(third.sheet)["id"].tolist() == ids
    for path in (third.sheet, third.design, second.design):
        Path(path).unlink()
    assert read_cells(sample(20, seed=2).sheet)["id"].tolist() == ids


def test_the_rest_of_a_sheet_that_was_begun_goes_on_the_next():
    truth = make_pool()
    first = sample(30).sheet
    fill(first, lambda row: truth[row["id"]], rows=20)
    second = label(truth, 130)
    assert read_cells(second.sheet)["id"][:10].tolist() == read_cells(first)["id"][20:].tolist()
    assert validate().decision == "pass"
    fill(first, lambda row: truth[row["id"]])
    assert validate().results[0].n == 150


def test_a_round_cannot_be_left_out_of_the_test(monkeypatch):
    truth, first = begun()
    label(truth, 150)
    for path in (first.sheet, first.design):
        Path(path).unlink()
    assert len(validate().results[0].labels_needed.blank) == 20
    monkeypatch.setenv("JUDGEKIT_HOME", "another-machine")
    with pytest.raises(InputError, match=f"sample-{first.sample}.json"):
        validate()


def test_to_delete_a_test_that_was_seen_and_begin_again_is_another_look():
    truth, first = begun()
    validate()
    for path in (first.sheet, first.design):
        Path(path).unlink()
    label(truth, 20, seed=1)
    check = kappa(validate())
    assert (check.method, check.alpha) == ("betting", 0.0125)


def test_another_judge_keeps_the_usual_intervals_and_shares_the_error_rate():
    begun()
    verdicts = pd.read_csv("pool/judges.csv", dtype=str)
    pd.concat([verdicts, verdicts.assign(judge="other")]).to_csv("pool/judges.csv", index=False)
    checks = {row.judge: (row.gate[0].method, row.gate[0].alpha) for row in validate().results}
    assert checks == {"quick": ("betting", 0.0125), "other": ("interval", 0.0125)}


@pytest.mark.parametrize("change", ["verdict", "split"])
def test_draws_that_no_longer_fit_are_no_test(cli, change):
    begun()
    validate()
    if change == "split":
        cli("labels", "split", "pool")
    else:
        verdicts = pd.read_csv("pool/judges.csv", dtype=str)
        verdicts.loc[0, "label"] = "pass"
        verdicts.to_csv("pool/judges.csv", index=False)
    result = validate()
    assert kappa(result).method == "interval" and kappa(result).alpha <= 0.0125
    assert "test_unused" in codes(result)


def test_a_small_pool_keeps_the_whole_error_rate_for_the_usual_intervals():
    assert label(make_pool(300, flagged=10), 100).method == "interval"
    assert kappa(validate()).alpha == 0.025


@pytest.mark.parametrize(("is_seen", "alpha"), [(True, 0.0125), (False, 0.025)])
def test_a_test_that_runs_out_hands_over(is_seen, alpha):
    truth = make_pool(900, flagged=20, wrong=19)
    label(truth, 30)
    if is_seen:
        assert kappa(validate()).method == "betting"
    assert label(truth, 300).n == 300
    result = validate()
    assert (kappa(result).method, kappa(result).alpha) == ("interval", alpha)
    assert "test_handed_over" in codes(result) and result.results[0].n == 330


def test_a_test_after_a_look_at_other_labels_is_the_second_look(cli):
    truth = make_pool(3000, flagged=25, wrong=47, labelled=100)
    needed = validate().results[0].labels_needed
    assert needed.route == "test"
    label(truth, 30)
    check = kappa(validate())
    assert (check.method, check.alpha) == ("betting", 0.0125)


def test_a_pool_that_grows_goes_on_with_the_same_test():
    truth = make_pool(3000)
    whole = {name: Path("pool", name).read_text() for name in ("items.jsonl", "judges.csv")}
    for name, text in whole.items():
        Path("pool", name).write_text("".join(text.splitlines(True)[: 1000 + (".csv" in name)]))
    label(truth, 30)
    for name, text in whole.items():
        Path("pool", name).write_text(text)
    assert [each.code for each in validate().blockers] == ["items_unreached"]
    assert max(read_cells(label(truth, 120).sheet)["id"]) > "1000"
    result = validate()
    assert (result.decision, kappa(result).method, kappa(result).alpha) == (
        "pass",
        "betting",
        0.025,
    )


@pytest.mark.parametrize(
    ("pool", "decision", "method"),
    [
        ({}, "pass", "betting"),
        ({"wrong": 4}, "fail", "betting"),
        ({"size": 300, "flagged": 10, "wrong": 67}, "pass", "interval"),
    ],
)
def test_the_loop_stops_where_validate_decides(pool, decision, method):
    truth = make_pool(**pool)
    standing, labels = run_loop(open_goal()[0], truth)
    result = validate()
    assert (standing.decision, result.decision, kappa(result).method) == (
        decision,
        decision,
        method,
    )
    assert result.results[0].n == labels < 250


def test_the_loop_says_why_a_pool_cannot_decide():
    truth = make_pool(300, flagged=60, wrong=100)
    standing, _ = run_loop(open_goal()[0], truth)
    assert "of all the items fail, too few to measure kappa on" in standing.obstacle


def test_a_sheet_goes_on_from_the_page_and_the_page_from_the_sheet():
    make_pool()
    goal, dataset = open_goal()
    on_page = goal.draw(5, dataset.labels)
    on_sheet = read_cells(sample(12).sheet)["id"].tolist()
    assert on_sheet[:5] == on_page and [*goal.drawn] == on_sheet
    assert not {*goal.draw(5, dataset.labels)} & {*on_sheet}


def test_raters_share_the_work_with_a_fifth_labelled_twice():
    truth = make_pool()
    result = sample(60, rater=["Ada", "Bo", "Cy"])
    hands = [read_cells(each.sheet) for each in result.sheets]
    assert [(len(each), *{*each["rater"]}) for each in hands] == [
        (24, n) for n in ("Ada", "Bo", "Cy")
    ]
    assert pd.concat(hands)["id"].value_counts().value_counts().to_dict() == {1: 48, 2: 12}
    for each in result.sheets:
        fill(each.sheet, lambda row: truth[row["id"]])
        fill(each.sheet, lambda row: "too long; off topic", column="tags")
    assert validate().results[0].metrics["human_agreement"].n == 12
    assert {*load_dataset(Sources("pool")).labels["tags"]} == {"too long; off topic"}


@pytest.mark.parametrize(("raters_per_item", "shared"), [(None, 6), (1, 0), (2, 30)])
def test_a_second_rater_gets_another_sheet_though_the_first_was_sent_away(raters_per_item, shared):
    make_pool()
    first = sample(30, rater="Ada", raters_per_item=raters_per_item)
    sent = Path(first.sheet).rename("sent.csv")
    second = sample(30, rater="Bo", raters_per_item=raters_per_item)
    ids = [{*read_cells(sheet)["id"]} for sheet in (sent, second.sheet)]
    assert first.sheet != second.sheet and len(ids[1]) == 30 and len(ids[0] & ids[1]) == shared


def test_stored_draws_are_replayed_as_when_they_were_made():
    truth = make_pool()
    for design in (Path(__file__).parents[2] / "fixtures" / "format-1-betting").glob("*.json"):
        shutil.copy(design, "pool")
    ids = [id_ for design in designs_in([Path("pool")]) for id_ in design.drawn]
    pd.DataFrame({"id": ids, "label": map(truth.get, ids)}).to_csv("pool/human.csv", index=False)
    check = kappa(validate())
    assert (check.method, check.decision, check.estimate.n) == ("betting", "pass", 120)


def test_weights_undo_the_draw_where_several_criteria_make_many_small_strata():
    rng, ids = np.random.default_rng(0), [f"{number:03}" for number in range(600)]
    items, keys = pd.DataFrame({"id": ids}), rng.choice(["a", "b"], (600, 6), p=[0.15, 0.85])
    strata = items.groupby([*keys.T])["id"].agg(list).to_dict()
    chances = np.array([len(own) * (4 if key[0] == "a" else 1) for key, own in strata.items()])
    shares = []
    for seed in range(30):
        template = SampleDesign.unbegun(seed=seed, test=sample_design.TestPart(goal="certify"))
        log = DrawLog().on(template, strata, ()).draw(chances / chances.sum(), 60)
        rows = among(items, [*log.drawn])
        weights, unreached = weigh_labels(items, rows, log.designs)
        shares.append(np.average(keys[rows, 0] == "a", weights=weights[rows]))
    assert not unreached
    assert np.mean(shares) == pytest.approx((keys[:, 0] == "a").mean(), abs=0.02)


def quick(item):
    return "pass" if int(item["input"]) % 5 else "fail"


def test_a_live_judges_pool_grows_and_a_sheet_goes_on_from_its_stored_verdicts():
    truth, options = make_pool(2400), ValidateOptions("pool", judge=f"python:{__name__}:quick")
    dataset = load_dataset(options.sources)
    (tested,) = list_candidates(options, dataset, "random")
    Path("pool/judges.csv").unlink()
    for judged in (1000, 2000):
        goal = certifying(options, dataset, tested, dataset.verdicts[:judged], Path("pool"))
        assert max(goal.draw(20, dataset.labels)) < f"{judged:04}"
    result = label(truth, 150)
    assert (result.method, result.judge) == ("betting", tested.runner.title)
    validated = validate(judge=options.judge, baseline_runs=1)
    assert (validated.decision, kappa(validated).method) == ("pass", "betting")
    # The first 20 labels are of the same pool as the rest, so a verdict has one weight.
    weights = sampling_of(dataset := load_dataset(options.sources)).weights
    assert len({*weights[among(dataset.items, dataset.labels["id"])]}) == 2


@pytest.mark.parametrize(
    ("word", "every", "limits", "decision"),
    [
        ("ambiguous", 6, None, "inconclusive"),
        ("ambiguous", 6, {"set_aside_rate": 0.4}, "pass"),
        ("ambiguous", 20, None, "pass"),
        ("na", 6, None, "pass"),
    ],
)
def test_many_items_set_aside_block_a_pass(word, every, limits, decision):
    truth = make_pool(300, labelled=300)
    labels = [word if int(id_) % every == 1 else each for id_, each in truth.items()]
    pd.DataFrame({"id": [*truth], "label": labels}).to_csv("pool/human.csv", index=False)
    result = validate(max=limits)
    assert (result.decision, "many_set_aside" in codes(result)) == (decision, decision != "pass")


def test_the_items_of_a_rater_who_dropped_out_go_to_the_next():
    truth = make_pool()
    ada, bo = sample(40, rater=["Ada", "Bo"]).sheets
    fill(ada.sheet, lambda row: truth[row["id"]])
    lost = {*read_cells(bo.sheet)["id"]} - {*read_cells(ada.sheet)["id"]}
    Path(bo.sheet).unlink()
    assert lost < {*read_cells(sample(30, rater="Cy").sheet)["id"]}
