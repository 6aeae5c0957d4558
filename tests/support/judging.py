"""Small rubrics, and a run of a judge with no workflow around it."""

from contextlib import closing

import pandas as pd
import pytest

from judgekit.judging.backends.budget import Budget
from judgekit.judging.judges.registry import build_instrument, runner_for
from judgekit.judging.session import Session
from judgekit.options import CallOptions
from judgekit.schema.calling import Observer
from judgekit.schema.judge import Judge
from judgekit.schema.rubric import Rubric


class MemoryCache(dict):
    def get(self, key, item):
        return super().get(key)

    def put(self, key, reply, items):
        self[key] = reply

    def tickets(self):
        return {}

    def keys_stamped(self, stamp, most):
        return {key for key, reply in self.items() if reply.stamp == stamp}

    def scoped(self, name, rows_of=None):
        return self


def session_with(cache=None, observer=None, **options):
    cache = MemoryCache() if cache is None else cache
    return Session(CallOptions(retries=0, **options), observer or Observer(), cache, Budget())


def rubric_with(scale=None, checks=(), words=None, **settings):
    criterion = {"question": "Is it good?", "checks": checks, "words": words or {}}
    criterion |= {"scale": scale} if scale else {}
    return Rubric(**{"name": "test", "criteria": [criterion], **settings})


def items_with(**columns):
    items = pd.DataFrame(columns)
    return items.assign(**{"id": [f"i{n}" for n in range(len(items))], "input": "Q", **columns})


def run_judge(judge, rubric, items, cache=None, seed=0, observer=None, timeout=120, **design):
    """`judge` is a function, a model's name or a `Judge`."""
    function = judge if callable(judge) else None
    if not isinstance(judge, Judge):
        judge = Judge(model="python:tests:judge" if function else judge)
    runner = runner_for(build_instrument(judge, rubric, **design), function)
    with closing(session_with(cache, observer, seed=seed, timeout=timeout)) as session:
        runner.check(items, session)
        return runner.grade(items, session)


def downloaded(model):
    """The name of a model that is at hand. Tests fetch nothing."""
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(try_to_load_from_cache(model, "model.safetensors"), str):
        pytest.skip(
            f"needs a model: hf download {model} --include '*.json' --include '*.safetensors'"
        )
    return model
