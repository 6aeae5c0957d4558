"""From the way a user names a judge to something that can be called."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any
from urllib.parse import urlsplit

import pandas as pd

from judgekit.data.settings import load_judge, load_rubric
from judgekit.judging.prompts.build import build_instrument
from judgekit.schema.base import digest
from judgekit.schema.calling import CallOptions
from judgekit.schema.certificate import Certificate
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Instrument, Judge, Orders
from judgekit.schema.rubric import Rubric
from judgekit.store.certificates import beside_certificate
from judgekit.store.ledger import read_ledger

JudgeLike = str | Path | Judge | Callable[..., Any]


@dataclass(frozen=True)
class Candidate:
    """An instrument, and what is needed to call it."""

    instrument: Instrument
    title: str
    function: Callable[..., Any] | None = None
    judge_file: Path | None = None
    replies_since: datetime | None = None
    """Replies cached before this time came from a judge that has since drifted."""

    @property
    def is_recorded(self) -> bool:
        return self.instrument.judge.backend == "recorded"

    def after(self, *times: datetime | None) -> "Candidate":
        """The same judge, reusing no reply from before any of these times."""
        latest = max((time for time in (self.replies_since, *times) if time), default=None)
        return replace(self, replies_since=latest)


def recorded_judges(verdicts: pd.DataFrame) -> list[str]:
    """The judges in a table of verdicts, as `--judge` would name them."""
    return [f"recorded/{name}" for name in verdicts["judge"].unique()]


def every_recorded_judge(dataset: Dataset) -> list[str]:
    """The judges to take where the user names none."""
    if known := recorded_judges(dataset.verdicts):
        return known
    raise InputError(
        f"{dataset.name} has no recorded verdicts. Name a judge, as in --judge openai/gpt-4o, "
        "or give its verdicts with --verdicts FILE."
    )


def naming_verdicts(dataset: Dataset, judge: Judge) -> Dataset:
    """Verdicts that do not say whose they are belong to the recorded judge that is named."""
    if judge.backend != "recorded" or recorded_judges(dataset.verdicts) != ["recorded/judge"]:
        return dataset
    name = judge.model.removeprefix("recorded/")
    return replace(dataset, verdicts=dataset.verdicts.assign(judge=name))


def name_candidate(
    judge: JudgeLike,
    rubric: Rubric,
    options: CallOptions,
    orders: Orders = "both",
    repeats: int = 1,
) -> Candidate:
    """A judge that the user named, and so trusts."""
    function = judge if callable(judge) else None
    spec = _reached_by(_load(judge), options)
    instrument = build_instrument(spec, rubric, orders, repeats)
    is_file = isinstance(judge, str | Path) and Path(judge).suffix in (".yaml", ".yml")
    return Candidate(
        instrument,
        spec.title,
        function,
        judge_file=Path(str(judge)) if is_file else None,
        replies_since=read_ledger().drifts.get(instrument.fingerprint),
    )


def certified_candidate(
    certificate: Certificate,
    path: Path,
    options: CallOptions,
    judge: JudgeLike | None = None,
    rubric: Rubric | None = None,
) -> Candidate:
    """The certificate's instrument, with any judge or rubric that the user names in its place.

    Compare its fingerprint with the certificate's to learn whether it is still the same one.
    """
    certified = certificate.instrument
    if judge is None and not options.trust and (wish := needs_trust(certified.judge, options)):
        raise InputError(f"{path}: this certificate {wish}. If you trust it, add --trust.")
    named = name_candidate(
        judge or certified.judge,
        rubric or certified.rubric,
        options,
        certified.orders,
        certified.repeats,
    )
    instrument = _with_certified_wording(named.instrument, certified)
    drifted = read_ledger().drifts.get(instrument.fingerprint)
    return replace(named, instrument=instrument).after(
        certificate.replies_since, certificate.drifted, drifted
    )


def why_void(certificate: Certificate, path: Path, candidate: Candidate) -> str | None:
    """What no longer matches the certificate's fingerprint, if anything."""
    certified = certificate.instrument
    if certified.fingerprint != certificate.fingerprint:
        return f"{path} was edited after it was issued"
    if candidate.instrument.fingerprint != certificate.fingerprint:
        same_judge = (
            _fingerprint_with(certified, judge=candidate.instrument.judge)
            == certificate.fingerprint
        )
        return f"the {'rubric' if same_judge else 'judge'} is not the one that {path} certifies"
    sources = (
        ("rubric", certificate.rubric_file, load_rubric),
        ("judge", certificate.judge_file, load_judge),
    )
    for part, relative, load in sources:
        file = beside_certificate(relative, path) if relative else None
        if (
            file
            and file.is_file()
            and _fingerprint_with(certified, **{part: load(file)}) != _fingerprint_with(certified)
        ):
            return f"{file} has changed since {path} was issued"
    return None


def _fingerprint_with(instrument: Instrument, **parts: object) -> str:
    """The fingerprint that the instrument would have with these parts."""
    return instrument.model_copy(update=parts).fingerprint


def _with_certified_wording(instrument: Instrument, certified: Instrument) -> Instrument:
    """An upgrade may word prompts anew; what was certified keeps its wording."""
    same_rubric = _fingerprint_with(certified, rubric=instrument.rubric) == certified.fingerprint
    if same_rubric and instrument.judge.backend == certified.judge.backend:
        return instrument.model_copy(update={"prompts": certified.prompts})
    return instrument


def _load(judge: JudgeLike) -> Judge:
    if not callable(judge):
        return load_judge(judge)
    inner = judge.func if isinstance(judge, partial) else judge
    name = getattr(inner, "__qualname__", type(inner).__qualname__)
    if inner is not judge or name.endswith("<lambda>"):  # the name alone would fit any other
        name += f"-{code_digest(judge)[:6]}"
    return Judge(model=f"python:{inner.__module__}:{name}")


def code_digest(function: Callable[..., Any]) -> str:
    """Tells apart functions that are passed whole, by their own code and bound arguments."""
    if isinstance(function, partial):
        return digest([code_digest(function.func), repr((function.args, function.keywords))])
    return digest(_instructions(getattr(function, "__code__", None)))


def _instructions(code: object) -> object:
    if not isinstance(code, CodeType):
        return sorted(map(repr, code)) if isinstance(code, frozenset) else repr(code)
    return [code.co_code.hex(), code.co_names, *map(_instructions, code.co_consts)]


def _reached_by(judge: Judge, options: CallOptions) -> Judge:
    """`--api-base` and `--api-key-env` win over a judge file's, and bear on remote judges only."""
    given = options.model_dump(include={"api_base", "api_key_env"}, exclude_none=True)
    return Judge.model_validate(judge.model_dump() | given) if judge.backend == "litellm" else judge


def needs_trust(judge: Judge, options: CallOptions) -> str | None:
    """A certificate may be a stranger's: what it says to run or to send needs the user's word."""
    endpoint = None if options.api_base else judge.api_base
    if judge.backend == "python":
        return f"runs the Python code {judge.model.removeprefix('python:')}"
    if judge.api_key_env and not options.api_key_env:
        target = options.api_base or endpoint or "its provider"
        return f"sends the key in {judge.api_key_env} to {target}"
    if endpoint and (options.api_key_env or not _is_loopback(endpoint)):
        return f"sends your {'key and ' if options.api_key_env else ''}items to {endpoint}"
    return None


def _is_loopback(endpoint: str) -> bool:
    try:
        parts = urlsplit(endpoint)
    except ValueError:
        return False
    return "@" not in parts.netloc and parts.hostname in ("localhost", "127.0.0.1", "::1")
