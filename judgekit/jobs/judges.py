"""From the way a user names a judge to one that runs, and the session that it runs in."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from judgekit.certificates.status import drift_in
from judgekit.data.settings import read_judge
from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.hosted.credentials import access_of
from judgekit.judging.judges.function import describe_function
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.judges.registry import (
    build_instrument,
    reached_by,
    runner_for,
    with_certified_wording,
)
from judgekit.judging.session import Session
from judgekit.options import CallOptions
from judgekit.schema.base import updated
from judgekit.schema.calling import Observer
from judgekit.schema.certificate import Certificate
from judgekit.schema.choices import Orders
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Instrument, Judge, JudgeLike
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.store.cache import ReplyCache
from judgekit.store.files import cache_path
from judgekit.store.ledger import read_ledger


@contextmanager
def open_session(
    options: CallOptions, dataset: Dataset | None = None, dry_run: bool = False
) -> Iterator[Session]:
    with closing(ReplyCache(cache_path())) as cache:
        observer = options.observer or Observer()
        session = Session(options, observer, cache, Budget(options.max_cost), dataset, dry_run)
        with closing(session):
            yield session


def named_runner(
    judge: JudgeLike,
    rubric: Rubric,
    options: CallOptions,
    orders: Orders = "both",
    repeats: int = 1,
    certified: Instrument | None = None,
    threshold: float | str | None = None,
) -> JudgeRunner:
    """A judge that the user named, and so trusts. It keeps any `certified` wording."""
    described = describe_function(judge) if callable(judge) else read_judge(judge)
    if certified:
        described = described.capped_like(certified.judge)
    described = reached_by(described, options)
    instrument = build_instrument(described, rubric, orders, repeats, threshold)
    if certified:
        instrument = with_certified_wording(instrument, certified)
    runner = runner_for(instrument, judge if callable(judge) else None)
    if options.batch and runner.traits.live and not runner.traits.billed:
        raise InputError(
            f"--batch is for OpenAI's and Anthropic's batch APIs, and {runner.title} runs in this "
            "process. Leave it out."
        )
    is_file = isinstance(judge, str | Path) and Path(judge).suffix in (".yaml", ".yml")
    drifts = read_ledger().drifts
    drifted = (drift_in(drifts, each) for each in runner.walk())
    return replace(runner, file=Path(str(judge)) if is_file else None).after(*drifted)


def named_writer(
    model: JudgeLike,
    flag: str,
    judges: Iterable[JudgeRunner],
    options: CallOptions,
    least_tokens: int = 0,
    **wording: Any,
) -> JudgeRunner:
    """A model that writes text for the item's `output`. It runs as a judge under a rubric with this
    `wording`, and so has the same cache, budget and retries."""
    # With a pattern of its own, a judge is asked for no verdict. This one finds none.
    rubric = Rubric(verdict_pattern="(?!)", criteria=(Criterion(),), **wording)
    described = describe_function(model) if callable(model) else read_judge(model)
    runner = named_runner(model, rubric, replace(options, api_base=None, api_key_env=None))
    if runner.members or not any(prompt.system for prompt in runner.instrument.prompts):
        raise InputError(
            f"{flag}: {runner.title} cannot write text. Name a hosted or served model."
        )
    judge = runner.instrument.judge
    if runner.traits.billed and "api_base" not in described.model_fields_set:
        judge = _reached_like(judge, flag, judges, options)
    if not described.has_own_cap and judge.decoding.max_tokens < least_tokens:
        judge = judge.capped_at(least_tokens)
    return runner.changed(judge=judge)


def _reached_like(
    writer: Judge, flag: str, judges: Iterable[JudgeRunner], options: CallOptions
) -> Judge:
    """A writer that names no endpoint uses that of its provider's judge, with that judge's key.

    Items that are judged at an endpoint of the user's own go nowhere else on a guess.
    """
    hosted = [leaf.instrument.judge for one in judges for leaf in one.leaves if leaf.traits.billed]
    if not hosted:
        return reached_by(writer, options)
    provider = access_of(writer).provider
    ways = {
        (one.api_base, one.api_key_env) for one in hosted if access_of(one).provider == provider
    }
    if len(ways) == 1 and not writer.api_key_env:
        ((api_base, api_key_env),) = ways
        return updated(writer, api_base=api_base, api_key_env=api_key_env)
    if own := next((one for one in hosted if one.api_base), None):
        raise InputError(
            f"{flag}: {own.model} is at {own.api_base}, and it is not clear whether {writer.model} "
            f"is too. Say where it is in a judge file: {{model: {writer.model}, api_base: URL}}, "
            "or api_base: null for its provider's own address."
        )
    return writer


def check_writer(runner: JudgeRunner, flag: str, session: Session) -> None:
    try:
        runner.check(
            pd.DataFrame({"id": [flag], "output": ["text"]}), replace(session, dataset=None)
        )
    except InputError as error:
        own = " For this model, give api_base or api_key_env in a judge file."
        raise InputError(f"{flag}: {error}{own if '--api-' in str(error) else ''}") from None


def fitted_on(judges: Iterable[Judge], rubrics: Iterable[Rubric] = ()) -> str:
    """The digests of all that these judges, their members and these rubrics were tuned on."""
    own = (f"{judge.fitted_on} {fitted_on(judge.members)}" for judge in judges)
    return " ".join([*own, *(rubric.fitted_on for rubric in rubrics)]).strip()


def judge_for_each(
    judges: Sequence[JudgeLike], certificates: Sequence[Path]
) -> Sequence[JudgeLike | None]:
    """What `--judge` names for each certificate: nothing, one judge for all, or one for each."""
    size = len(certificates) or 1
    if len(judges) < 2:
        return [next(iter(judges), None)] * size
    if len(judges) != size:
        raise InputError(
            f"--judge is given {len(judges)} times, for {count(len(certificates), 'certificate')}. "
            "Give it once, or once for each certificate in their order."
        )
    return judges


def certified_runner(
    certificate: Certificate,
    path: Path,
    options: CallOptions,
    judge: JudgeLike | None = None,
    rubric: Rubric | None = None,
    threshold: float | str | None = None,
) -> JudgeRunner:
    """The certificate's instrument, with any judge, rubric or threshold that the user names.

    The certificate's status says whether it is still the same one.
    """
    certified = certificate.instrument
    # A certificate may be a stranger's: what it says to run or to send needs the user's word.
    if not (judge or options.trust) and (wish := runner_for(certified).needs_trust(options)):
        raise InputError(
            f"{path}: this certificate {wish}. If you trust it, add --trust "
            "(in Python, trust=True)."
        )
    runner = named_runner(
        judge or certified.judge,
        rubric or certified.rubric,
        options,
        certified.orders,
        certified.repeats,
        certified,
        certified.threshold if threshold is None else threshold,
    )
    runner = replace(runner, oldest_reply=certificate.oldest_reply)
    return runner.after(certificate.replies_since, certificate.drifted)
