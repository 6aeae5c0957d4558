import hashlib

import pytest

from judgekit.schema.rubric import Criterion, Rubric
from judgekit.store.sheet_keys import KEY_COLUMN, RowKey
from tests.support.loading import content, load, noted, refusal, rows, write

TWO = Rubric(name="two", criteria=[Criterion(name="tone"), Criterion(name="facts")])


@pytest.fixture
def folder():
    write("set/items.csv", "id,input,output\na,q,x\nb,q,y\nc,q,z\n")
    write("set/human.csv", "id,annotator,label\na,ann,pass\nb,ann,fail\n")
    write("set/judges.csv", "id,label\na,pass\nb,pass\n")
    return "set"


def test_ids_are_categories_of_the_items_and_files_have_digests(folder, workplace):
    dataset = load(folder)
    for table in (dataset.labels, dataset.verdicts):
        assert table["id"].cat.categories.tolist() == ["a", "b", "c"]
    assert {file.role: file.sha256 for file in dataset.files} == {
        role: hashlib.sha256((workplace / "set" / f"{stem}.csv").read_bytes()).hexdigest()
        for role, stem in (("items", "items"), ("human", "human"), ("verdicts", "judges"))
    }


def test_further_files_add_labels_and_a_later_rating_replaces_an_earlier(folder):
    write("set/human-ann.jsonl", '{"id": "b", "rater": "ann", "label": "can\'t tell"}\n')
    write("set/human-more.csv", "id,rater,label\nc,bob,N/A\na,ann,\nzz,bob,pass\n")
    write("set/human-notes.md", "not a table")
    dataset = load(folder)
    assert rows(dataset.labels, "id", "rater", "label") == [
        ("a", "ann", "pass"),
        ("b", "ann", "insufficient"),
        ("c", "bob", "na"),
    ]
    assert "1 rating repeated by a later row of the same rater, which was kept: b" in noted(dataset)
    assert "left out 1 row whose id is not in set/items.csv: zz" in noted(dataset)


def test_a_named_part_replaces_the_folders(folder):
    dataset = load(folder, human=[write("new.csv", "id,label\nc,fail\n")])
    assert rows(dataset.labels, "id", "label") == [("c", "fail")]
    assert len(dataset.verdicts) == 2


def test_the_card_names_a_rubric_beside_it(folder):
    write("set/dataset.yaml", "rubric: mine.yaml\nlabelled_by: model\n")
    path = write("set/mine.yaml", "criteria: [{name: good, words: {fine: pass}}]")
    write("set/human.csv", "id,criterion,label\na,whatever,Fine\n")
    dataset = load(folder)
    assert (dataset.rubric.name, dataset.rubric_path) == ("mine", path)
    assert dataset.card.labelled_by == "model"
    assert rows(dataset.labels, "criterion", "label") == [("good", "pass")]


def test_without_an_items_file_meta_serves_and_else_the_ids_seen(folder, workplace):
    (workplace / "set/items.csv").rename("set/meta.csv")
    assert "meta table" in noted(load(folder))
    (workplace / "set/meta.csv").unlink()
    write("set/human.csv", "id,label\na,pass\nd,fail\n")
    assert load(folder).items["id"].tolist() == ["a", "b", "d"]


def test_items_to_score_need_no_id_and_special_columns_are_typed():
    table = "output,hard_case,split,risk,latency_ms\nx,Yes,TEST,High,1500\n,,Dev,,\n"
    dataset = load(items=write("new.csv", table))
    assert rows(dataset.items) == [
        ("1", "x", True, "test", "high", 1.5),
        ("2", "", False, "dev", None, None),
    ]
    assert "numbered from 1" in noted(dataset)
    assert dataset.labels.empty and dataset.verdicts.empty


def test_a_column_that_the_rubric_shows_keeps_its_name():
    rubric = Rubric(name="own", show=["Question", "output"], criteria=[Criterion()])
    items = load(write("x.csv", "id,question,answer\n1,q,a\n"), rubric=rubric).items
    assert list(items) == ["id", "Question", "output"]


LONG = (
    "id,{0},criterion,label\na,{1},tone,pass\na,{1},facts,fail\nb,{1},tone,fail\nb,{1},facts,fail"
)


@pytest.mark.parametrize("rubric", [TWO, None])
def test_a_column_for_each_criterion_equals_the_long_files(rubric):
    human = write("h.csv", LONG.format("rater", "human"))
    verdicts = write("j.csv", LONG.format("judge", "gpt"))
    expected = content(load(human=[human], verdicts=[verdicts], rubric=rubric))
    wide = write("wide.csv", "id,Tone,facts,notes\na,pass,fail,\nb,fail,fail,\n")
    assert content(load(human=[wide], verdicts=[verdicts], rubric=rubric)) == expected
    named = write("named.csv", "id,judge,tone,facts\na,gpt,pass,fail\nb,gpt,fail,fail\n")
    assert content(load(human=[human], verdicts=[named], rubric=rubric)) == expected
    header = "id,human_tone,human_facts,judge_gpt_tone,judge_gpt_facts"
    one = write("one.csv", f"{header}\na,1,0,1,0\nb,0,0,0,0\n")
    assert content(load(one, rubric=rubric)) == expected


def test_one_long_table_equals_one_wide_table():
    wide = "id,topic,human_1,human_2,judge_gpt\na,x,pass,fail,pass\nb,y,fail,,\n"
    long = (
        "id,topic,rater,judge,label\na,x,human_1,,pass\na,x,human_2,,fail\na,x,,gpt,pass\n"
        "b,y,human_1,,fail\nb,y,,gpt,\n"
    )
    dataset = load(write("wide.csv", wide))
    assert rows(dataset.verdicts, "judge", "status") == [("gpt", "ok"), ("gpt", "invalid")]
    assert content(load(write("long.csv", long))) == content(dataset)


def test_a_judges_reasoning_in_a_wide_table_is_no_judge():
    dataset = load(write("x.csv", "id,human,human_notes,judge,judge_reasoning\na,1,hm,1,Fine.\n"))
    assert rows(dataset.verdicts, "judge", "label", "reasoning") == [("judge", "pass", "Fine.")]
    assert rows(dataset.labels, "rater") == [("human",)]


def test_files_that_name_no_rater_are_not_taken_for_one_rater():
    files = [write(f"human-{name}.csv", "id,label\na,pass\n") for name in ("ann", "bob")]
    assert load(human=files).labels["rater"].tolist() == ["ann", "bob"]


def test_no_failure_of_a_recorded_judge_becomes_a_label():
    table = (
        "id,label,status\na,pass,\nb,fail,ok\nc,,\nd,maybe,\ne,insufficient_evidence,\n"
        "f,fail,error\ng,ERROR,\nh,,ok\n"
    )
    dataset = load(verdicts=[write("v.csv", table)], scale="binary")
    assert rows(dataset.verdicts, "status", "label", "reason") == [
        ("ok", "pass", None),
        ("ok", "fail", None),
        ("invalid", None, "empty"),
        ("invalid", None, "off_scale"),
        ("insufficient", None, None),
        ("error", None, None),
        ("error", None, None),
        ("invalid", None, "empty"),
    ]
    assert "1 verdict off the scale counted as invalid: maybe (first in row 5)" in noted(dataset)


def test_raw_replies_without_a_label_column_are_left_to_be_parsed():
    verdicts = load(verdicts=[write("v.csv", "id,raw\na,Yes indeed\nb,\n")]).verdicts
    assert rows(verdicts, "status", "raw") == [(None, "Yes indeed"), ("invalid", None)]


def test_a_calls_details_are_carried():
    table = (
        'id,label,reason,p1,p2,p3,input_tokens,cost,latency\na,3,Good.,0.1,0.2,0.7,"1,200",0.5,2'
    )
    verdicts = load(verdicts=[write("v.csv", table)], scale="1-3").verdicts
    columns = ("reasoning", "p:1", "p:3", "input_tokens", "cost", "latency")
    assert rows(verdicts, *columns) == [("Good.", 0.1, 0.7, 1200, 0.5, 2)]


@pytest.mark.parametrize(
    ("written", "scale", "kind", "labels"),
    [
        ("0|1|1", None, "binary", "fail|pass|pass"),
        ("2|4.0|5", None, "ordinal", "2|4|5"),
        ("Model A|draw|B", None, "pairwise", "a|tie|b"),
        ("Bug|idea|bug", None, "categorical", "bug|idea|bug"),
        ("0|1|1", "0-3", "ordinal", "0|1|1"),
        ("LOW|high|low", "low,mid,high", "categorical", "low|high|low"),
        ("1|2|0", "1=a,2=b,0=tie", "pairwise", "a|b|tie"),
    ],
)
def test_the_scale_is_inferred_and_stated_unless_it_is_given(written, scale, kind, labels):
    dataset = load(write("x.csv", "human\n" + written.replace("|", "\n")), scale=scale)
    assert dataset.rubric.criteria[0].kind == kind
    assert dataset.labels["label"].tolist() == labels.split("|")
    assert (kind in noted(dataset)) == (scale is None)


def test_an_ordinal_scale_has_every_point_from_the_lowest_to_the_highest():
    dataset = load(write("x.csv", "human,judge\n2,1\n5,5\n4,99\n"))
    assert dataset.rubric.criteria[0].labels == ("1", "2", "3", "4", "5")


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("items", "id,output\na,x\nb,y\na,z\n", 'row 4: the id "a" is already that of row 2'),
        ("items", "id,output\na,x\n ,y\n", "row 3: the id is empty"),
        ("items", "id,output\n", "there are no items"),
        ("human", "Title\n\nid,label\na,pass\nc,fail\nb,pas\n", 'row 6: "pas" is not a label'),
        ("human", "id,label\na,pass\nc,fail\nb,pas\n", 'Did you mean "pass"?'),
        ("human", "id,label\n1,pass\n2,fail\n", "ids (1, 2) is in set/items.csv (a, b, c)"),
        ("human", "id,notes\na,fine\n", 'no "label" column among id, notes'),
        ("human", "key,label\na,pass\n", "--column id=HEADER"),
        ("human", "id,ann,bob\na,pass,fail\n", "ann, bob all hold labels"),
        ("human", "id,label\na,0.3\nb,0.9\n", "no scale fits"),
        ("human", "id,label\na,1\nb,2\n", "do not show their scale"),
        ("judges", "id,label\na,good\nb,bad\nc,pass\n", 'row 2: "good" is not a label'),
        ("judges", "id,label,status\na,pass,fine\n", '"fine" is not a status'),
    ],
)
def test_bad_input_names_the_file_the_row_and_the_cause(folder, name, table, message):
    write(f"set/{name}.csv", table)
    said = refusal(folder)
    assert said.startswith(f"set/{name}.csv") and message in said


@pytest.mark.parametrize("rubric", [None, "pairwise-preference"])
def test_numbers_for_pairs_are_never_guessed(rubric):
    path = write("x.csv", "output_a,output_b,human\nx,y,1\nx,y,2\nx,y,0\n")
    assert "tie" in refusal(path, rubric=rubric)


def test_labels_and_verdicts_that_share_no_id_show_both_sides():
    human, verdicts = write("h.csv", "id,label\n007,pass"), write("v.csv", "id,label\n7,pass")
    assert "h.csv: none of its ids (007) is in v.csv (7)" in refusal(
        human=[human], verdicts=[verdicts]
    )


def test_labels_must_say_which_of_several_criteria_they_are_for(folder):
    assert 'Add a "criterion" column' in refusal(folder, rubric=TWO)


def test_a_label_column_beside_a_column_of_verdicts_is_not_guessed():
    assert "--column human=label" in refusal(write("x.csv", "id,label,judge\na,pass,fail\n"))


def test_one_id_for_two_texts_is_refused_in_a_long_table():
    path = write("x.csv", "id,output,rater,label\na,x,ann,pass\na,y,bob,pass\n")
    assert 'row 3: an earlier row has the id "a" with another output' in refusal(path)


def test_a_name_that_is_nothing_gets_a_hint(folder):
    assert 'Did you mean "nq301"?' in refusal("nq310")
    assert 'Did you mean "human.csv"?' in refusal("set/humans.csv")


def test_a_status_that_is_not_a_judges_stays_a_slice():
    dataset = load(write("x.csv", "id,status,human,judge\na,open,pass,pass\n"))
    assert rows(dataset.items) == [("a", "open")]
    failed = load(write("x.csv", "id,status,human,judge\na,error,pass,fail\n"))
    assert rows(failed.verdicts, "status", "label") == [("error", None)]


def test_ids_that_pandas_saved_as_floats_still_match():
    items, human = write("i.csv", "id,output\n7,x\n"), write("h.csv", "id,label\n7.0,pass\n")
    assert rows(load(items=items, human=[human]).labels, "id") == [("7",)]


def test_a_blank_in_the_labelling_pages_log_takes_a_label_back(folder):
    write("set/human-ann.jsonl", '{"id": "b", "rater": "ann", "label": "", "time": "noon"}\n')
    assert rows(load(folder).labels, "id") == [("a",)]


def test_a_file_of_labels_supplies_slices_where_no_items_are_given():
    human = write("h.csv", "id,topic,label,notes\na,billing,pass,unsure\n")
    verdicts = write("v.csv", "id,label,cached\na,pass,true\nb,fail,false\n")
    assert rows(load(human=[human], verdicts=[verdicts]).items) == [("a", "billing"), ("b", None)]


def test_an_item_named_like_a_row_of_totals_is_kept():
    assert load(write("x.csv", "id,human,judge\nmax,,pass\nsum,,fail\n")).items["id"].size == 2


def test_a_filled_sheet_adds_its_labels_unswapped_and_names_its_sample():
    write("pairs/items.csv", "id,output_a,output_b\np,x,y\n")
    key = RowKey("3f2a", "p", "ba", ("overall",), "").encode()
    write("pairs/human-3f2a.csv", f"output_a,output_b,label,{KEY_COLUMN}\ny,x,A,{key}\n")
    dataset = load("pairs")
    assert (rows(dataset.labels, "id", "label"), dataset.samples) == ([("p", "b")], ("3f2a",))
