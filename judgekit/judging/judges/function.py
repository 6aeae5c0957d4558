"""`python:MODULE:FUNCTION`, or a function that is passed whole."""

import dis
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cached_property, partial, reduce
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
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

_SECRET = re.compile(r"(api_?key|secret(_key)?|password|(access|api|auth)_?token)$", re.IGNORECASE)
_MUTATES = re.compile(
    r"add|append|clear|discard|extend|insert|pop|popitem|remove|reverse|setdefault|sort|\w*update"
)
_DEEPEST = 8  # a container may hold itself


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
        if PythonFunction(self.instrument.judge, self.function).takes("messages", "image_uris"):
            return None
        return "Give the function a parameter named messages or image_uris, which get them."

    @property
    def reads_prompt(self) -> bool:
        return PythonFunction(self.instrument.judge, self.function).takes("prompt", "messages")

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
            return _Reached(self.function).digest()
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


class _Reached:
    """The code that a function with no module of its own runs, and the settings that it reads.

    What this code assigns or adds to is state, such as a counter or a cache, and does not count.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._code: list[object] = []
        self._values: list[tuple[str, object]] = []
        self._assigned: set[str] = set()
        self._mutated: set[str] = set()
        self._seen: set[tuple[FunctionType, int]] = set()
        self._follow(function)

    def digest(self) -> str:
        settings = [
            (name, _setting(name, value, name in self._mutated))
            for name, value in self._values
            if name not in self._assigned
        ]
        return digest([self._code, [each for each in settings if each[1] is not None]])[:16]

    def _follow(self, function: object, owner: object = None) -> None:
        if isinstance(function, partial):
            self._follow(function.func)
        elif isinstance(function, MethodType):
            self._follow(function.__func__, function.__self__)
        elif isinstance(function, FunctionType):
            if (function, id(owner)) not in self._seen:
                self._seen.add((function, id(owner)))
                self._read(function, owner)
        elif callable(function) and isinstance(call := type(function).__call__, FunctionType):
            self._follow(call, function)

    def _read(self, function: FunctionType, owner: object) -> None:
        code = function.__code__
        self._code.append(_instructions(code))
        self._note_changes(code)
        parameters = reversed(code.co_varnames[: code.co_argcount])
        held = dict(zip(parameters, reversed(function.__defaults__ or ()), strict=False))
        held |= function.__kwdefaults__ or {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is not assigned yet
                held[name] = cell.cell_contents
        for name, value in held.items():
            self._hold(name, value, function, owner)
        for name in dict.fromkeys(name for each in _nested(code) for name in each.co_names):
            value = function.__globals__.get(name)
            if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
                self._follow(value, owner)
            elif isinstance(value, ModuleType | FunctionType | type):
                self._note_module(value, function)
            elif name.isupper() and isinstance(value, str | int | float | tuple | frozenset):
                self._values.append((name, value))
            if owner is not None:
                self._read_attribute(name, owner, function)

    def _read_attribute(self, name: str, owner: object, reader: FunctionType) -> None:
        value = inspect.getattr_static(owner, name, None)
        for kind in type(owner).__mro__:  # all of them, since a method may call `super()`
            found = vars(kind).get(name)
            if isinstance(found, cached_property):
                self._assigned.add(name)
                found = found.func
            elif isinstance(found, property):
                found = found.fget
            elif isinstance(found, staticmethod | classmethod):
                found = found.__func__
            if isinstance(found, FunctionType) and name != "__init__":
                self._follow(found, owner)
            if found is value and isinstance(found, FunctionType):
                value = None
        if isinstance(value, MemberDescriptorType):
            value = getattr(owner, name, None)
        self._hold(name, value, reader, owner)

    def _hold(self, name: str, value: object, reader: FunctionType, owner: object) -> None:
        if isinstance(value, partial):
            self._values += [(name, value.args), *value.keywords.items()]
        if isinstance(value, FunctionType | MethodType | partial):
            self._follow(value, owner)
        if isinstance(value, ModuleType | FunctionType | type):
            self._note_module(value, reader)
        else:
            self._values.append((name, value))

    def _note_module(self, value: object, reader: FunctionType) -> None:
        module = getattr(inspect.getmodule(value), "__name__", reader.__module__)
        if module not in (reader.__module__, "__main__"):
            self._code.append(source_digest(imported_files(module, even_installed=False)))

    def _note_changes(self, code: CodeType) -> None:
        for each in _nested(code):
            steps = list(dis.get_instructions(each))
            for step in steps:
                action, _, target = step.opname.partition("_")
                writes = action in ("STORE", "DELETE")
                is_outer = target == "DEREF" and step.argval in code.co_freevars
                is_method = target in ("ATTR", "METHOD") and _MUTATES.fullmatch(step.argval)
                if writes and (is_outer or target in ("ATTR", "GLOBAL")):
                    self._assigned.add(step.argval)
                elif is_method or (writes and target in ("SUBSCR", "SLICE")):
                    # In `self.log[key].append`, every link of the chain starts where it does.
                    chain = (link for link in steps if _start(link) == _start(step))
                    self._mutated.update(name for link in chain for name in _names(link))
            for load, store in pairwise(steps):  # as in `log = self.log`
                if store.opname.startswith("STORE_FAST") and self._mutated & {*_names(store)[:1]}:
                    self._mutated.update(_names(load))


def _setting(name: str, value: object, is_mutated: bool, depth: int = 0) -> object:
    """The plain data in a value, the same in any process. `None` for a client, a key or a log."""
    if value is None or depth > _DEEPEST or (isinstance(value, str) and _SECRET.search(name)):
        return None
    if isinstance(value, str | bytes | int | float | Enum):
        return repr(value)
    if isinstance(value, re.Pattern):
        return [repr(value.pattern), value.flags]
    if is_mutated and not isinstance(value, tuple | frozenset):
        return None
    inner = partial(_setting, is_mutated=is_mutated, depth=depth + 1)
    if is_dataclass(value) and getattr(value, "__dataclass_params__").frozen:  # noqa: B009
        value = {each.name: getattr(value, each.name, None) for each in fields(value)}
    if isinstance(value, dict):
        return sorted(repr([inner("", key), inner(str(key), each)]) for key, each in value.items())
    if isinstance(value, set | frozenset):
        return sorted(repr(inner(name, each)) for each in value)
    return [inner(name, each) for each in value] if isinstance(value, list | tuple) else None


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _nested(inner)


def _start(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _names(step: dis.Instruction) -> list[str]:
    """Python 3.13 loads two names in one step."""
    given = step.argval if isinstance(step.argval, tuple) else (step.argval,)
    return [] if "CONST" in step.opname else [each for each in given if isinstance(each, str)]


def _instructions(code: object) -> object:
    if not isinstance(code, CodeType):
        return sorted(map(repr, code)) if isinstance(code, frozenset) else repr(code)
    return [code.co_code.hex(), code.co_names, *map(_instructions, code.co_consts)]
