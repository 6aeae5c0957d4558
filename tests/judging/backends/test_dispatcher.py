import asyncio
import time
from contextlib import closing

import pytest

from judgekit.judging.backends.protocol import Failure
from judgekit.schema.base import updated
from judgekit.schema.judge import Decoding
from judgekit.store.cache import ReplyCache
from tests.support.calling import Result, ask, dispatch, dispatcher_for, judge_at, numbered
from tests.support.endpoint import PASS, Answer, Endpoint, Error


def echo(seen):
    return seen.text


def test_each_reply_reaches_its_own_job_and_is_paid_for_once():
    texts = numbered(40)
    with Endpoint(echo) as endpoint:
        first = dispatch(judge_at(endpoint.url), texts)
        again = dispatch(judge_at(endpoint.url), texts)
    assert first.contents == texts
    assert {i: updated(reply, time=None) for i, reply in again.outcomes.items()} == first.outcomes
    assert (len(first.cached), len(again.cached), len(endpoint.requests)) == (0, 40, 40)


def test_identical_requests_are_sent_once_and_each_item_can_forget_them():
    texts = ["same", "same", *numbered(20), "same"]
    with Endpoint(echo) as endpoint:
        result = dispatch(judge_at(endpoint.url), texts, concurrency=1)
    assert (result.contents, result.cached) == (texts, {1, 22})
    assert len(endpoint.requests) == 21
    with closing(ReplyCache("cache.sqlite")) as cache:
        assert cache.forget(["1"]) == 1


def test_the_twins_of_a_failed_request_fail_too():
    with Endpoint(Error(500)) as endpoint:
        result = dispatch(judge_at(endpoint.url), "aa", retries=0)
    assert [type(outcome) for outcome in result.outcomes.values()] == [Failure, Failure]
    assert (result.cached, len(endpoint.requests)) == (set(), 1)


def test_the_cache_key_is_the_whole_request_and_the_repeat():
    with Endpoint() as endpoint:
        judge = judge_at(endpoint.url)
        dispatch(judge, [ask("a"), ask("b"), ask("a", repeat=1), ask("a", schema=None)])
        for other in [
            judge_at(endpoint.url, "openai/other"),
            judge_at(f"{endpoint.url}/v1"),
            judge_at(endpoint.url, decoding=Decoding(temperature=None)),
            judge_at(endpoint.url, decoding=Decoding(extra={"top_p": 0.5})),
        ]:
            dispatch(other, "a")
        assert len(endpoint.requests) == 8
        assert dispatch(judge_at(f"{endpoint.url}/", name="renamed"), "a").cached == {0}


def test_jobs_are_read_lazily_and_concurrency_is_kept():
    ahead = []

    def texts():
        for number, text in enumerate(numbered(60)):
            ahead.append(number - len(endpoint.requests))
            yield text

    with Endpoint(lambda seen: time.sleep(0.05) or PASS) as endpoint:
        dispatch(judge_at(endpoint.url), texts(), concurrency=3)
    assert max(ahead) <= 16
    assert max(seen.in_flight for seen in endpoint.requests) == 3


def test_one_dispatcher_runs_again_after_a_stop_and_inside_an_event_loop():
    script = [Error(402), Answer(PASS, model="judge-1", fingerprint="f"), Answer(PASS, model="j-2")]
    with Endpoint(script) as endpoint, closing(ReplyCache("cache.sqlite")) as cache:
        dispatcher = dispatcher_for(judge_at(endpoint.url))

        async def cell(scope):
            return dispatcher.run([("1", ask("a"))], cache.scoped(scope), Result().receive)

        stops = [asyncio.run(cell(scope)) for scope in ("one", "one", "two")]
        stored = [
            bool(dispatcher.cached("1", ask("a"), cache.scoped(s), None)) for s in ("two", "three")
        ]
    assert [stop is None for stop in stops] == [False, True, True]
    assert stored == [True, False]
    assert dispatcher.delivery.served_models == ("j-2", "judge-1")
    assert dispatcher.delivery.system_fingerprints == ("f",)


def test_an_interrupt_keeps_the_replies_that_have_arrived():
    def receive(index, outcome, cached):
        if not interrupted:
            interrupted.append(index)
            time.sleep(1)  # the other replies arrive meanwhile
            raise KeyboardInterrupt

    interrupted = []
    with Endpoint() as endpoint, closing(ReplyCache("cache.sqlite")) as cache:
        dispatcher = dispatcher_for(judge_at(endpoint.url), concurrency=3)
        with pytest.raises(KeyboardInterrupt):
            dispatcher.run([(t, ask(t)) for t in numbered(9)], cache.scoped(""), receive)
        assert dispatch(judge_at(endpoint.url), numbered(9)).cached == {0, 1, 2}
    assert len(endpoint.requests) == 9


def test_half_a_surrogate_pair_loses_no_call():
    with Endpoint(lambda seen: f"{seen.text} \ud83d") as endpoint:
        assert dispatch(judge_at(endpoint.url), ["é \ud83d"]).contents == ["é ? ?"]


def test_a_stop_rule_ends_the_run_at_its_reply_whether_new_or_cached():
    def rule(reply):
        return "It is another model." if reply.served_model == "new" else None

    def run(texts):
        result, jobs = Result(), [(text, ask(text)) for text in texts]
        dispatcher = dispatcher_for(judge_at(endpoint.url), concurrency=1)
        return dispatcher.run(jobs, cache.scoped(""), result.receive, [rule]), len(result.outcomes)

    script = [PASS, PASS, Answer(PASS, model="new")]
    with Endpoint(script) as endpoint, closing(ReplyCache("cache.sqlite")) as cache:
        assert run(numbered(50)) == ("It is another model.", 3)
        assert run(["unsent", *numbered(50)]) == ("It is another model.", 3)
    assert len(endpoint.requests) == 3
