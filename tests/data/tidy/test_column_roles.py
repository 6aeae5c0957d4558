import random

import pandas as pd
import pytest

import judgekit
from judgekit.calibration.groups import find_groups
from judgekit.report.blocks import Detail, Summary, shown
from judgekit.report.render.screen import for_one_screen
from tests.support.loading import load, refusal, rows, suggested, write

N = 60
TRUTH = random.Random(0).choices("12345", k=N)


def noisy(seed, share=0.2, scale="12345"):
    rng = random.Random(seed)
    return [rng.choice(scale) if rng.random() < share else label for label in TRUTH]


def sheet(name="t.csv", **columns):
    return write(name, pd.DataFrame({"id": range(N)} | columns).to_csv(index=False))


def roles(dataset):
    return {each["column"]: each["role"] for each in dataset.read.facts["columns"]}


def raters(dataset):
    return sorted(dataset.labels["rater"].unique())


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("annotator_group", noisy(3, 1, "123")),
        ("rater_age", [20 + n for n in range(N)]),
        ("human_origin", ["de", "us", "in"] * 20),
        ("judge_temperature", [0, 1] * 30),
        ("judge_thoughts", [f"A long account of why item {n} deserves it." * 2 for n in range(N)]),
    ],
)
def test_a_detail_of_who_rated_is_no_rater_and_is_named(header, values):
    dataset = load(sheet(human=TRUTH, judge=noisy(1), **{header: values}))
    assert (len(dataset.labels), len(dataset.verdicts)) == (N, N)
    assert f"unused {header}." in dataset.read.message


def test_a_rater_who_agrees_with_nobody_is_never_dropped_unasked():
    both = {"human": TRUTH, "judge": noisy(1)}
    assert len(raters(load(sheet(**both, human_2=noisy(5, 1))))) == 2
    path = sheet(**both, annotator_wave=noisy(5, 1))
    readings = [load(path, columns=each) for each in suggested(refusal(path))]
    assert [len(raters(each)) for each in readings] == [1, 2]


def test_among_named_raters_only_one_with_other_values_is_doubted():
    named = {"human_ann": TRUTH, "human_bob": noisy(1)}
    assert len(raters(load(sheet(**named, human_cy=noisy(5, 1))))) == 3
    assert "unused=human_pod" in refusal(sheet(**named, human_pod=noisy(5, 1, "123")))
    assert len(raters(load(sheet(**named, human_desk=noisy(5, 1, "xz"))))) == 2


def pairs(dataset):
    return [sorted(table["criterion"].unique()) for table in (dataset.labels, dataset.verdicts)]


def test_a_plain_pair_beside_a_criterion_is_the_overall_question():
    dataset = load(sheet(human=TRUTH, judge=noisy(1), human_tone=noisy(2), judge_tone=noisy(3)))
    assert pairs(dataset) == [["overall", "tone"]] * 2
    assert len(dataset.labels) == len(dataset.verdicts) == 2 * N


def test_a_criterion_without_its_pair_is_no_rater_and_is_asked_about():
    tone = {"human_tone": TRUTH, "judge_tone": noisy(1)}
    path = sheet(**tone, human_safety=noisy(2), judge_safe=noisy(3))
    both, one = (load(path, columns=each) for each in suggested(refusal(path)))
    assert (pairs(both), pairs(one)) == ([["safety", "tone"]] * 2, [["tone"]] * 2)
    assert "unused=human_style_score" in refusal(sheet(**tone, human_style_score=noisy(2)))


PASSES = ["pass" if label > "2" else "fail" for label in TRUTH]


@pytest.mark.parametrize("header", ["lead", "final_label", "human_corrected"])
def test_a_sparse_column_that_contradicts_the_labels_is_asked_about(header):
    other = [{"pass": "fail", "fail": "pass"}[label] for label in PASSES[:8]] + [""] * (N - 8)
    path = sheet(human=PASSES, judge=PASSES, **{header: other})
    dataset = load(path, columns=suggested(refusal(path))[0])
    assert (dataset.labels["rater"] == "adjudicated").sum() == 8


def test_named_raters_are_not_joined_by_a_guess():
    path = sheet(human_annotation=True, human_sure=noisy(4, 1), toxicity=TRUTH, judge=noisy(1))
    assert load(path, columns={"human": "toxicity"}).labels["label"].tolist() == TRUTH


def test_agreeing_with_the_judge_is_no_label():
    assert "whether the rater agreed" in refusal(
        sheet(judge=PASSES, human_agrees=["yes", "no"] * 30)
    )


def test_the_workers_on_one_hit_are_a_group_and_rejected_work_is_asked_about():
    batch = {"HITId": [*range(20)] * 3, "WorkerId": sorted("xyz" * 20), "human": PASSES}
    assert load(sheet(**batch)).items["group"].nunique() == 20
    statuses = ["Approved"] * 57 + ["Rejected"] * 3
    assert '"Rejected" for 3 labelled rows' in refusal(sheet(**batch, AssignmentStatus=statuses))


def test_labels_inside_objects_and_lists_are_reached_by_the_advised_keys():
    def advised(**columns):
        frame = pd.DataFrame(columns)
        try:
            message = load(frame).advice
        except judgekit.InputError as error:
            message = str(error)
        dataset = load(frame, columns=suggested(message)[0])
        return dataset.labels["label"].tolist(), dataset.verdicts["label"].tolist()

    verdicts = [{"verdict": each, "reason": "Because."} for each in noisy(1)]
    reviews = [{"human_label": each, "by": "ann"} for each in TRUTH]
    assert advised(review=reviews, autorater=verdicts) == (TRUTH, noisy(1))
    assert advised(human=TRUTH, judge=verdicts) == (TRUTH, noisy(1))
    both = [[*each] for each in zip(TRUTH, noisy(2), strict=True)]
    assert advised(human=both, judge=noisy(1)) == (TRUTH + noisy(2), noisy(1))


def test_judges_called_experts_are_raters():
    dataset = load(sheet(winner=["a", "b"] * 30, judge=["expert_1", "expert_2", "expert_3"] * 20))
    assert (len(raters(dataset)), len(dataset.verdicts)) == (3, 0)


def test_the_further_headers_of_qualtrics_are_no_items():
    path = write("q.csv", 'id,human\nItem,Good?\n"{""ImportId"":""a""}",x\n1,pass\n2,fail\n')
    assert load(path).items["id"].tolist() == ["1", "2"]


def test_a_rater_may_be_called_like_a_detail():
    assert len(raters(load(sheet(human=TRUTH, human_team=noisy(2), judge=noisy(1))))) == 2


@pytest.mark.parametrize("first", ["human", "label", "expert_1"])
@pytest.mark.parametrize("second", ["maria", "reviewer", "label2"])
def test_further_labels_are_refused_with_both_readings(first, second):
    files = {"human": [sheet(**{first: TRUTH, second: noisy(2)})]}
    readings = [load(columns=each, **files) for each in suggested(refusal(**files))]
    assert [len(each.labels) for each in readings] == [2 * N, N]
    assert roles(readings[1])[second] == "unused"


def test_a_column_on_the_scale_that_does_not_agree_is_only_named():
    dataset = load(sheet(human=TRUTH, judge=noisy(1), difficulty=noisy(7, 1), same=TRUTH))
    assert "slices difficulty and same" in dataset.read.message


def test_a_column_that_is_named_again_adds_a_rater_and_the_certificate_keeps_them(cli):
    truth = ["pass", "fail"] * 60
    frame = pd.DataFrame(dict.fromkeys(["ann", "bob_notes", "bot"], truth)).rename_axis("id")
    write("t.csv", frame.to_csv())
    columns = {"human": ["ann", "bob_notes"], "judge": "bot"}
    result = judgekit.validate("t.csv", columns=columns, report=False)
    assert [each["column"] for each in result.read["labels"]] == ["ann", "bob_notes"]
    assert cli("audit", result.certificate, "--verdicts", "t.csv").code == 0


def test_one_column_has_one_role_in_a_table_and_a_role_one_column():
    path = sheet(x=TRUTH, y=noisy(1))
    assert "both human and judge" in refusal(path, columns={"human": "x", "judge": "x"})
    assert '"x" and "y"' in refusal(path, columns={"input": ["x", "y"]})
    files = {"human": [sheet("h.csv", x=TRUTH)], "verdicts": [sheet("v.csv", x=noisy(1))]}
    dataset = load(columns={"human": "x", "judge": "x"}, **files)
    assert dataset.labels["label"].tolist() == TRUTH != dataset.verdicts["label"].tolist()


def test_every_item_rated_twice_by_nobody_named_keeps_both_ratings():
    frame = pd.DataFrame({"id": [*range(N)] * 2, "label": TRUTH + noisy(1)})
    assert load(human=[frame]).labels["label"].tolist() == TRUTH + noisy(1)


def test_the_line_is_printed_and_in_json(cli):
    path = sheet(
        gold=TRUTH, llm=noisy(1), group=[*range(30)] * 2, draft=[f"d{n}" for n in range(N)]
    )
    read = cli("validate", path, "--scale", "1-5", "--json", "--no-report").json["read"]
    assert read["line"] == (
        'Read: labels "gold"; verdicts "llm"; scale 1 to 5, higher is better; grouped by "group"; '
        "unused draft."
    )
    assert (read["groups"], read["direction"]) == ("group", {"overall": "higher"})
    printed = cli("validate", path, "--scale", "1-5", "--no-report").out
    assert read["line"] in " ".join(printed.split())


def test_a_timestamp_and_a_link_are_kept_as_written_and_are_no_slices():
    times = ["2026-01-02T03:04:05+01:00", "1767323045"] * 30
    dataset = load(sheet(human=TRUTH, timestamp=times, trace_url=["https://t.test/1", ""] * 30))
    assert dataset.items["timestamp"].tolist() == times
    assert roles(dataset) == {
        "id": "id",
        "human": "label",
        "timestamp": "timestamp",
        "trace_url": "link",
    }


def test_a_rubric_may_still_show_a_timestamp_or_a_link():
    rubric = judgekit.Rubric(name="r", show=("output", "timestamp", "link"), criteria=[{}])
    dataset = load(sheet(output="x", timestamp="noon", link="here"), rubric=rubric)
    assert roles(dataset) == {"id": "id"} | dict.fromkeys(rubric.show, "text")


def test_a_full_screen_keeps_the_line_and_drops_other_notes():
    notes = ("Read: labels.", "Another note.", Detail("A detail."))
    summary = Summary("pass", "s", "h", warnings=("A warning.",) * 24, notes=notes)
    assert shown(for_one_screen(summary, 1)[0].notes, verbose=False) == ["Read: labels."]


def test_trials_of_one_task_are_a_group_and_kinds_of_task_are_not():
    trials = {"task_id": [*range(20)] * 3, "judge": TRUTH}
    assert load(sheet(**trials)).items["group"].nunique() == 20
    assert "group" not in load(sheet(task=["qa", "code", "chat"] * 20, judge=TRUTH)).items
    path = sheet(id=trials["task_id"], trial=sorted([0, 1, 2] * 20), judge=TRUTH)
    items = load(path, columns=suggested(refusal(path))[0]).items
    assert (len(items), items["group"].nunique()) == (N, 20)


@pytest.mark.parametrize(
    ("more", "groups"),
    [({"human": TRUTH}, N), ({"human": [1, 2, 3] * 20}, 3), ({"human": TRUTH, "input": "Why?"}, 3)],
)
def test_equal_outputs_are_copies_unless_they_have_no_input_and_their_labels_conflict(more, groups):
    dataset = load(sheet(output=["x", "y", "z"] * 20, **more))
    assert len({*find_groups(dataset.items, (), dataset.labels).numbers(N)}) == groups


def preferences(**more):
    texts = {name: [f"{name} {n}" for n in range(200)] for name in ("prompt", "chosen", "rejected")}
    return pd.DataFrame({"id": range(200)} | texts | more)


def test_the_chosen_text_is_on_either_side_whatever_the_order_of_the_rows():
    frame = preferences(
        chosen_model="big", rejected_model="small", score_chosen=9, score_rejected=2
    )
    dataset = load(frame)
    for item, label in zip(dataset.items.to_dict("records"), dataset.labels["label"], strict=True):
        assert (item[f"output_{label}"], item[f"model_{label}"]) == (f"chosen {item['id']}", "big")
    assert 80 < (dataset.labels["label"] == "a").sum() < 120
    assert "unused score_chosen and score_rejected" in dataset.read.message
    turned = frame[::-1].rename(columns={"chosen": "rejected", "rejected": "chosen"})
    sides = (sorted(rows(each.items, "id", "output_a")) for each in (dataset, load(turned)))
    assert next(sides) == next(sides)


def test_verdicts_beside_chosen_and_rejected_must_name_one_of_them():
    dataset = load(preferences(judge="chosen"))
    assert dataset.verdicts["label"].tolist() == dataset.labels["label"].tolist()
    assert "nothing says which" in refusal(preferences(judge="a"))
