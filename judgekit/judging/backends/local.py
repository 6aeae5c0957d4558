"""A Hugging Face model in this process, which scores the verdicts' words instead of writing."""

from __future__ import annotations

import logging
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from judgekit.judging.backends.protocol import Failure, Request
from judgekit.schema.base import digest
from judgekit.schema.calling import Reply
from judgekit.schema.errors import InputError, ModelNotFoundError, missing_extra
from judgekit.schema.judge import Judge
from judgekit.store.forks import no_fork

if TYPE_CHECKING:
    from judgekit.judging.backends.word_scoring import WordScorer

_TOKENS_A_PASS = 2048
_NOISY_LOGGERS = ("transformers", "huggingface_hub", "torch")
_one_at_a_time = threading.RLock()  # a tokenizer serves one thread, and a pass takes every core


class LocalModel:
    """The weights are loaded by the first call that the cache cannot answer."""

    batch_size = 64
    likely_cost = 0.0

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._name = judge.model.removeprefix("local/")
        self._folder = Path(self._name).expanduser()

    def check(self) -> None:
        self.identity  # noqa: B018 (finding it checks the extra and the model)

    @cached_property
    def identity(self) -> str | None:
        """The model's revision, or for a folder the sizes and times of its files."""
        if not (find_spec("torch") and find_spec("transformers")):
            raise missing_extra("local", f"The judge {self._judge.model}")
        if (self._folder / "config.json").is_file():
            stats = {file.name: file.stat() for file in self._folder.iterdir() if file.is_file()}
            return digest({name: (s.st_size, s.st_mtime_ns) for name, s in stats.items()})[:16]

        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        try:
            with _quietly():
                config = try_to_load_from_cache(self._name, "config.json")
                if not isinstance(config, str):
                    config = hf_hub_download(self._name, "config.json")
        except Exception as error:  # the hub's, its HTTP client's or the file system's
            raise ModelNotFoundError(
                f"{self._judge.model}: no folder with a config.json has this name, and no such "
                f"model could be fetched from Hugging Face ({type(error).__name__}). Check the "
                "name, as in local/google/flan-t5-base, and the connection; a gated model needs "
                "HF_TOKEN."
            ) from None
        return Path(config).parent.name

    def complete(self, requests: Sequence[Request]) -> list[Reply | Failure]:
        self.check()
        with no_fork(), _one_at_a_time:
            import_module("transformers")  # before it is silenced, since it sets its logger's level
        with no_fork(), _one_at_a_time, _quietly():
            scorer = self._scorer
            prompts = [scorer.encode(request.messages) for request in requests]
            replies: dict[int, Reply | Failure] = {}
            by_choices: dict[tuple[tuple[str, str], ...], list[int]] = {}
            for place in sorted(range(len(prompts)), key=lambda place: len(prompts[place])):
                if len(prompts[place]) > scorer.longest:
                    replies[place] = Reply(content=None, finish_reason="too_long", cost=0.0)
                else:
                    by_choices.setdefault(tuple(requests[place].choices.items()), []).append(place)
            for choices, places in by_choices.items():
                for batch in _batches(places, prompts):
                    outcomes = self._score([prompts[place] for place in batch], dict(choices))
                    replies.update(zip(batch, outcomes, strict=True))
        return [replies[place] for place in range(len(requests))]

    def _score(self, prompts: list[list[int]], choices: dict[str, str]) -> list[Reply | Failure]:
        start = time.perf_counter()
        try:
            scores = self._scorer.probabilities(prompts, list(choices.values()))
        except (RuntimeError, MemoryError) as error:
            return [Failure(f"the model failed: {_first_line(error)}")] * len(prompts)
        latency = (time.perf_counter() - start) / len(prompts)
        prices = self._judge.prices
        return [
            Reply(
                content=list(choices)[shares.index(max(shares))],
                probabilities=dict(zip(choices, shares, strict=True)),
                input_tokens=len(prompt),
                output_tokens=1,
                cost=(len(prompt) * prices.input + prices.output) / 1e6 if prices else 0.0,
                latency=latency,
                served_model=self._name,
                system_fingerprint=self.identity,
            )
            for prompt, shares in zip(prompts, scores, strict=True)
        ]

    @cached_property
    def _scorer(self) -> WordScorer:
        from judgekit.judging.backends.word_scoring import load_scorer

        is_folder = (self._folder / "config.json").is_file()
        try:
            return load_scorer(
                *((str(self._folder), None) if is_folder else (self._name, self.identity))
            )
        except Exception as error:  # each file format and architecture has errors of its own
            raise InputError(
                f"{self._judge.model} cannot be loaded: {_first_line(error)} A local judge must be "
                "a causal or seq2seq language model, with safetensors weights and no code of its "
                "own."
            ) from None


def _batches(places: list[int], prompts: list[list[int]]) -> Iterator[list[int]]:
    """Neighbours in length, so that little of a batch is padding. `places` go short to long."""
    batch: list[int] = []
    for place in places:
        if batch and (len(batch) + 1) * len(prompts[place]) > _TOKENS_A_PASS:
            yield batch
            batch = []
        batch.append(place)
    yield batch


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def _quietly() -> Iterator[None]:
    """The libraries' notices and progress bars would break into judgekit's own output."""
    from huggingface_hub.utils.tqdm import disable_progress_bars

    levels = {logger: logger.level for logger in map(logging.getLogger, _NOISY_LOGGERS)}
    try:
        for logger in levels:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            disable_progress_bars()
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
