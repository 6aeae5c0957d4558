import shutil
from pathlib import Path

import pandas as pd
import pytest

from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from tests.support.labelling import sums, write_dataset

ITEMS = pd.DataFrame(
    {"id": f"={n:03}", "input": f"Q{n // 4}", "output": str(n), "group": f"g{n // 4}"}
    for n in range(200)
)
LABELS = ITEMS[["id"]][:80].assign(label="pass")


def sides(folder):
    return load_dataset(Sources(folder)).items.set_index("id")["split"].sort_index()


def test_groups_stay_together_and_both_sides_get_their_share_of_labels(cli):
    folder = write_dataset("set", ITEMS, human=LABELS)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = cli("labels", "split", "set", "--json").json
    assert result["dev"] == {"items": 60, "groups": 15, "labelled": 24}
    assert sides("set").value_counts().to_dict() == {"test": 140, "dev": 60}
    assert sides("set").groupby(ITEMS["group"].to_numpy()).nunique().eq(1).all()
    assert all(path.read_bytes() == content for path, content in before.items())


def test_the_seed_decides_and_the_order_of_rows_does_not(cli, monkeypatch):
    for name, items, seed in (("a", ITEMS, 0), ("b", ITEMS[::-1], 0), ("c", ITEMS, 1)):
        monkeypatch.setenv("JUDGEKIT_HOME", f"home-{name}")
        cli("labels", "split", write_dataset(name, items.drop(columns="group")), "--seed", seed)
        shutil.rmtree("certificates/ledger")
    assert sides("a").equals(sides("b")) and not sides("a").equals(sides("c"))


def test_a_split_is_redrawn_only_by_force_and_the_old_one_is_kept(cli):
    cli("labels", "split", write_dataset("set", ITEMS))
    old = Path("set/split.csv").read_bytes()
    refused = cli("labels", "split", "set", "--seed", 1)
    assert refused.code == 2 and "--force" in refused.err
    assert "redrawn" in cli("labels", "split", "set", "--seed", 1, "--force").out
    assert Path("set/split-before-1.csv").read_bytes() == old != Path("set/split.csv").read_bytes()


def test_new_items_join_their_group_and_old_ones_keep_their_side(cli):
    cli("labels", "split", write_dataset("set", ITEMS[:100:2]))
    old = sides("set")
    ITEMS.to_json("set/items.jsonl", orient="records", lines=True)
    cli("labels", "split", "set", "--seed", 5)
    new = sides("set")
    assert new[old.index].equals(old) and new.notna().all()
    assert new.groupby(ITEMS["group"].to_numpy()).nunique().eq(1).all()


def test_one_table_becomes_a_new_dataset_that_validates_on_test(cli):
    ITEMS.assign(human=[1, 2, 3, 3] * 50, judge=[1, 2, 3, 2] * 50).to_csv("all.csv", index=False)
    assert "--out" in cli("labels", "split", "all.csv").err
    assert cli("labels", "split", "all.csv", "--out", "set").code == 0
    before, after = (load_dataset(Sources(name)) for name in ("all.csv", "set"))
    assert after.rubric == before.rubric
    pd.testing.assert_frame_equal(after.items.drop(columns="split"), before.items)
    pd.testing.assert_frame_equal(after.labels, before.labels)
    pd.testing.assert_frame_equal(after.verdicts, before.verdicts)
    assert cli("validate", "set", "--json", "--no-report").json["results"][0]["n"] == 140
    assert "nothing is overwritten" in cli("labels", "split", "all.csv", "--out", "set").err


def test_samples_come_from_the_test_side(cli):
    cli("labels", "split", write_dataset("set", ITEMS))
    result = cli("labels", "sample", "set", "--n", 500, "--csv", "--json").json
    assert result["n"] == 140


def test_a_single_group_cannot_be_split(cli):
    outcome = cli("labels", "split", write_dataset("set", ITEMS.assign(group="one")))
    assert outcome.code == 2 and "too few groups" in outcome.err


def test_a_side_that_is_neither_is_named_by_row():
    write_dataset("set", ITEMS, split={"id": ["=000", "=001"], "split": ["Dev", "train"]})
    with pytest.raises(InputError, match=r'split\.csv, row 3: the split is "train"'):
        sides("set")


def test_rows_of_a_split_that_match_no_item_are_named():
    sums()
    Path("sums/split.csv").write_text("id,split\n7,dev\n100,test\n")  # a spreadsheet made 007 a 7
    assert "left out 1 row whose id is no item's: 7." in " ".join(
        load_dataset(Sources("sums")).notes
    )


def test_the_next_step_asks_for_a_judge_where_none_is_recorded(cli):
    out = cli("labels", "split", write_dataset("set", ITEMS, human=LABELS)).out
    assert "judgekit validate set --judge JUDGE --split dev\n" in out
