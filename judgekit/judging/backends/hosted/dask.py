"""Attempts made by Dask workers, for endpoints that can take more than one process can send.

Each attempt goes straight to one worker's event loop and is not a Dask task. Dask would repeat a
dead worker's tasks by itself, behind the budget and the rate limit; this way the loss comes back
as a fault like any other, and a worker with one thread can hold many calls.
"""

import asyncio
import logging
import pickle
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from typing import Any

from judgekit.judging.backends.hosted.client import LitellmClient, Target
from judgekit.judging.backends.hosted.errors import Fault
from judgekit.judging.backends.protocol import Request
from judgekit.options import CallOptions
from judgekit.schema.calling import Reply
from judgekit.schema.errors import InputError, missing_extra

_CONNECT_SECONDS = 5
_WAIT_FOR_WORKERS_SECONDS = 120
_TRANSIT_SECONDS = 15  # beyond the call's own deadline, before a silent worker is given up
_ROLL_CALL_SECONDS = 0.5
_local_clusters: dict[int | None, Any] = {}
_users: Counter[int | None] = Counter()


def check_cluster(options: CallOptions) -> None:
    if options.workers and options.scheduler:
        raise InputError("Give --workers for local processes or --scheduler, but not both.")
    if (options.workers or options.scheduler) and find_spec("distributed") is None:
        raise missing_extra("dask", "--workers" if options.workers else "--scheduler")


class DaskClient:
    """Sends each attempt to the least busy worker. Workers may come and go."""

    def __init__(self, target: Target, options: CallOptions) -> None:
        self._timeout = target.timeout
        self._target = pickle.dumps(target)
        self._ready: set[str] = set()
        self._load: Counter[str] = Counter()
        with ExitStack() as stack:
            self._client = _connect(options, stack)
            self._loop = self._client.loop.asyncio_loop
            self._enlist_first_workers()
            watch = asyncio.run_coroutine_threadsafe(self._watch_workers(), self._loop)
            stack.callback(watch.cancel)
            self._open = stack.pop_all()

    def submit(self, request: Request, left_out: frozenset[str]) -> Future[Reply | Fault]:
        return asyncio.run_coroutine_threadsafe(self._attempt(request, left_out), self._loop)

    def close(self) -> None:
        self._open.close()

    def _enlist_first_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)
            self._ready.update(self._client.run(_prepare_worker, self._target))
        except InputError as error:
            raise InputError(f"On a Dask worker: {error}") from None
        except TimeoutError:
            raise InputError("The Dask scheduler has no workers. Start some.") from None
        except (ImportError, AttributeError, OSError) as error:
            raise InputError(
                f"A Dask worker could not get ready ({error}). "
                "Install this version of judgekit on every worker."
            ) from None

    async def _watch_workers(self) -> None:
        while True:
            await asyncio.sleep(_ROLL_CALL_SECONDS)
            with suppress(Exception):  # a worker that cannot get ready gets no calls
                present = set(await self._client.nthreads())
                self._ready &= present
                if new := list(present - self._ready):
                    prepared = await self._client.run(
                        _prepare_worker, self._target, workers=new, on_error="ignore"
                    )
                    self._ready.update(prepared)

    async def _attempt(self, request: Request, left_out: frozenset[str]) -> Reply | Fault:
        if not self._ready:  # not sent later, since waiting calls would then leave in a burst
            return Fault("unreachable", "the Dask cluster has no worker left", retry_after=10)
        worker = min(self._ready, key=self._load.__getitem__)
        self._load[worker] += 1
        try:
            async with asyncio.timeout(self._timeout + _TRANSIT_SECONDS):
                outcomes: dict[str, Reply | Fault] = await self._client.run(
                    _attempt_on_worker, self._target, request, left_out, workers=[worker]
                )
            return outcomes[worker]
        except Exception as error:
            self._ready.discard(worker)
            lost = f"a Dask worker was lost ({type(error).__name__})"
            return Fault("transient", lost, maybe_billed=True)
        finally:
            self._load[worker] -= 1


@contextmanager
def _local_cluster(workers: int | None) -> Iterator[Any]:
    """One for all the judges of a command, since each worker holds litellm's 250 MB."""
    from distributed import LocalCluster

    if workers not in _local_clusters:
        _local_clusters[workers] = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            # Dask serves a few status routes even without a dashboard.
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            memory_limit=None,
            # Ctrl-C reaches the workers too, and each would print a traceback.
            preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
        )
    _users[workers] += 1
    try:
        yield _local_clusters[workers]
    finally:
        _users[workers] -= 1
        if not _users[workers]:
            _local_clusters.pop(workers).close()


def _connect(options: CallOptions, stack: ExitStack) -> Any:
    from distributed import Client

    cluster = options.scheduler or stack.enter_context(_local_cluster(options.workers))
    try:
        return stack.enter_context(Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach the Dask scheduler ({error}). Check --scheduler, "
            "which is an address such as tcp://10.0.0.5:8786."
        ) from None


@cache
def _model(target: bytes) -> LitellmClient:
    return LitellmClient(pickle.loads(target))


async def _prepare_worker(target: bytes) -> None:
    logging.getLogger("distributed.worker").addFilter(_is_not_an_attempt)
    await asyncio.to_thread(_model, target)


def _is_not_an_attempt(record: logging.LogRecord) -> bool:
    """A worker would log a line for each."""
    return record.args != (_attempt_on_worker.__name__,)


async def _attempt_on_worker(
    target: bytes, request: Request, left_out: frozenset[str]
) -> Reply | Fault:
    return await asyncio.wrap_future(_model(target).submit(request, left_out))
