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
    # --api-base and --api-key-env are the judge's, and must not go to another provider.
    hosted = (leaf for judge in judges for leaf in judge.leaves if leaf.traits.billed)
    providers = {access_of(leaf.instrument.judge).provider for leaf in hosted}
    is_other = providers and access_of(described).provider not in providers
    if is_other or described.api_base or described.api_key_env:
        options = replace(options, api_base=None, api_key_env=None)
    runner = named_runner(model, rubric, options)
    if runner.members or not any(prompt.system for prompt in runner.instrument.prompts):
        raise InputError(
            f"{flag}: {runner.title} cannot write text. Name a hosted or served model."
        )
    judge = runner.instrument.judge
    if described.has_own_cap or judge.decoding.max_tokens >= least_tokens:
        return runner
    return runner.changed(judge=judge.capped_at(least_tokens))


def check_writer(runner: JudgeRunner, flag: str, session: Session) -> None:
    try:
        runner.check(
            pd.DataFrame({"id": [flag], "output": ["text"]}), replace(session, dataset=None)
        )
    except InputError as error:
        own = (
            " --api-base and --api-key-env go only to a model of the judge's provider: give this "
            "one its own api_base or api_key_env in a judge file."
        )
        is_about_access = "--api-" in str(error) and not runner.instrument.judge.api_base
        raise InputError(f"{flag}: {error}{own if is_about_access else ''}") from None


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
