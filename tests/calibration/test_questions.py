"""Which rows of two releases answer the same prompt."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from judgekit.calibration.outcome_codes import ABSENT
from judgekit.calibration.questions import pair_questions, pair_runs, same_outputs
from judgekit.jobs.score.digests import item_digests

NUMBERS = [str(n) for n in range(20)]


def rows(inputs, ids=None, **columns):
    items = pd.DataFrame({"input": inputs, "output": "Done.", **columns})
    rubric = SimpleNamespace(show=tuple(items))
    dataset = SimpleNamespace(items=items.assign(id=""), rubric=rubric, chat_ends={}, read_anew=())
    ids = range(len(items)) if ids is None else ids
    return pd.DataFrame({"id": [f"i{n}" for n in ids], **item_digests(dataset)})


def request(n):
    turns = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": f"Q{n}"}]
    return json.dumps({"messages": turns})


@pytest.mark.parametrize(
    "worded",
    [
        "system: Be kind.\n\nuser: Q{}".format,
        "System: Be kind.\n\nUser: Q{}".format,
        "user: Q{}\n\nassistant calls search: {{}}\n\ntool search: 3\n\nassistant: 3".format,
        "system: Be kind.\n\nuser: Q\n\nassistant: An example.\n\nuser: Q{}".format,
        request,
    ],
)
def test_the_prompt_is_found_whatever_a_release_puts_around_it(worded):
    old, new = rows([f"Q{n}" for n in NUMBERS]), rows([worded(n) for n in NUMBERS[::-1]])
    assert pair_questions(old, new).tolist() == [*range(20)][::-1]


def test_chats_that_open_alike_go_by_their_later_messages_or_else_their_ids():
    def chats(later):
        return [f"user: Hi\n\nassistant: Hello\n\nuser: {each}" for each in later]

    old = rows(chats(NUMBERS))
    assert pair_questions(old, rows(chats(NUMBERS[::-1]))).tolist() == [*range(20)][::-1]
    simulated = rows(chats(f"other {n}" for n in NUMBERS[1:]), ids=NUMBERS[1:])
    assert pair_questions(old, simulated).tolist() == [ABSENT, *range(19)]


def test_a_prompt_with_fewer_runs_than_the_others_lacks_the_rest():
    for old_runs in (1, 3, 5):
        runs = pair_runs(rows(NUMBERS * old_runs), rows((NUMBERS * 3)[:-2]))
        lacking = runs.old[runs.new == ABSENT] % 20
        assert set(lacking) == {18, 19}
        assert len(lacking) / len(runs.new) >= 2 / 60


def test_a_document_that_is_gone_is_no_spare_run():
    old = rows(NUMBERS * 2, context=["easy"] * 20 + ["hard"] * 20)
    new = rows(NUMBERS, context="easy")
    assert (pair_runs(old, new).new == ABSENT).sum() == 20


def test_more_runs_of_some_prompts_give_them_no_more_weight():
    runs = pair_runs(rows(NUMBERS), rows(NUMBERS + NUMBERS[:8] * 4))
    assert set(np.bincount(runs.questions)) == {5}
    assert sorted(runs.new[~runs.reused[1]]) == [*range(52)]


def test_an_output_is_the_same_under_another_system_prompt_but_not_after_other_steps():
    old = rows(["system: A\n\nuser: Q\n\ntool: 1"] * 3)
    inputs = ["system: B\n\nuser: Q\n\ntool: 1"] * 2 + ["system: A\n\nuser: Q\n\ntool: 2"]
    new = rows(inputs, output=["Done.", "Other.", "Done."])
    assert same_outputs(old, new).tolist() == [True, False, False]
