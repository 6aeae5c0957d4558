"""Small rubrics, and a run of the judge runner with no workflow around it."""

from contextlib import closing

import pandas as pd
import pytest

from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.dispatcher import Dispatcher
from judgekit.judging.judges.prompted import check_items, judge_items
from judgekit.judging.prompts.build import build_instrument
from judgekit.schema.calling import CallOptions, Observer
from judgekit.schema.judge import Judge
from judgekit.schema.rubric import Rubric


class MemoryCache(dict):
    def get(self, key, item):
        return super().get(key)

    def put(self, key, reply, items):
        self[key] = reply


def rubric_with(scale=None, checks=(), words=None, **settings):
    criterion = {"question": "Is it good?", "checks": checks, "words": words or {}}
    criterion |= {"scale": scale} if scale else {}
    return Rubric(**{"name": "test", "criteria": [criterion], **settings})


def items_with(**columns):
    items = pd.DataFrame(columns)
    return items.assign(**{"id": [f"i{n}" for n in range(len(items))], "input": "Q", **columns})


def run_judge(judge, rubric, items, cache=None, seed=0, observer=None, **design):
    """`judge` is a function, a model's name or a `Judge`."""
    function = judge if callable(judge) else None
    if not isinstance(judge, Judge):
        judge = Judge(model="python:tests:judge" if function else judge)
    instrument = build_instrument(judge, rubric, **design)
    check_items(instrument, items)
    cache = MemoryCache() if cache is None else cache
    with closing(Dispatcher(judge, CallOptions(retries=0), Budget(None), function)) as dispatcher:
        dispatcher.check()
        return judge_items(instrument, items, dispatcher, cache, observer or Observer(), seed)


def downloaded(model):
    """The name of a model that is at hand. Tests fetch nothing."""
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(try_to_load_from_cache(model, "model.safetensors"), str):
        pytest.skip(
            f"needs a model: hf download {model} --include '*.json' --include '*.safetensors'"
        )
    return model
