"""A certified judge that many threads and coroutines call, for as long as its certificate holds."""

import asyncio
import contextvars
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Self
from weakref import WeakSet

import pandas as pd

from judgekit.certificates.status import CertificateStatus, Invalidity
from judgekit.jobs.serving.one_item import judge_item
from judgekit.jobs.serving.sessions import SharedSession
from judgekit.jobs.serving.verdict import Verdict
from judgekit.jobs.serving.watch import CertificateWatch
from judgekit.judging.backends.budget import Budget
from judgekit.judging.session import Session
from judgekit.options import LoadOptions
from judgekit.schema.calling import Reply
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Rubric
from judgekit.store.forks import after_fork, no_fork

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
        self._lock = threading.RLock()
        self._current: SharedSession | None = None
        self._pool: ThreadPoolExecutor | None = None
        _loaded.add(self)
        with self._locked():
            self._session(self._watch.holding())

    def __call__(self, /, *row: Row, **fields: object) -> Verdict:
        """Judge one item, given as keywords or a dict. A failed call has the status `error`."""
        if len(row) > 1 or not all(isinstance(each, Mapping | pd.Series) for each in row):
            raise InputError("Name each field, as in judge(input=question, output=answer).")
        with self._locked():
            status = self._watch.holding()
            shared = self._session(status).acquire()
        try:
            return self._judge(dict(*row, **fields), status, shared.session)
        finally:
            with self._locked():
                shared.release()

    def _judge(self, item: Row, status: CertificateStatus, session: Session) -> Verdict:
        invalidities: list[Invalidity] = []

        def is_uncovered(reply: Reply) -> str | None:
            model, member = reply.served_model, status.runner.author_of(reply)
            if not (model and (invalidity := status.uncovered_models([model], member))):
                return None
            invalidities.append(invalidity)
            session.store.disown([model])  # or it would block this item for good
            return invalidity.reason

        watched = session.stopping(is_uncovered)
        verdict = judge_item(item, status.runner, status.certificate.scope, watched)
        if invalidities:
            raise self._watch.refusal(status, invalidities[0])
        return verdict

    async def acall(self, /, *row: Row, **fields: object) -> Verdict:
        """The same, without blocking the event loop."""
        context = contextvars.copy_context()
        running = self._threads().submit(context.run, lambda: self(*row, **fields))
        return await asyncio.wrap_future(running)

    @property
    def rubric(self) -> Rubric:
        """That of the certificate, as it is now."""
        with self._locked():
            return self._watch.holding().runner.instrument.rubric

    @property
    def spent(self) -> float:
        """US dollars so far, as counted against `max_cost`."""
        return self._budget.spent

    def check(self) -> None:
        """Raise `CertificateError` if the certificate no longer holds. Makes no call."""
        with self._locked():
            self._watch.holding()

    def close(self) -> None:
        """Wait for the calls of `acall`, and let go of threads and files until the next call."""
        pool, self._pool = self._pool, None
        if pool:
            pool.shutdown()
        with self._locked():
            self._retire()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"CertifiedJudge({str(self._watch.path)!r})"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with no_fork(), self._lock:
            yield

    def _session(self, status: CertificateStatus) -> SharedSession:
        if not (self._current and self._current.serves(status)):
            self._retire()
            self._current = SharedSession.open(status, self._options, self._budget)
        return self._current

    def _retire(self) -> None:
        """The calls that are under way finish in the old session, and the last one closes it."""
        retired, self._current = self._current, None
        if retired:
            retired.release()

    def _threads(self) -> ThreadPoolExecutor:
        """asyncio's own are too few. The spare half serves retries and cached replies."""
        if pool := self._pool:
            return pool
        with self._locked():
            self._pool = self._pool or ThreadPoolExecutor(2 * self._options.concurrency, "judgekit")
            return self._pool

    def _start_afresh(self) -> None:
        """In a forked process, where the parent's calls will never end nor release anything."""
        _inherited.append(self._current)
        spent, self._budget = self._budget.spent, Budget(self._options.max_cost)
        self._budget.spent = spent
        self._current = self._pool = None


_loaded: WeakSet[CertifiedJudge] = WeakSet()
_inherited: list[object] = []  # kept, since closing them would wait for threads that are gone


def _renew_all() -> None:
    for judge in _loaded:
        judge._start_afresh()


after_fork(_renew_all)
