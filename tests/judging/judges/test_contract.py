"""What every kind of judge owes its callers. A new kind adds one line to `EXAMPLES`."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.data.dataset import load_dataset
from judgekit.jobs.judges import named_runner, open_session
from judgekit.judging.judges.hosted import HostedRunner
from judgekit.judging.judges.protocol import Judged, JudgeRunner, Traits
from judgekit.judging.judges.registry import KINDS, runner_for
from judgekit.options import CallOptions
from judgekit.schema.dataset import Sources
from judgekit.schema.judge import Instrument, Judge
from judgekit.schema.tables import CALL_COLUMNS, STATUSES
from tests.support.direct import DirectEndpoint
from tests.support.judging import downloaded
from tests.support.project import over_http, right, sums, write_sums


class ToyJudge(JudgeRunner):
    """A whole kind of judge. `toy/N` passes a sum that is off by at most N."""

    traits = Traits(deterministic=True)

    def check(self, items, session):
        if "output" not in items:
            raise judgekit.InputError("The toy judge needs outputs.")

    def grade(self, items, session):
        slack = int(self.instrument.judge.model.removeprefix("toy/"))
        asked, given = (items[n].str.extract(r"(\d+)")[0].astype(int) for n in ("input", "output"))
        label = ((given - asked - 1).abs() <= slack).map({True: "pass", False: "fail"})
        (criterion,) = self.instrument.rubric.criteria
        fixed = {"judge": self.title, "criterion": criterion.name, "order": "", "repeat": 0}
        return Judged(items[["id"]].assign(**fixed, status="ok", label=label))


LOCAL = pytest.param("local/", marks=pytest.mark.integration)
EXAMPLES = {
    "": lambda url: Judge(model="openai/judge", api_base=url),
    "local/": lambda url: f"local/{downloaded('google/flan-t5-small')}",
    "python:": lambda url: "python:tests.support.project:right",
    "recorded/": lambda url: "recorded/theirs",
    "fitted/": lambda url: Judge(
        model="fitted/cuts", members=[EXAMPLES[""](url)], fits={"correct": {"cuts": {"pass": 0.5}}}
    ),
    "panel/": lambda url: Judge(
        model="panel/majority", members=[EXAMPLES[kind](url) for kind in ("", "recorded/", "toy/")]
    ),
    "cascade/": lambda url: Judge(
        model="cascade/confidence", members=["toy/0", EXAMPLES[""](url)], escalate={"below": 2}
    ),
    "toy/": lambda url: "toy/0",
}


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    monkeypatch.setitem(KINDS, "toy/", ToyJudge)


@dataclass
class Case:
    runner: JudgeRunner
    items: pd.DataFrame
    session: object
    endpoint: DirectEndpoint

    def verdicts(self, items, runner=None):
        calls = (runner or self.runner).grade(items, self.session).calls
        return sorted(calls[["id", "status", "label"]].astype(str).itertuples(index=False))


@pytest.fixture(params=[LOCAL if kind == "local/" else kind for kind in EXAMPLES])
def case(request):
    folder = write_sums(count=6)
    recorded = sums(6).assign(judge="theirs").rename(columns={"human": "label"})
    recorded[["id", "judge", "label"]].to_csv(folder / "judges.csv", index=False)
    dataset, options = load_dataset(Sources(folder)), CallOptions()
    with DirectEndpoint(over_http(right)) as endpoint, open_session(options, dataset) as s:
        runner = named_runner(EXAMPLES[request.param](endpoint.url), dataset.rubric, options)
        assert isinstance(runner, KINDS.get(request.param, HostedRunner))
        yield Case(replace(runner, title="its title"), dataset.items, s, endpoint)


def test_every_kind_has_an_example():
    assert set(EXAMPLES) == {"", *KINDS}


def test_each_item_asked_for_gets_a_verdict_on_the_scale_and_no_other_does(case):
    some = case.items[1:4].reset_index(drop=True)
    before = some.copy()
    case.runner.check(some, case.session)
    judged = case.runner.grade(some, case.session)
    calls = judged.calls
    assert set(CALL_COLUMNS) <= set(calls)
    assert sorted(calls["id"]) == sorted(some["id"])
    assert (set(calls["judge"]), set(calls["criterion"])) == ({"its title"}, {"correct"})
    assert calls["status"].isin(STATUSES).all()
    assert calls["label"].isin(["pass", "fail"]).tolist() == (calls["status"] == "ok").tolist()
    assert case.runner.why_incomplete(judged) is None
    pd.testing.assert_frame_equal(some, before)


def test_its_stored_description_gives_the_same_judge_whatever_the_order_of_rows(case):
    stored = Instrument.model_validate_json(case.runner.instrument.model_dump_json())
    again = runner_for(stored)
    assert stored.fingerprint == case.runner.instrument.fingerprint
    assert again.version(case.session) == case.runner.version(case.session)
    assert again.needs_trust(CallOptions()) == case.runner.needs_trust(CallOptions())
    backwards = case.items[::-1].reset_index(drop=True)
    assert case.verdicts(backwards, again) == case.verdicts(case.items)


def test_a_preview_calls_nothing_and_foretells_the_calls(case):
    case.runner.check(case.items, case.session)
    preview = case.runner.preview(case.items, case.session)
    assert case.endpoint.requests == []
    calls = case.runner.grade(case.items, case.session).calls
    assert bool(case.endpoint.requests) == case.runner.traits.billed
    if preview:
        assert (preview.judge, preview.calls, preview.cached) == ("its title", len(calls), 0)


def test_what_was_paid_for_is_reused_within_a_scope_only(case):
    for session in (case.session, case.session, case.session.scoped("afresh")):
        case.runner.grade(case.items, session)
    assert len(case.endpoint.requests) == 2 * len(case.items) * case.runner.traits.billed


def test_a_new_kind_is_validated_audited_and_scores():
    folder = write_sums()
    assert judgekit.validate(folder, judge="toy/1", report=False).decision == "fail"
    certificate = judgekit.validate(folder, judge="toy/0").certificate
    assert Path(certificate).name == "sums--toy-0.json"
    assert judgekit.audit(certificate).decision == "stable"
    assert judgekit.audit(certificate, judge="toy/1", report=False).decision == "drift"
    scores = judgekit.score(sums(30, first=500).drop(columns="human"), certificate=certificate)
    assert (scores.calibrated, scores.results[0].raw.value) == (True, pytest.approx(2 / 3))
