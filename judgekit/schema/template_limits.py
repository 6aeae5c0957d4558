"""A Jinja2 sandbox that stops a template which loops for ever or writes too much, on any thread.

It guards against mistakes and does not bound memory: what `~`, `replace` or `format` builds is
measured only once it is written or passed to a call.
"""

import time
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextvars import ContextVar
from typing import Any

from jinja2 import StrictUndefined, Template, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

SECONDS = 2.0
"""Of processor time, for one prompt."""

_LONGEST_TEXT = 200_000_000  # characters: twenty of the largest cells
_LARGEST_NUMBER = 1_000_000  # as a count, a width, or the bits of a result
_COUNTING_FILTERS = ("batch", "center", "indent", "round", "slice")
_deadline = ContextVar("deadline", default=float("inf"))


class LimitError(Exception):
    """Says which limit a template passed."""


class LimitedSandbox(ImmutableSandboxedEnvironment):
    """A template can repeat itself only by a loop, a call or a large number. Each is watched."""

    intercepted_binops = frozenset({"*", "**"})

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined)
        self.globals.clear()
        self.filters["in_time"] = _in_time
        for name in _COUNTING_FILTERS:
            self.filters[name] = _with_small_numbers(self.filters[name])

    def template(self, source: str) -> Template:
        tree = self.parse(source)
        for loop in list(tree.find_all(nodes.For)):
            loop.iter = nodes.Filter(loop.iter, "in_time", [], [], None, None, lineno=loop.lineno)
        return self.from_string(tree.set_environment(self))  # type: ignore[arg-type]

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _check_time()
        _check_sizes((*args, *kwargs.values()))
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            _check_sizes([left.bit_length() * (right if operator == "**" else 1)])
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, Sized) and isinstance(times, int):
                _check_length(len(repeated) * times)
        return super().call_binop(context, operator, left, right)


def render(template: Template, values: Mapping[str, Any]) -> str:
    started = _deadline.set(time.thread_time() + SECONDS)
    try:
        pieces, length = [], 0
        for piece in template.generate(values):
            pieces.append(piece)
            _check_length(length := length + len(piece))
        return "".join(pieces)
    except RecursionError:
        raise LimitError("it calls itself without end") from None
    finally:
        _deadline.reset(started)


def _in_time(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        _check_time()
        yield value


def _with_small_numbers(original: Any) -> Any:
    def limited(value: Any, *args: Any, **kwargs: Any) -> Any:
        _check_sizes((*args, *kwargs.values()))
        return original(value, *args, **kwargs)

    return limited


def _check_time() -> None:
    if time.thread_time() > _deadline.get():
        raise LimitError(f"it passed its time limit of {SECONDS:g} s for one item")


def _check_sizes(values: Iterable[Any]) -> None:
    for value in values:
        if isinstance(value, str | list):
            _check_length(len(value))
        elif isinstance(value, int) and abs(value) > _LARGEST_NUMBER:
            raise LimitError(f"it works with a number above the limit of {_LARGEST_NUMBER:,}")


def _check_length(length: int) -> None:
    if length > _LONGEST_TEXT:
        raise LimitError(f"it makes a text above the limit of {_LONGEST_TEXT:,} characters")
