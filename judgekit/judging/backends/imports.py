"""The source files that a module imports, found by reading them.

Reading finds an import inside a function too, and gives the same answer whatever else the process
has loaded. The standard library, installed packages and judgekit are left out.
"""

import ast
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from judgekit.schema.base import digest

_NEVER_RUN = {"TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'"}
_BY_NAME = ("import_module", "__import__")
_BY_PATH = ("spec_from_file_location", "run_path", "run_module")
_ANY = "*"

_as_loaded: dict[str, tuple[ModuleSpec, bytes]] = {}


def imported_files(module: str, even_installed: bool = True) -> dict[str, Path]:
    """The file of this module and of each that it imports, however indirectly, by name.

    `even_installed` counts the module's own package wherever it lies.
    """
    own = module.partition(".")[0] if even_installed else None
    files: dict[str, Path] = {}
    waiting, seen = [module], set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        top = name.partition(".")[0]
        if not top or top == "judgekit":
            continue
        waiting.append(name.rpartition(".")[0])
        if (file := _file_of(name)) is None or (top != own and _is_installed(file)):
            continue
        files[name] = file
        package = name if file.name == "__init__.py" else name.rpartition(".")[0]
        for each in _imports(_source(name, file), package):
            waiting += _modules_beside(file, package) if each == _ANY else [each]
    return dict(sorted(files.items()))


def source_digest(files: Mapping[str, Path]) -> str:
    """The same in every checkout, wherever it lies and whatever its line ends."""
    return digest({name: _source(name, file).hex() for name, file in files.items()})[:16]


def _source(name: str, file: Path) -> bytes:
    """A module that stays loaded runs the code that it had, so an edit counts from its reload."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if name in _as_loaded and _as_loaded[name][0] is spec:
        return _as_loaded[name][1]
    source = file.read_bytes().replace(b"\r\n", b"\n")
    if spec:
        _as_loaded[name] = spec, source
    return source


def top_spec(top: str) -> ModuleSpec | None:
    """Where a top-level module would be imported from. The working folder is searched first."""
    with suppress(ValueError):  # it is loaded, and came from no file
        places = [str(Path.cwd()), *sys.path]
        return PathFinder.find_spec(top, places) or importlib.util.find_spec(top)
    return None


def _file_of(name: str) -> Path | None:
    file: Path | None
    if loaded := getattr(sys.modules.get(name), "__file__", None):
        file = Path(loaded)
    else:
        top, *parts = name.split(".")
        spec = getattr(sys.modules.get(top), "__spec__", None) or top_spec(top)
        if spec and parts:
            file = _file_within(spec.submodule_search_locations or (), parts)
        else:
            file = Path(spec.origin) if spec and spec.origin else None
    return file if file and file.suffix == ".py" and file.is_file() else None


def _file_within(folders: Sequence[str], parts: Sequence[str]) -> Path | None:
    places = (Path(folder, *parts) for folder in folders)
    files = (file for at in places for file in (at / "__init__.py", at.with_suffix(".py")))
    return next(filter(Path.is_file, files), None)


def _is_installed(file: Path) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return in_packages or file.is_relative_to(sysconfig.get_path("stdlib"))


def _modules_beside(file: Path, package: str) -> list[str]:
    """What an import whose name is computed is taken to reach."""
    found = file.parent.rglob("*.py") if package else file.parent.glob("*.py")
    paths = (each.relative_to(file.parent).with_suffix("").parts for each in found)
    return [".".join([package, *parts]).removesuffix(".__init__").lstrip(".") for parts in paths]


@lru_cache(maxsize=1024)
def _imports(source: bytes, package: str) -> tuple[str, ...]:
    """Names that may be modules, and `_ANY` for one that is computed."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # importing it will say so
        return ()
    names = []
    for name in _names(tree):
        with suppress(ImportError):  # a relative import with no package to start from
            names.append(importlib.util.resolve_name(name, package))
    return tuple(names)


def _names(tree: ast.AST) -> Iterator[str]:
    waiting = [tree]
    while waiting:
        match node := waiting.pop():
            case ast.If(test, _, otherwise) if ast.unparse(test) in _NEVER_RUN:
                waiting += otherwise
                continue
            case ast.Import(aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module, aliases, level):
                prefix = "." * level + (f"{module}." if module else "")
                yield from (prefix + alias.name for alias in aliases)
            case ast.Call(ast.Name(called) | ast.Attribute(_, called), arguments):
                named = getattr(arguments[0], "value", None) if arguments else None
                if called in _BY_NAME and isinstance(named, str):
                    yield named
                elif called in (*_BY_NAME, *_BY_PATH):
                    yield _ANY
        waiting += ast.iter_child_nodes(node)
