"""Drive a `Dispatcher` against a loopback endpoint, without prompts or tables."""

from contextlib import closing
from dataclasses import dataclass, field

from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.dispatcher import Dispatcher
from judgekit.judging.backends.protocol import Request
from judgekit.judging.judges.registry import runner_for
from judgekit.judging.session import Session
from judgekit.options import CallOptions
from judgekit.schema.calling import Delivery, Observer
from judgekit.schema.judge import Instrument, Judge
from judgekit.store.cache import ReplyCache
from tests.support.judging import rubric_with

SCHEMA = {
    "type": "object",
    "properties": {
        "reasoning": {"type": "string"},
        "verdict": {"type": "string", "enum": ["pass", "fail"]},
    },
    "required": ["reasoning", "verdict"],
    "additionalProperties": False,
}


@dataclass
class Result(Observer):
    outcomes: dict = field(default_factory=dict)
    cached: set = field(default_factory=set)
    notes: list = field(default_factory=list)
    stopped: str | None = None
    delivery: Delivery | None = None

    def note(self, text):
        self.notes.append(text)

    def receive(self, index, outcome, cached):
        assert index not in self.outcomes
        self.outcomes[index] = outcome
        if cached:
            self.cached.add(index)

    @property
    def contents(self):
        return [getattr(outcome, "content", None) for _, outcome in sorted(self.outcomes.items())]


def ask(text, **more):
    return Request(({"role": "user", "content": text},), **{"schema": SCHEMA, **more})


def numbered(count):
    return [f"item {number}" for number in range(count)]


def judge_at(url, model="openai/judge", **more):
    return Judge(model=model, api_base=url, **more)


def dispatcher_for(judge, budget=None, function=None, observer=None, **options):
    observer = observer or Observer()
    session = Session(CallOptions(**options), observer, None, budget or Budget())
    runner = runner_for(Instrument(judge=judge, rubric=rubric_with()), function)
    return Dispatcher(runner.connect(session), judge.title, observer)


def dispatch(judge, asks, budget=None, function=None, **options):
    """Run texts or requests through a new dispatcher, with the cache of the test's folder."""
    result = Result()
    jobs = ((str(n), ask(a) if isinstance(a, str) else a) for n, a in enumerate(asks))
    dispatcher = dispatcher_for(judge, budget, function, result, **options)
    with closing(dispatcher.backend), closing(ReplyCache("cache.sqlite")) as cache:
        result.stopped = dispatcher.run(jobs, cache.scoped(""), result.receive)
    result.delivery = dispatcher.delivery
    return result
