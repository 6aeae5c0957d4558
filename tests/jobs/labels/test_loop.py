"""`labels serve` with a judge or a run: it serves what a test draws, until that has decided."""

import json
import time
from _thread import interrupt_main
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from queue import Queue
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest

from judgekit.jobs.labels.goals.goal import Standing
from judgekit.jobs.labels.page.label_book import open_book
from judgekit.jobs.labels.page.loop import LabellingLoop
from judgekit.jobs.labels.page.open_loop import open_loop, run_to_decide
from judgekit.options import ServeOptions
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from tests.support.direct import DirectEndpoint
from tests.support.endpoint import Answer, verdict
from tests.support.labelling import Visitor, graded
from tests.support.settling import outputs


@dataclass
class Counting:
    """A goal that passes at so many labelled items, and whose forecast moves with every fail."""

    needed: int = 100
    obstacle: str | None = None
    drawn: dict = field(default_factory=dict)

    def draw(self, count, labels):
        new = [f"g{len(self.drawn) + each}" for each in range(count)]
        self.drawn |= dict.fromkeys(new)
        return new

    def standing(self, labels):
        left = self.needed - labels["id"].nunique()
        if left <= 0:
            return Standing("pass", 0)
        fails = int((labels["label"] == "fail").sum())
        return Standing(left=left + fails, obstacle=self.obstacle if len(labels) else None)


def loop_on(goal, **options):
    folder = "graded" if Path("graded").exists() else graded(count=60)
    return Visitor(
        None, session=LabellingLoop(open_book(Sources(folder), None, []), goal, **options)
    )


def label(rater, label="pass"):
    rater.label(label)
    rater.session.step()
    return rater.do("card")


def test_the_count_moves_only_every_25_labels_even_over_a_restart():
    ada = loop_on(goal := Counting())
    assert [label(ada, "fail" if n % 5 else "pass")["left"] for n in range(30)] == [100] * 24 + [
        95
    ] * 6
    assert ada.card["total"] is None
    for _ in range(6):
        ada.do("undo"), ada.session.step()
    assert [label(ada, "fail")["left"] for _ in range(3)] == [95] * 3
    assert loop_on(goal).card["left"] == 95


def test_a_skipped_item_comes_back_and_goes_to_others_at_once():
    ada = loop_on(Counting(), raters_per_item=1)
    skipped = ada.input
    ada.do("skip"), ada.session.step()
    assert [label(ada)["again"] for _ in range(3)] == [False, False, True]
    assert ada.input == skipped
    ada.do("skip")
    assert ada.joined_by("Bo").input == skipped


def test_an_item_that_holds_up_the_test_goes_to_a_faster_rater():
    ada = loop_on(Counting(), raters_per_item=1)
    bo = ada.joined_by("Bo")
    assert ada.input in [label(bo)["texts"][0]["text"] for _ in range(27)]


def test_no_label_is_taken_once_the_test_has_stopped():
    ada = loop_on(Counting(needed=2))
    bo = ada.joined_by("Bo")
    label(ada), label(ada)
    assert bo.label("fail")["state"] == "waiting" and not ada.card["can_undo"]
    assert list(ada.session.book.labels()["rater"]) == ["Ada", "Ada"]


def test_the_loop_waits_for_as_many_raters_as_were_asked_for():
    ada = loop_on(Counting(needed=1), raters_per_item=2)
    label(ada)
    assert ada.session.takes_labels and "wait for more raters" in ada.session.forecast
    label(ada.joined_by("Bo"))
    assert not ada.session.takes_labels


def test_the_loop_waits_for_a_ruling_where_the_raters_split_evenly():
    ada = loop_on(Counting(needed=2))
    label(ada), label(ada.joined_by("Bo"), "fail"), label(ada)
    assert ada.session.takes_labels and "split evenly on 1 item" in ada.session.forecast
    label(ada.joined_by("Cy", token="token", view="adjudicate"))
    assert not ada.session.takes_labels


def test_an_obstacle_stops_the_loop_when_what_was_drawn_is_labelled():
    ada = loop_on(goal := Counting(obstacle="Too close."))
    assert [label(ada)["state"] for _ in goal.drawn.copy()] == ["labelling", "waiting"]
    assert not ada.session.takes_labels


@contextmanager
def opened(dataset, **options):
    options = ServeOptions(dataset, **options)
    with open_loop(run_to_decide(options), options) as decision:
        yield Visitor(None, session=decision.loop)


def test_a_restart_redraws_nothing_and_a_second_server_is_refused():
    with opened(graded(), judge="recorded/oracle") as ada:
        told = [label(ada) for _ in range(3)]
        drawn = [item.id for item in ada.session.queue]
        with pytest.raises(InputError, match="Another `labels serve`"), opened("graded", judge="x"):
            pass
    assert not any(word in json.dumps(told) for word in ("oracle", "verdict", '"fail"', "sample"))
    with opened("graded", judge="recorded/oracle") as again:
        assert [item.id for item in again.session.queue][: len(drawn)] == drawn
        assert (again.card["key"], again.card["done"]) == (told[-1]["key"], 3)


def test_a_rubric_that_raters_never_saw_is_not_certified():
    options = ServeOptions(graded(), judge="recorded/oracle")
    with open_loop(run_to_decide(options), options) as decision:
        assert decision.last_run().judge == "recorded/oracle"
        rubric = Path("graded/rubric.yaml")
        rubric.write_text(rubric.read_text().replace("right?", "polite?"))
        with pytest.raises(InputError, match="edited during the labelling"):
            decision.last_run()


def test_items_that_came_after_the_split_are_named(cli):
    graded(count=30)
    Path("graded/split.csv").write_text("id,split\n" + "".join(f"g{n},test\n" for n in range(28)))
    told = cli("labels", "serve", "graded", "--judge", "recorded/oracle", "--dry-run", "--json")
    (warning,) = told.json["warnings"]
    assert "2 items in neither dev nor test (g28, g29). `judgekit labels split graded`" in warning


def test_the_pool_grows_until_a_rare_verdict_has_enough_items(monkeypatch):
    monkeypatch.setattr("judgekit.jobs.labels.page.judged_pool.AT_A_TIME", 100)
    asked = []

    def judge(input, output):
        asked.append(input)
        return "fail" if int(input[1:]) % 30 == 0 else "pass"

    with opened(graded(count=1000, recorded=False), judge=judge) as ada:
        assert ada.card["state"] == "labelling"
    assert len(asked) == len(set(asked)) and len(asked) in (200, 300, 400, 500)


@pytest.fixture
def rater(monkeypatch):
    """Stands in for the browser that the command opens. Gives the last thing that it was told."""
    told = Queue()

    def visit(address):
        def ask(route, **fields):
            body = json.dumps({"browser": "one", "rater": "Ada"} | fields).encode()
            request = Request(address + route, body, {"Origin": address.rsplit("/", 2)[0]})
            with build_opener(ProxyHandler({})).open(request, timeout=30) as reply:
                return json.load(reply)

        card = ask("card")
        for _ in range(2000):
            if card["outcome"]:
                told.put(card)
                return
            if card["at"] is None:
                time.sleep(0.05)
                card = ask("card")
                continue
            answer = "pass" if card["texts"][-1]["text"].startswith(("GOOD", "right")) else "fail"
            shown = {"at": card["at"], "key": card["key"], "criterion": card["active"]}
            card = ask("label", label=answer, **shown)

    def visit_or_stop(address):
        try:
            visit(address)
        finally:
            if told.empty():  # the command would wait for labels for ever
                interrupt_main()

    monkeypatch.setattr("webbrowser.open", visit_or_stop)
    return lambda: told.get(timeout=30)


def test_a_validation_is_continued_until_its_judge_fails(cli, rater):
    graded(wrong_every=2)
    Path("graded/human.csv").write_text("id,label\ng0,fail\ng2,pass\ng3,fail\n")
    assert cli("validate", "graded", "--min", "kappa=0.7", "--no-report").code == 3
    ended = cli("labels", "serve", "last", "--json", "--no-report")
    card = rater()
    assert (ended.code, ended.json["decision"], card["outcome"]["decision"]) == (1, "fail", "fail")
    assert ended.json["results"][0]["gate"][0]["threshold"] == 0.7 and card["done"] < 100


def test_a_drop_that_the_judge_missed_is_settled_on_the_page(cli, rater):
    good, changed = np.ones(200, bool), np.arange(200) < 100
    Path("r.yaml").write_text("name: r\ncriteria: [{name: right}]")
    outputs(good).to_csv("old.csv", index=False)
    outputs(~changed, judged=good).to_csv("new.csv", index=False)
    score = ("score", "new.csv", "--rubric", "r.yaml", "--uncalibrated", "--no-report")
    cli(*score)
    assert "no gate that labels could settle" in cli("labels", "serve", "last").err
    cli(*score, "--against", "old.csv", "--max-drop", "0.02")
    assert "--min does not apply" in cli("labels", "serve", "last", "--min", "score=0.1").err
    ended = cli("labels", "serve", "last", "--json", "--no-report")
    card = rater()
    assert (ended.code, ended.json["command"], card["outcome"]["decision"]) == (1, "score", "fail")
    assert card["done"] < 100


def test_the_cost_is_said_first_and_the_limit_holds(cli, rater):
    graded(count=40, recorded=False)
    with DirectEndpoint(Answer(verdict("pass"), tokens=(1000, 500))) as endpoint:
        serve = ("labels", "serve", "graded", "--judge", "openai/gpt-4o-mini")
        serve += ("--api-base", endpoint.url)
        assert "40 calls, likely costing" in cli(*serve, "--dry-run").out
        assert not endpoint.requests and not list(Path("graded").glob("sample*"))
        stopped = cli(*serve, "--max-cost", "0.005")
    assert stopped.code == 4 and 0 < len(endpoint.requests) < 40
    assert 0 <= stopped.err.index("40 calls, at") < stopped.err.index("budget")


@pytest.mark.parametrize(
    ("flags", "refusal"),
    [
        (["--min", "kappa=0.5"], "--min is for labelling until a gate is decided"),
        (["--dry-run"], "--dry-run is for"),
        (["--json"], "--json is for"),
        (["--judge", "recorded/oracle", "--overlap"], "--overlap picks items itself"),
        (["--judge", "recorded/oracle", "--min", "kapa=0.5"], "kappa"),
        (["--judge", "recorded/oracle", "--probe"], "only recorded"),
    ],
)
def test_what_would_be_ignored_or_fail_later_is_refused_before_a_label(cli, rater, flags, refusal):
    refused = cli("labels", "serve", graded(count=30), *flags)
    assert refused.code == 2 and refusal in " ".join(refused.err.split())


def test_the_few_items_that_an_abandoned_test_left_are_no_forecast():
    with opened(folder := graded(), judge="recorded/oracle") as ada:
        label(ada)
    (verdicts,) = Path(folder).glob("judges.*")
    verdicts.write_text(verdicts.read_text().replace("pass", "fail", 200))
    with opened(folder, judge="recorded/oracle") as again:
        assert "no telling yet" in again.session.forecast
