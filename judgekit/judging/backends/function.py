"""A Python function as a back end: importing it, calling it, and telling its versions apart."""

import asyncio
import hashlib
import importlib
import inspect
import json
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.judging.backends.event_loops import background_loop
from judgekit.judging.backends.imports import imported_files, top_spec
from judgekit.judging.backends.protocol import Failure, Request
from judgekit.schema.calling import Reply
from judgekit.schema.errors import InputError, did_you_mean
from judgekit.schema.judge import Judge


class Imported(NamedTuple):
    function: Callable[..., Any]
    source_digest: str | None
    """`None` where the code in memory cannot be known to be the code on disk."""


class _Load(NamedTuple):
    origin: object
    sources: dict[Path, bytes]
    modules: set[str]


_loads: dict[str, _Load] = {}  # by top-level module


def module_of(model: str) -> str:
    """The module that `python:module:function` names."""
    module_name = model.removeprefix("python:").rpartition(":")[0]
    return module_name.removesuffix(".py").removeprefix("./").replace("/", ".")


def import_function(model: str) -> Imported:
    """The function that `python:module:function` names. The working folder is searched first."""
    module_name, name = module_of(model), model.rpartition(":")[2]
    if not (name and module_name) or module_name.startswith("."):
        raise InputError(f"{model}: write python:MODULE:FUNCTION, as in python:my_judge:grade.")
    try:
        module, source_digest = _import(module_name)
    except (Exception, SystemExit) as error:  # the module's own code can raise anything
        raise InputError(
            f"{model}: cannot import {module_name} ({type(error).__name__}: {error}). Run from "
            "the folder that holds it, and check that Python can import it."
        ) from None
    function: Any = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)
    if not callable(function):
        hint = did_you_mean(name, dir(module)) or " Name one that it defines."
        raise InputError(f'{model}: {module_name} has no function "{name}".{hint}')
    return Imported(function, source_digest)


def _import(module_name: str) -> tuple[object, str | None]:
    top = module_name.partition(".")[0]
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()
    spec = top_spec(top)
    origin = spec and (spec.origin, *(spec.submodule_search_locations or ()))
    for loaded, load in list(_loads.items()):  # edited since, as from a notebook
        if _digests(load.sources) != load.sources or (loaded == top and load.origin != origin):
            for name in _loads.pop(loaded, load).modules:
                sys.modules.pop(name, None)
    if top in sys.modules and top not in _loads:
        return importlib.import_module(module_name), None

    # Bytecode is matched to its source by size and second, so it can outlive a quick edit.
    before, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        module = importlib.import_module(module_name)
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        files, load = imported_files(module_name), _loads.setdefault(top, _Load(origin, {}, set()))
        load.sources.update(_digests(files.values()))
        load.modules.update({top, *files} - before)
    return module, nearby_digest(module_name)


def nearby_digest(module_name: str) -> str | None:
    """Of what a module imports, and of the rest of its package or folder, which it might read.

    Cached replies go by this, since asking again costs less than a stale reply.
    """
    spec = top_spec(module_name.partition(".")[0])
    if spec and spec.submodule_search_locations:
        files = [file for at in spec.submodule_search_locations for file in Path(at).rglob("*.py")]
    else:
        files = list(Path(spec.origin).parent.glob("*.py")) if spec and spec.origin else []
    sources = _digests([*files, *imported_files(module_name).values()])
    return hashlib.sha256(b"".join(sources.values())).hexdigest()[:16] if sources else None


def _digests(files: Iterable[Path]) -> dict[Path, bytes]:
    present = filter(Path.is_file, sorted(files))
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in present}


_SYNONYMS = {
    "label": "verdict",
    "score": "verdict",
    "reason": "reasoning",
    "explanation": "reasoning",
}


class PythonFunction:
    """Calls `function(item)`, where `item` is a dict of the blinded fields as shown.

    A parameter that is named after a field, or `criterion`, `prompt`, `messages` or
    `image_uris`, gets that.
    """

    likely_cost = None

    def __init__(
        self, judge: Judge, function: Callable[..., Any] | None = None, concurrency: int = 1
    ) -> None:
        self._model = judge.model
        self._given = function
        self._concurrency = concurrency

    def check(self) -> None:
        self._parameters  # noqa: B018 (finding them imports the function)

    @property
    def identity(self) -> str | None:
        """A function that is passed whole can depend on anything, so it is never cached."""
        return self._imported.source_digest

    def takes(self, *names: str) -> bool:
        return any(parameter.name in names for parameter in self._parameters)

    @property
    def batch_size(self) -> int:
        return self._concurrency if inspect.iscoroutinefunction(self._imported.function) else 1

    def complete(self, requests: Sequence[Request]) -> list[Reply | Failure]:
        outcomes = [self._call(request) for request in requests]
        return [one if isinstance(one, Reply | Failure) else one() for one in outcomes]

    @cached_property
    def _imported(self) -> Imported:
        return Imported(self._given, None) if self._given else import_function(self._model)

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self._imported.function).parameters.values())

    def _call(self, request: Request) -> Reply | Failure | Callable[[], Reply | Failure]:
        """The outcome, or for a coroutine, which is now running, the way to wait for it."""
        positional, named = self._arguments(request)
        start = time.perf_counter()
        try:
            value = self._imported.function(*positional, **named)
            if inspect.isawaitable(value):
                loop = background_loop("function")
                return asyncio.run_coroutine_threadsafe(self._finish(value), loop).result
            return self._reply(value, start)
        except (Exception, SystemExit) as error:
            return _failure(error)

    async def _finish(self, running: Awaitable[object]) -> Reply | Failure:
        start = time.perf_counter()
        try:
            return self._reply(await running, start)
        except (Exception, SystemExit) as error:
            return _failure(error)

    def _reply(self, value: object, start: float) -> Reply:
        plain = _plain(value)
        is_text = plain is None or isinstance(plain, str)
        return Reply(
            content=plain if is_text else json.dumps(plain, ensure_ascii=False, default=str),
            latency=time.perf_counter() - start,
            system_fingerprint=self.identity,
        )

    def _arguments(self, request: Request) -> tuple[list[object], dict[str, object]]:
        offered: dict[str, object] = {
            "criterion": request.criteria[0] if len(request.criteria) == 1 else None,
            "prompt": "\n\n".join(message["content"] for message in request.messages),
            "messages": request.chat(),
            "image_uris": dict(request.images),
            **request.fields,
        }
        takes_fields = any(parameter.name in request.fields for parameter in self._parameters)
        positional: list[object] = []
        named: dict[str, object] = {}
        for place, parameter in enumerate(self._parameters):
            if parameter.kind is parameter.VAR_KEYWORD:
                named = {**request.fields, **named} if not positional else named
            elif parameter.name in offered and parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(offered[parameter.name])
            elif parameter.name in offered:
                named[parameter.name] = offered[parameter.name]
            elif place == 0 and not takes_fields and parameter.kind is not parameter.KEYWORD_ONLY:
                positional.append(dict(request.fields))
            elif (
                parameter.default is parameter.empty and parameter.kind != parameter.VAR_POSITIONAL
            ):
                raise InputError(
                    f'{self._model}: there is nothing to pass as "{parameter.name}". Take one '
                    f"dict, as in def judge(item), or parameters from: {', '.join(offered)}."
                )
        return positional, named


def _plain(value: Any) -> Any:
    """A returned value as JSON would hold it, under the keys that replies use."""
    if hasattr(value, "model_dump"):
        value = value.model_dump(mode="json")
    if isinstance(value, Mapping):
        entries = {str(key): _plain(entry) for key, entry in value.items()}
        for key, usual in _SYNONYMS.items():
            if key in entries and not isinstance(entries[key], dict):
                entries.setdefault(usual, entries[key])
        return entries
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _failure(error: BaseException) -> Failure:
    return Failure(f"the function raised {type(error).__name__}: {error}")
