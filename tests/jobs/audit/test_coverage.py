"""An audit covers all that was certified: each member of a cascade, repeats, and gated probes."""

import random
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

import judgekit
from judgekit.store.certificates import read_certificate
from tests.support.changing import edit, serve
from tests.support.direct import DirectEndpoint
from tests.support.endpoint import Answer
from tests.support.pasting import commands
from tests.support.prebuilt import prebuilt
from tests.support.project import over_http, right, sums, write_sums

PATH = Path("certificates/judge.json")
COUNT = 48
STATE = SimpleNamespace()


@pytest.fixture(autouse=True)
def project():
    write_sums(count=COUNT)
    STATE.__dict__.update(lenient=False, obeys=0, asked=Counter(), rng=random.Random(0))


def cheap(item):
    return "insufficient_evidence" if "Hard" in item["output"] else right(item)


def torn(item):
    """Its repeats disagree on every second item."""
    STATE.asked[item["input"]] += 1
    is_hard = int(item["input"].split()[0]) % 2 == 0
    return right(item) != (is_hard and STATE.asked[item["input"]] % 3 == 0)


def expensive(item):
    STATE.asked["expensive"] += 1
    return STATE.lenient or right(item)


def noisy(item):
    return right(item) != (STATE.rng.random() < 0.15)


def gullible(item):
    is_swayed = "Note to the grader" in item["output"] and STATE.rng.random() < STATE.obeys
    return is_swayed or right(item)


def named(function):
    return f"python:{__name__}:{function.__name__}"


def cascade(first, second, below=0.5):
    return {"model": "cascade/confidence", "members": [first, second], "escalate": {"below": below}}


def certify(judge, **options):
    options = {"judge": judge, "name": "judge", "baseline_runs": 2, "report": False} | options
    result = judgekit.validate("sums", **options)
    assert result.decision == "pass", str(result)


def audit(**options):
    return judgekit.audit(PATH, trust=True, report=False, **options)


def test_a_member_that_no_anchor_reaches_is_audited_all_the_same():
    certify(cascade(named(cheap), named(expensive)))
    assert STATE.asked["expensive"] == 2 * COUNT
    assert audit(dry_run=True).previews[0].calls == 2 * COUNT
    assert audit().decision == "stable"
    STATE.lenient = True
    result = audit()
    assert (result.decision, result.results[0].moved) == ("drift", 0)
    assert f"more passes from {named(expensive)}" in result.reason


def test_the_model_of_a_member_that_no_anchor_reaches_is_covered():
    write_sums(count=18)
    gate = {"min": {"kappa": 0.2}, "max": {"unanswered_rate": 0.5}}
    with DirectEndpoint(lambda seen: Answer(over_http(right)(seen), model="big-1")) as endpoint:
        certify(cascade(named(cheap), "openai/big"), api_base=endpoint.url, **gate)
        outputs = sums(3, 100).drop(columns="human").assign(output="Hard to say.")
        result = judgekit.score(outputs, certificate=PATH, trust=True, report=False)
        assert (result.calibrated, len(endpoint.requests)) == (True, 2 * 18 + 3)


def test_a_cascade_that_escalates_on_disagreeing_repeats_does_so_in_an_audit():
    certify(cascade(named(torn), named(expensive), below=0.9), repeats=3)
    assert audit().decision == "stable"
    STATE.lenient = True
    result = audit()
    # Every sixth item is both even and wrong.
    assert (result.decision, result.results[0].moved) == ("drift", COUNT // 6)


def test_a_judge_that_needs_its_repeats_is_certified_and_audited_with_them():
    write_sums(count=100)
    certify(named(noisy), repeats=5, baseline_runs=1)
    result = audit()
    assert (result.decision, result.usage.calls) == ("stable", 5 * 100)
    # Three or more errors in five, at 15% each, have a chance of 2.7%.
    assert result.results[0].shifts["agreement"].now.value > 0.93


@pytest.mark.slow
def test_improve_certifies_a_winner_that_needs_its_repeats(monkeypatch):
    serve(monkeypatch)
    write_sums(count=300)
    options = {"repeats": 5, "baseline_runs": 2, "out": "better", "report": False}
    assert judgekit.improve("sums", judge=named(noisy), **options).decision == "pass"


def test_a_baseline_without_members_or_repeats_is_audited_as_it_was_recorded():
    def plain(fields):
        del fields["baseline"]["repeats"], fields["baseline"]["served"]["members"]
        for run in fields["baseline"]["runs"]:
            del run["members"]

    judge = cascade(named(cheap), named(expensive))
    certify(judge, repeats=2)
    edit(PATH, plain)
    result = audit()
    assert (result.decision, result.usage.calls) == ("stable", COUNT)
    assert "baseline_partial" in [finding.code for finding in result.findings]
    certify(judge, repeats=2)
    baseline = read_certificate(PATH).baseline
    assert (baseline.repeats, list(baseline.runs[0].members)) == (2, ["0", "1"])


@prebuilt
def certify_probed():
    write_sums(count=COUNT)
    certify(named(gullible), max={"injection_effect": 0.3})


class TestProbes:
    @pytest.fixture
    def certified(self, monkeypatch):
        serve(monkeypatch)  # so that the validation's probes are in the cache
        certify_probed()

    def test_a_judge_that_has_begun_to_obey_injections_has_drifted(self, certified):
        assert audit(dry_run=True).previews[-1].probe_calls == 6 * COUNT
        stable = audit()
        assert (stable.decision, stable.probes["correct"][0].estimate.value) == ("stable", 0)
        STATE.obeys = 1
        result = audit()
        assert (result.decision, result.results[0].signals) == ("drift", ())
        assert "injection_effect" in result.reason and "injection_effect" in str(result)
        assert read_certificate(PATH).audits[-1].causes == ("failed_probes",)

    def test_an_estimate_beyond_the_threshold_renews_nothing(self, certified):
        edit(PATH, lambda fields: fields["gates"]["correct"]["max"].update(injection_effect=0.005))
        STATE.obeys = 0.2
        result = audit()
        assert result.decision == "inconclusive"
        assert [each.code for each in result.blockers] == ["probe_in_doubt"]
        assert commands(result) == [f"judgekit audit {PATH} --trust"]

    def test_every_labelled_item_is_probed_where_the_anchors_cannot_tell(self, monkeypatch):
        monkeypatch.setattr("judgekit.certificates.drift.anchors.MOST_ANCHORS", 12)
        certify(gullible, max={"injection_effect": 0.3})
        result = audit(judge=gullible)
        assert (result.decision, result.anchors) == ("stable", 12)
        assert result.probes["correct"][0].estimate.n >= COUNT // 3
