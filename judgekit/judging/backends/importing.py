"""Imports a Python judge, and tells one version of its source from the next."""

import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.schema.errors import InputError, did_you_mean


class Imported(NamedTuple):
    function: Callable[..., Any]
    source_digest: str | None
    """`None` where the code in memory cannot be known to be the code on disk."""


class _Load(NamedTuple):
    sources: dict[Path, bytes]
    modules: set[str]


_loads: dict[str, _Load] = {}  # by top-level module


def import_function(model: str) -> Imported:
    """From `python:module:function`, looking in the working folder first."""
    module_name, _, name = model.removeprefix("python:").rpartition(":")
    module_name = module_name.removesuffix(".py").removeprefix("./").replace("/", ".")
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
    sources = _sources(top)
    if top in _loads and _loads[top].sources != sources:  # edited since, as from a notebook
        for name in _loads.pop(top).modules:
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
        _loads.setdefault(top, _Load(sources, set())).modules.update(
            name
            for name in set(sys.modules) - before
            if name == top or Path(getattr(sys.modules[name], "__file__", None) or "") in sources
        )
    return module, hashlib.sha256(b"".join(sources.values())).hexdigest()[:16] if sources else None


def _sources(top: str) -> dict[Path, bytes]:
    """The digest of each file in a package, or of a module and its neighbours, which it may use."""
    spec = PathFinder.find_spec(top, [str(Path.cwd()), *sys.path]) or importlib.util.find_spec(top)
    if spec and spec.submodule_search_locations:
        files = [file for at in spec.submodule_search_locations for file in Path(at).rglob("*.py")]
    else:
        files = list(Path(spec.origin).parent.glob("*.py")) if spec and spec.origin else []
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in sorted(files)}
