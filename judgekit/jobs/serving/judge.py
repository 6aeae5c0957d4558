"""A certified judge that many threads and coroutines call, for as long as its certificate holds."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self

import pandas as pd

from judgekit.certificates.status import CertificateStatus, Invalidity
from judgekit.jobs.judges import open_session
from judgekit.jobs.serving.one_item import judge_item
from judgekit.jobs.serving.verdict import Verdict
from judgekit.jobs.serving.watch import CertificateWatch
from judgekit.judging.backends.budget import Budget
from judgekit.judging.session import Session
from judgekit.options import LoadOptions
from judgekit.schema.calling import Reply
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Rubric

Row = Mapping[str, object]


class CertifiedJudge:
    """What `judgekit.load_judge` returns. Call it with an item's fields, or await `acall`.

    All its calls share one cache, one rate limit and one budget.
    """

    def __init__(self, options: LoadOptions) -> None:
        if options.batch:
            raise InputError(
                "A loaded judge answers at once, and a batch may take a day. Leave out batch=True, "
                "or give all the items to judgekit.score."
            )
        self._watch = CertificateWatch(Path(options.certificate), options.judge, options)
        self._options = options
        self._budget = Budget(options.max_cost)
        self._lock = threading.Lock()
        self._open = ExitStack()
        self._sessions: dict[object, Session] = {}
        self._pools: dict[int, ThreadPoolExecutor] = {}
        self._session(self._watch.holding())

    def __call__(self, /, *row: Row, **fields: object) -> Verdict:
        """Judge one item, given as keywords or a dict. A failed call has the status `error`."""
        if len(row) > 1 or not all(isinstance(each, Mapping | pd.Series) for each in row):
            raise InputError("Name each field, as in judge(input=question, output=answer).")
        status = self._watch.holding()
        session = self._session(status)
        invalidities: list[Invalidity] = []

        def is_uncovered(reply: Reply) -> str | None:
            if not (
                reply.served_model and (invalidity := status.uncovered_models([reply.served_model]))
            ):
                return None
            invalidities.append(invalidity)
            session.store.disown([reply.served_model])  # or it would block this item for good
            return invalidity.reason

        watched = session.stopping(is_uncovered)
        verdict = judge_item(dict(*row, **fields), status.runner, status.certificate.scope, watched)
        if invalidities:
            raise self._watch.refusal(status, invalidities[0])
        return verdict

    async def acall(self, /, *row: Row, **fields: object) -> Verdict:
        """The same, without blocking the event loop."""
        context = contextvars.copy_context()
        running = self._pool().submit(context.run, lambda: self(*row, **fields))
        return await asyncio.wrap_future(running)

    @property
    def rubric(self) -> Rubric:
        """That of the certificate, as it is now."""
        return self._watch.holding().runner.instrument.rubric

    @property
    def spent(self) -> float:
        """US dollars so far, as counted against `max_cost`."""
        return self._budget.spent

    def check(self) -> None:
        """Raise `CertificateError` if the certificate no longer holds. Makes no call."""
        self._watch.holding()

    def close(self) -> None:
        """Wait for the calls of `acall`, and let go of threads and files until the next call."""
        if pool := self._pools.pop(os.getpid(), None):
            pool.shutdown()
        with self._lock:
            self._sessions.clear()
            self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"CertifiedJudge({str(self._watch.path)!r})"

    def _session(self, status: CertificateStatus) -> Session:
        """A new one in a forked process, and once the certificate covers other code or models."""
        key = os.getpid(), status.certificate.run, status.certificate.served_models
        with self._lock:
            if key not in self._sessions:
                opened = self._open.enter_context(open_session(self._options))
                session = replace(opened, budget=self._budget)
                status.runner.check(pd.DataFrame({"id": []}), session)
                self._sessions[key] = session
            return self._sessions[key]

    def _pool(self) -> ThreadPoolExecutor:
        """asyncio's own has too few threads. The spare half serves retries and cached replies."""
        if (process := os.getpid()) not in self._pools:
            pool = ThreadPoolExecutor(2 * self._options.concurrency, "judgekit")
            self._pools.setdefault(process, pool)
        return self._pools[process]
