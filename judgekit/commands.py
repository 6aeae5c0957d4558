"""Reading the declarations in `options.py`: their flags, the manifest's record, and commands."""

import ast
import inspect
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from judgekit.options import Flag, Options, several
from judgekit.schema.choices import STANDARD_INPUT

FRESH_VERDICTS = "VERDICTS"
"""In a command, the place of a file that only the user can make."""
ANY_JUDGE = "JUDGE"
"""In a command, the place of a judge that the user has yet to name."""
_IS_WINDOWS = sys.platform == "win32"
_HEADINGS = ("Data", "Options", "Gate and certificate", "Judge calls", "Output")
# The types that `options.py` names without importing them. On the command line each is text.
_AS_TEXT = dict.fromkeys(
    (
        "TableLike",
        "RubricLike",
        "JudgeLike",
        "Scores",
        "Endpoint",
        "KeyVariable",
        "Observer",
        "PassMark",
    ),
    str,
)
IN_MEMORY = {"in_memory": True}
"""In a manifest, the place of a value that has no name, such as a DataFrame or a function."""

Form = Literal["switch", "value", "list", "mapping"]
OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True)
class Parameter:
    """One field of an options class, as the command line sees it."""

    name: str
    help: str
    heading: str
    default: Any
    """`dataclasses.MISSING` where it is required."""
    is_argument: bool
    """Whether it is given by its place, without a flag."""
    form: Form
    value_type: Any
    declared: Flag

    @property
    def flag(self) -> str:
        """A switch that is on by default has the flag that turns it off."""
        prefix = "--no-" if self.default is True else "--"
        return self.declared.name or prefix + self.name.replace("_", "-")

    @property
    def metavar(self) -> str:
        usual = {int: "N", float: "X"}.get(self.value_type, self.name.upper())
        return self.declared.metavar or "|".join(get_args(self.value_type)) or usual


def parameters(options: type[Options]) -> list[Parameter]:
    """The arguments first, and then the options in the order of `--help`."""
    declared = {each.name: each for owner in reversed(options.__mro__) for each in _own(owner)}
    return sorted(
        declared.values(),
        key=lambda each: -1 if each.is_argument else _HEADINGS.index(each.heading),
    )


@cache
def _own(owner: Any) -> Sequence[Parameter]:
    """The fields that this class declares itself."""
    found, namespace = [], vars(sys.modules[owner.__module__]) | _AS_TEXT
    annotations = inspect.get_annotations(owner, globals=namespace, eval_str=True)
    for field in (
        (each for each in fields(owner) if each.name in annotations) if annotations else ()
    ):
        form, value_type = _form(annotations[field.name])
        extras = getattr(annotations[field.name], "__metadata__", ())
        declared = next((each for each in extras if isinstance(each, Flag)), Flag())
        parameter = Parameter(
            name=field.name,
            help=_docstrings(owner.__module__)[owner.__name__, field.name],
            heading=declared.heading or vars(owner).get("heading", Options.heading),
            default=field.default,
            is_argument=not field.kw_only,
            form=form,
            value_type=value_type,
            declared=declared,
        )
        found.append(parameter)
    return found


def _form(hint: Any) -> tuple[Form, Any]:
    """How an option of this type is given on the command line, and the type of one value."""
    if get_origin(hint) is Annotated:
        hint = get_args(hint)[0]
    choices = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    for choice in choices:
        if get_origin(choice) in (Sequence, Mapping):
            form: Form = "list" if get_origin(choice) is Sequence else "mapping"
            return form, _form(get_args(choice)[-1])[1]
    return "switch" if hint is bool else "value", choices[0]


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """Each field's docstring, by class and name. Python keeps those only in the source."""
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {
        (owner.name, ast.unparse(field.target)): " ".join(ast.literal_eval(text.value).split())
        for owner in tree.body
        if isinstance(owner, ast.ClassDef)
        for field, text in pairwise(owner.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def record(options: Options) -> dict[str, Any]:
    """The options as JSON, for a run's manifest."""

    def plain(value: object) -> object:
        if not has_name(value):
            return IN_MEMORY
        return str(value) if isinstance(value, Path) else value

    recorded: dict[str, Any] = {}
    for each in parameters(type(options)):
        value = getattr(options, each.name)
        if each.form == "list":
            recorded[each.name] = list(map(plain, several(value)))
        elif each.form == "mapping" and isinstance(value, Mapping):
            recorded[each.name] = dict(value)
        elif not each.declared.transient:
            recorded[each.name] = plain(value)
    return recorded


def restore(options: type[OptionsT], recorded: Mapping[str, Any]) -> OptionsT:
    """The options that `record` wrote. Names that this class lacks are skipped."""
    known = {field.name for field in fields(options)}
    return options(**{name: value for name, value in recorded.items() if name in known})


def has_name(value: object) -> bool:
    """Whether a command can give it again. A table in memory or on standard input has no name."""
    return isinstance(value, str | Path | float | int | NoneType) and value != STANDARD_INPUT


def spell(options: Options) -> str | None:
    """The command with these options, quoted for pasting. `None` where a value has no name."""
    recorded, arguments = record(options), ["judgekit", *options.command.split()]
    for each in parameters(type(options)):
        value = recorded.get(each.name, each.default)
        if value == each.default:
            continue
        if each.form == "mapping" and isinstance(value, dict):
            value = [
                f"{key}={_text(entry)}"
                for key, entries in value.items()
                for entry in several(entries)
            ]
            if each.declared.default_key:
                value = [pair.removeprefix(f"{each.declared.default_key}=") for pair in value]
        for entry in several(value):
            if entry == IN_MEMORY:
                return None
            if each.is_argument:
                arguments.append(f"./{entry}" if str(entry).startswith("-") else str(entry))
            else:
                arguments += [each.flag] if each.form == "switch" else [each.flag, _text(entry)]
    return quoted(arguments)


def _text(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def quoted(words: Iterable[str]) -> str:
    """Words for this platform's shell. cmd.exe takes no single quotes."""
    if not _IS_WINDOWS:
        return shlex.join(words)
    return " ".join(map(_for_windows, words))


def _for_windows(word: str) -> str:
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # Backslashes are special only before a quote, and cmd.exe and PowerShell both read "" as one.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'
