"""`python:MODULE:FUNCTION`, or a function that is passed whole."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial, reduce
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from judgekit.judging.backends.function import PythonFunction, module_of, nearby_digest
from judgekit.judging.backends.imports import imported_files, source_digest
from judgekit.judging.backends.in_process import InProcessBackend
from judgekit.judging.backends.protocol import Backend
from judgekit.judging.judges.prompted import PromptedRunner
from judgekit.judging.judges.protocol import Traits
from judgekit.judging.prompts.build import chat_prompts
from judgekit.judging.session import Session
from judgekit.options import CallOptions
from judgekit.schema.base import digest
from judgekit.schema.judge import Judge, Prompt
from judgekit.schema.rubric import Rubric


class FunctionRunner(PromptedRunner):
    traits = Traits()

    @classmethod
    def write_prompts(cls, judge: Judge, rubric: Rubric) -> tuple[Prompt, ...]:
        return chat_prompts(rubric)

    def connect(self, session: Session) -> Backend:
        judge, options = self.instrument.judge, session.options
        function = PythonFunction(judge, self.function, options.concurrency)
        return InProcessBackend(judge, function, options, session.observer)

    def needs_trust(self, options: CallOptions) -> str:
        return f"runs the Python code {self.instrument.judge.model.removeprefix('python:')}"

    @cached_property
    def why_no_images(self) -> str | None:
        if PythonFunction(self.instrument.judge, self.function).takes_images:
            return None
        return "Give the function a parameter named messages or image_uris, which get them."

    @cached_property
    def source_files(self) -> dict[str, Path]:
        if self.function is None:
            PythonFunction(self.instrument.judge).check()  # importing it may extend sys.path
        elif not _is_importable(self.function):
            return {}
        return imported_files(module_of(self.instrument.judge.model))

    @cached_property
    def code(self) -> str:
        """A function that can be imported is the same judge whether it is named or passed whole."""
        if self.function and not self.source_files:
            return digest(list(_reached(self.function, set())))[:16]
        return source_digest(self.source_files)

    def _answering(self, session: Session | None) -> object:
        if self.function:
            return _code_digest(self.function)
        judge = self.instrument.judge
        return PythonFunction(judge).identity or nearby_digest(module_of(judge.model))


def describe_function(function: Callable[..., Any]) -> Judge:
    inner = function.func if isinstance(function, partial) else function
    name = getattr(inner, "__qualname__", type(inner).__qualname__)
    if inner is not function or name.endswith("<lambda>"):  # the name alone would fit any other
        name += f"-{_code_digest(function)[:6]}"
    return Judge(model=f"python:{inner.__module__}:{name}")


def _code_digest(function: Callable[..., Any]) -> str:
    """Tells apart functions that are passed whole, by their own code and bound arguments."""
    if isinstance(function, partial):
        return digest([_code_digest(function.func), repr((function.args, function.keywords))])
    return digest(_instructions(getattr(function, "__code__", None)))


def _is_importable(function: Callable[..., Any]) -> bool:
    module = sys.modules.get(getattr(function, "__module__", ""))
    path = getattr(function, "__qualname__", "").split(".")
    found: object = reduce(lambda owner, name: getattr(owner, name, None), path, module)
    return found == function and function.__module__ != "__main__"


def _reached(function: Callable[..., Any], seen: set[object]) -> Iterator[object]:
    """The code of a function that has no module of its own, and of what it refers to by name.

    Of other values only defaults and constants count: the rest may be state, such as a counter.
    """
    if isinstance(function, partial):
        yield from _reached(function.func, seen)
        return
    plain = getattr(function, "__func__", function)
    if not isinstance(plain, FunctionType):
        plain = type(function).__call__
    if not isinstance(plain, FunctionType) or plain in seen:
        return
    seen.add(plain)
    yield _instructions(plain.__code__)
    defaults = (*(plain.__defaults__ or ()), *(plain.__kwdefaults__ or {}).values())
    yield [_instructions(value) for value in defaults if _is_constant(value)]
    named = {name: plain.__globals__.get(name) for name in _names(plain.__code__)}
    for name, cell in zip(plain.__code__.co_freevars, plain.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not assigned yet
            named[name] = cell.cell_contents
    for name, value in named.items():
        if isinstance(value, FunctionType) and value.__globals__ is plain.__globals__:
            yield from _reached(value, seen)
        elif isinstance(value, ModuleType | FunctionType | type):
            module = getattr(inspect.getmodule(value), "__name__", plain.__module__)
            if module != plain.__module__:
                yield source_digest(imported_files(module, even_installed=False))
        elif name.isupper() and _is_constant(value):
            yield _instructions(value)


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_is_constant, value))
    return isinstance(value, str | int | float)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _instructions(code: object) -> object:
    if not isinstance(code, CodeType):
        return sorted(map(repr, code)) if isinstance(code, frozenset) else repr(code)
    return [code.co_code.hex(), code.co_names, *map(_instructions, code.co_consts)]
