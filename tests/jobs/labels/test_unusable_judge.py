"""A judge whose replies cannot be read costs few calls and no labels, and is asked anew."""

import pytest

import judgekit
from judgekit.jobs.judges import named_runner, open_session
from judgekit.jobs.labels.page.judged_pool import JudgedPool
from judgekit.options import CallOptions
from judgekit.schema.rubric import Rubric
from tests.support import changing
from tests.support.project import right, sums, write_sums
from tests.support.serving import SUMS


@pytest.fixture
def model(monkeypatch):
    model = changing.serve(monkeypatch)
    model.kind = "garbled"

    def reply(self, item):
        return "Who knows?" if self.kind == "garbled" else right(item)

    monkeypatch.setattr(changing.Model, "passes", reply)
    return model


def judge_pool():
    items, options = sums(100).drop(columns="human"), CallOptions()
    runner = named_runner(changing.JUDGE, Rubric.model_validate(SUMS), options)
    with open_session(options) as session:
        pool = JudgedPool(runner, items, items["id"][:0], session)
        pool.judge_more()
        return pool.calls


def test_the_pool_stops_at_the_first_replies_and_asks_for_them_again(model):
    with pytest.raises(judgekit.InputError, match=r"20 of 20 replies .* One was: .*Who knows"):
        judge_pool()
    assert model.calls == 20
    model.kind = "right"
    assert (judge_pool()["status"].tolist(), model.calls) == (["ok"] * 100, 120)
    assert (len(judge_pool()), model.calls) == (100, 120)


def test_two_cached_replies_do_not_outlast_the_fix(model):
    def readable():
        result = judgekit.validate(write_sums(count=2), judge=changing.JUDGE, report=False)
        return result.results[0].counts.ok

    assert readable() == 0
    model.kind = "right"
    assert readable() == 2
