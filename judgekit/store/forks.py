"""Keeps a fork out of the short steps that a child process could not carry on from.

A child has only the thread that forked, so a lock that another thread held stays held for good.
"""

import os
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from types import FrameType

# Handlers run ahead of a fork in the reverse of the order in which they were registered. filelock's
# takes a lock that a thread inside the gate may need, so it must be registered first.
import_module("filelock")

_LONGEST_WAIT_SECONDS = 30  # for an import, which may in turn be waiting for the thread that forks


class _Gate:
    """Any number of threads may be inside. A fork waits until they have left, and lets none in."""

    def __init__(self) -> None:
        self.preparations: list[Callable[[], None]] = []
        self._inside: Counter[int] = Counter()
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition(threading.RLock())
        self._forking: int | None = None
        own = threading.get_ident()
        self._inside = +Counter({own: self._inside[own]})

    def enter(self) -> None:
        own = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: self._forking in (None, own) or own in self._inside)
            self._inside[own] += 1

    def leave(self) -> None:
        with self._changed:
            self._inside -= Counter([threading.get_ident()])
            self._changed.notify_all()

    def shut(self) -> None:
        own = threading.get_ident()
        with self._changed:
            # A step that forks, as a judge's module may on import, must not wait for others'.
            if own in self._inside:
                return
            self._changed.wait_for(lambda: self._forking is None)
            self._forking = own
            self._changed.wait_for(lambda: not self._inside)
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while _is_setting_up() and time.monotonic() < deadline:
            time.sleep(0.005)
        for prepare in self.preparations:
            prepare()

    def open(self) -> None:
        with self._changed:
            if self._forking == threading.get_ident():
                self._forking = None
                self._changed.notify_all()


def _is_setting_up() -> bool:
    """Whether another thread holds one of Python's own locks for us, as on a judge's first call."""
    frames = sys._current_frames()
    return any(
        _holds_a_lock(frames[thread.ident], thread.name.startswith("judgekit"))
        for thread in threading.enumerate()
        if thread is not threading.current_thread() and thread.ident in frames
    )


def _holds_a_lock(innermost: FrameType, is_our_thread: bool) -> bool:
    is_held = False
    for frame, _ in traceback.walk_stack(innermost):
        module = str(frame.f_globals.get("__name__"))
        if module == __name__:  # waiting at the gate
            return False
        # Before Python 3.12, a cached property has one lock for all instances.
        is_held |= "importlib" in module or frame.f_code is cached_property.__get__.__code__
        if is_held and (is_our_thread or module.startswith("judgekit.")):
            return True
    return False


_gate = _Gate()


@contextmanager
def no_fork() -> Iterator[None]:
    """Another thread's fork waits for this block, so it must not wait for a server."""
    _gate.enter()
    try:
        yield
    finally:
        _gate.leave()


def before_fork(prepare: Callable[[], None]) -> None:
    """Run this ahead of each fork, while no thread is in a `no_fork` block."""
    _gate.preparations.append(prepare)


def after_fork(renew: Callable[[], None]) -> None:
    """Run this in each child."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=renew)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_gate.shut, after_in_parent=_gate.open, after_in_child=_gate.reset)
