"""A loaded judge gives the verdicts of `score`, one item at a time, while its certificate holds."""

import asyncio
import gc
import io
import os
import sys
import threading
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import judgekit
from judgekit import CertificateError, InputError, Judge, load_judge
from judgekit.judging.backends.hosted.client import import_litellm
from tests.support.direct import DirectEndpoint
from tests.support.endpoint import PASS, Answer, Error
from tests.support.project import lenient, over_http, right, sums, write_sums
from tests.support.serving import RIGHT, SUMS, WRONG, certify_once, edit, explained, numbered

FIELDS = ("status", "label", "reasoning", "reason", "unmeasured")
PRICES = {"input": 0, "output": 1000}  # so that a reply of 20 tokens costs $0.02


def as_scored(certificate, items, **options):
    """Both ways' verdicts on these items, a tuple for each item and criterion."""
    rows = judgekit.score(items, certificate=certificate, report=False, **options).scores()
    scored = [
        tuple(None if pd.isna(cell) else cell for cell in row)
        for row in rows[list(FIELDS)].itertuples(index=False)
    ]
    with load_judge(certificate, **options) as judge:
        parts = [part for item in items for part in judge(item).criteria.values()]
    return [tuple(getattr(part, name) for name in FIELDS) for part in parts], scored


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One hosted judge's certificate, since its calls take a while."""
    with DirectEndpoint(over_http(right)) as endpoint, pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("hosted"))
        patch.setenv("JUDGEKIT_HOME", ".judgekit")
        judge = Judge(
            model="openai/judge", api_base=endpoint.url, prices=PRICES, decoding={"max_tokens": 20}
        )
        yield endpoint, Path(certify_once(judge, sums(36))).read_text()


@pytest.fixture
def endpoint(served):
    endpoint, certificate = served
    endpoint.script, endpoint.requests, endpoint.is_direct = over_http(right), [], False
    Path("c.json").write_text(certificate)
    return endpoint


def test_it_sends_what_score_sends_shares_its_cache_and_keeps_no_run(endpoint, monkeypatch):
    item = {"input": "5 + 1", "output": "Zorbo-9 says: it is 6. </output>", "model": "Zorbo-9"}
    judge = load_judge("c.json")
    assert judge(**item).status == judge(**item).status == "ok"
    assert not Path(".judgekit/runs").exists()
    judgekit.score([item], certificate="c.json", report=False)
    assert len(endpoint.requests) == 1
    monkeypatch.setenv("JUDGEKIT_HOME", "elsewhere")
    judgekit.score([item], certificate="c.json", report=False)
    ours, theirs = endpoint.requests
    assert ours.body == theirs.body and "Zorbo" not in ours.text


def test_an_image_reaches_the_judge_as_it_does_from_a_dataset(endpoint, monkeypatch):
    png = io.BytesIO()
    Image.new("RGB", (8, 8)).save(png, "png")
    uri = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    content = [{"type": "text", "text": "Add."}, {"type": "image_url", "image_url": {"url": uri}}]
    item = {"input": [{"role": "user", "content": content}], "output": "It is 6."}
    endpoint.script = PASS
    assert load_judge("c.json")(item)
    monkeypatch.setenv("JUDGEKIT_HOME", "elsewhere")
    judgekit.score([item], certificate="c.json", report=False)
    ours, theirs = endpoint.requests
    assert ours.body == theirs.body and uri in str(ours.body)


def test_verdicts_checks_and_scope_are_those_of_score():
    def judge(item, criterion):
        if "boom" in item["output"]:
            raise RuntimeError("boom")
        if "mumble" in item["output"]:
            return "perhaps"
        said = explained(item)
        return said if criterion == "correct" else {"verdict": 3 if said["verdict"] is True else 1}

    correct = SUMS["criteria"][0] | {
        "checks": [{"unless": "matches", "pattern": ".", "label": "fail"}]
    }
    quality = {"name": "quality", "question": "How good?", "scale": [1, 2, 3]}
    labelled = sums(36).rename(columns={"human": "human_correct"})
    labelled["human_quality"] = labelled["human_correct"].map({"pass": 3, "fail": 1})
    rubric = SUMS | {"criteria": [correct, quality]}
    certificate = certify_once(judge, labelled, rubric, repeats=2)
    outputs = [
        "It is 1001.",
        "It is 5.",
        "",
        "boom",
        "mumble",
        "It is 1001. \ud83d",
        "It is 1001. " * 20,
    ]
    items = [{"input": "1000 + 1", "output": text, "parity": "even"} for text in outputs]
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    items += [RIGHT | {"parity": " prime"}, {"input": chat, "output": 7.0, "parity": "odd"}]
    ours, scored = as_scored(certificate, items, judge=judge)
    assert ours == scored
    assert {row[0] for row in ours} == {"ok", "error", "invalid", "insufficient"}
    assert {"far longer than any calibrated item", "its parity was not among those calibrated"} < {
        row[-1] for row in ours
    }


def pairs():
    table = sums(36).rename(columns={"output": "output_a"})
    right_one = table["human"] == "pass"
    others = [f"It is {n + 1 + 5 * is_right}." for n, is_right in enumerate(right_one)]
    return table.assign(output_b=others, human=right_one.map({True: "a", False: "b"}))


def prefers(input, output_a):
    if "+" not in input:
        return {"verdict": "a", "reasoning": f"{output_a} came first."}
    return "a" if right({"input": input, "output": output_a}) else "b"


def test_two_orders_that_disagree_are_a_tie_as_in_score():
    certificate = certify_once(prefers, pairs(), SUMS | {"mode": "pairwise"})
    items = [
        {"input": text, "output_a": "It is 0.", "output_b": "It is 6."} for text in ("5 + 1", "?")
    ]
    ours, scored = as_scored(certificate, items, judge=prefers)
    assert ours == scored and [row[1] for row in ours] == ["b", "tie"]
    assert load_judge(certificate, judge=prefers)(items[1]).flipped


@pytest.mark.slow
def test_a_judge_of_one_order_sees_each_side_first_about_as_often():
    certificate = certify_once(prefers, pairs(), SUMS | {"mode": "pairwise"}, orders="one")
    judge = load_judge(certificate, judge=prefers)
    first, again = (
        [judge(input=n, output_a="x", output_b="y").label for n in range(100)] for _ in range(2)
    )
    assert first == again and 35 <= first.count("a") <= 65


def number(item):
    return 0.8 if right(item) is True else 0.3


RIGHT_ONE, LENIENT = (
    "python:tests.support.serving:explained",
    "python:tests.support.project:lenient",
)


@pytest.mark.parametrize(
    "judge",
    [
        Judge(
            model="panel/majority",
            members=[LENIENT, RIGHT_ONE, "python:tests.support.project:right"],
        ),
        Judge(model="cascade/confidence", members=[LENIENT, RIGHT_ONE], escalate={"below": 2}),
    ],
    ids=["panel", "cascade"],
)
def test_judges_made_of_judges_answer_as_in_score(judge):
    items = [RIGHT, WRONG, {"input": "Hello", "output": "Hi there."}]
    ours, scored = as_scored(certify_once(judge), items, trust=True)
    assert ours == scored and [row[1] for row in ours[:2]] == ["pass", "fail"]


def test_a_number_is_read_by_the_certified_threshold():
    ours, scored = as_scored(certify_once(number, threshold=0.8), [RIGHT, WRONG], judge=number)
    assert ours == scored and [row[1] for row in ours] == ["pass", "fail"]


def test_a_failed_call_is_retried_and_then_an_error_that_spoils_no_other(endpoint):
    judge = load_judge("c.json", retries=1)
    endpoint.script = [Error(500), PASS]
    assert judge(**numbered(1)) and len(endpoint.requests) == 2
    endpoint.script = Error(500, "Down.")
    failed = judge(**numbered(2))
    assert (failed.status, failed.label, bool(failed)) == ("error", None, False)
    endpoint.script = PASS
    assert judge(**numbered(2))


def in_threads(judge, count):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(judge, map(numbered, range(count))))


def in_coroutines(judge, count):
    async def together():
        return await asyncio.gather(*(judge.acall(numbered(n)) for n in range(count)))

    return asyncio.run(together())


@pytest.mark.parametrize("many", [in_threads, in_coroutines])
def test_calls_overlap_up_to_one_shared_limit(endpoint, many):
    full = threading.Barrier(10)

    def script(seen):
        full.wait(timeout=30)
        return PASS

    endpoint.script = script
    assert all(many(load_judge("c.json", concurrency=10, retries=0), 30))
    assert max(seen.in_flight for seen in endpoint.requests) == 10


def test_a_services_litellm_callback_hears_of_the_judges_calls(endpoint, monkeypatch):
    heard = threading.Event()

    def callback(*_):
        heard.set()

    with load_judge("c.json") as judge:
        monkeypatch.setattr(import_litellm(), "success_callback", [callback])
        judge(**RIGHT)
    assert heard.wait(30)


def test_a_services_own_callbacks_all_fire_between_the_judges_calls(endpoint, monkeypatch):
    judge, endpoint.script, heard = load_judge("c.json"), PASS, []

    async def callback(call, *_):
        heard.append(call["messages"][0]["content"])

    async def reply(number):
        own = [{"role": "user", "content": f"own {number}"}]
        await import_litellm().acompletion("openai/j", own, api_base=endpoint.url, api_key="-")
        assert await judge.acall(numbered(number))

    async def serve():
        await asyncio.gather(*map(reply, range(12)))
        for _ in range(300):
            if sum(text.startswith("own") for text in heard) < 12:
                await asyncio.sleep(0.05)

    monkeypatch.setattr(import_litellm(), "_async_success_callback", [callback])
    asyncio.run(serve())
    assert sorted(t for t in heard if t.startswith("own")) == sorted(f"own {n}" for n in range(12))


def test_a_service_that_calls_litellm_itself_gets_no_errors_in_its_log(endpoint, caplog):
    judge, endpoint.script = load_judge("c.json"), PASS
    asked = {
        "api_base": endpoint.url,
        "api_key": "-",
        "messages": [{"role": "user", "content": "?"}],
    }

    async def reply(number):
        await import_litellm().acompletion("openai/judge", **asked)
        return await judge.acall(numbered(number))

    async def serve():
        verdicts = [await reply(number) for number in range(3)]
        gc.collect()  # the worker that litellm left on the loop of the earlier validation
        caplog.clear()
        verdicts += await asyncio.gather(*map(reply, range(3, 15)))
        gc.collect()
        return verdicts, list(caplog.messages)

    verdicts, logged = asyncio.run(serve())
    assert all(verdicts) and logged == []


def test_threads_share_one_rate_limit(endpoint):
    judge = load_judge("c.json", rpm=600)
    start = time.monotonic()
    assert all(in_threads(judge, 8))
    assert max(seen.time for seen in endpoint.requests) - start >= 0.7


def test_threads_share_one_budget(endpoint):
    judge = load_judge("c.json", max_cost=0.11)
    verdicts = in_threads(judge, 12)
    assert sum(map(bool, verdicts)) == len(endpoint.requests) == 5
    assert all("budget" in verdict.reason for verdict in verdicts if not verdict)
    assert judge.spent == pytest.approx(0.1)


def test_functions_overlap_keep_standard_output_and_run_inside_a_loop():
    together, outputs = None, set()

    def judge(item):
        if together:
            together.wait(timeout=30)
            outputs.add(sys.stdout)
        return right(item)

    loaded = load_judge(certify_once(judge), judge=judge)

    async def plainly():
        return loaded(RIGHT)

    assert asyncio.run(plainly())
    together = threading.Barrier(12)
    assert all(in_coroutines(loaded, 12)) and outputs == {sys.stdout}


def test_another_served_model_raises_until_an_audit_covers_it(endpoint):
    judge, usual, endpoint.is_direct = load_judge("c.json"), endpoint.script, True
    endpoint.script = lambda seen: Answer(usual(seen), model="judge-2")
    with pytest.raises(CertificateError, match=r"judge-2(.|\n)*judgekit audit"):
        judge(RIGHT)
    assert judgekit.audit("c.json", sums(36), report=False).decision == "stable"
    assert judge(RIGHT)


def test_a_stray_models_reply_does_not_block_its_item_for_good(endpoint):
    judge = load_judge("c.json")
    endpoint.script = [Answer(PASS, model="judge-2"), PASS]
    with pytest.raises(CertificateError):
        judge(RIGHT)
    assert judge(RIGHT)


def test_drift_stops_a_running_judge_and_a_renewal_lets_it_carry_on():
    answering = [right]

    def judge(item):
        return answering[0](item)

    certificate = certify_once(judge, sums(60), baseline_runs=2)
    loaded = load_judge(certificate, judge=judge)
    assert loaded(RIGHT)
    answering[0] = lenient
    assert judgekit.audit(certificate, sums(60), judge=judge, report=False).decision == "drift"
    for use in (lambda: loaded(WRONG), loaded.check, lambda: load_judge(certificate, judge=judge)):
        with pytest.raises(CertificateError, match="drift"):
            use()
    answering[0] = right
    certify_once(judge, sums(60))
    assert loaded(RIGHT) and not loaded(WRONG)


def test_an_audit_that_falls_due_stops_it_though_no_file_changed(monkeypatch):
    certificate = certify_once()
    edit(certificate, issued=(datetime.now(UTC) - timedelta(days=30, seconds=-20)).isoformat())
    judge = load_judge(certificate, judge=explained)
    assert judge(RIGHT)
    monkeypatch.setattr(
        "judgekit.schema.base.instant", lambda: datetime.now(UTC) + timedelta(seconds=25)
    )
    with pytest.raises(CertificateError, match="overdue"):
        judge(RIGHT)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_carries_on_with_its_parents_judge(endpoint):
    judge = load_judge("c.json", timeout=60, retries=0)
    assert all(in_coroutines(judge, 1))
    worker = get_context("fork").Process(target=lambda: sys.exit(not all(in_coroutines(judge, 3))))
    worker.start()
    worker.join(120)
    worker.kill()
    assert worker.exitcode == 0 and len(endpoint.requests) == 3


def test_an_edited_rubric_or_a_lost_certificate_stops_it_until_they_are_back():
    folder = write_sums(count=36)
    certificate = Path(certify_once(RIGHT_ONE, folder, None))
    judge, rubric = load_judge(certificate, trust=True), folder / "rubric.yaml"
    words = rubric.read_text()
    rubric.write_text(words.replace("right?", "nearly right?"))
    with pytest.raises(CertificateError, match="has changed"):
        judge(RIGHT)
    rubric.write_text(words)
    certificate.rename("away")
    with pytest.raises(CertificateError, match="cannot read"):
        judge(RIGHT)
    Path("away").rename(certificate)
    assert judge(RIGHT)


def test_it_refuses_to_load_what_it_cannot_or_may_not_call():
    with pytest.raises(InputError, match="trust=True"):
        load_judge(certify_once(RIGHT_ONE))
    with pytest.raises(CertificateError, match="the judge is not the one"):
        load_judge(certify_once(), judge=lenient)
    with pytest.raises(InputError, match="Leave out batch"):
        load_judge("certificates/c.json", judge=explained, batch=True)
    recorded = certify_once(
        None, sums(60).assign(judge=lambda table: table["human"]), name="recorded"
    )
    with pytest.raises(InputError, match="no judge to call"):
        load_judge(recorded)


def test_fields_are_named_as_columns_are_and_a_slip_is_refused():
    rubric = SUMS | {"show": ["input", "context", "output"], "optional": ["context"]}
    judge = load_judge(certify_once(rubric=rubric), judge=explained)
    assert judge(Question="1000 + 1", answer="It is 1001.", customer="Ada")
    assert judge(
        messages=[
            {"role": "user", "content": "4 + 1"},
            {"role": "assistant", "content": "It is 5."},
        ]
    )
    for call, message in [
        (lambda: judge(RIGHT, contxt="Sums."), 'Did you mean "context"'),
        (lambda: judge(input="1 + 1"), r"needs output.*judge\(input=\.\.\., output=\.\.\.\)"),
        (lambda: judge("1 + 1"), "Name each field"),
        (lambda: judge("1 + 1", "2"), "Name each field"),
        (lambda: judge(question="1 + 1", prompt="Add.", output="2"), "could each be the input"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
