"""From Python arguments to a job's options: its signature, and the refusal of wrong values."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, wraps
from pathlib import Path
from textwrap import fill
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    ParamSpec,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

import pandas as pd
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from judgekit.commands import OptionsT, parameters
from judgekit.options import Options
from judgekit.results import Scores
from judgekit.schema.calling import Endpoint, KeyVariable, Observer
from judgekit.schema.errors import InputError, did_you_mean, invalid_fields
from judgekit.schema.judge import JudgeLike
from judgekit.schema.pass_mark import PassMark
from judgekit.schema.phrases import listed
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import TABLE_NAME

Returned = TypeVar("Returned")
Arguments = ParamSpec("Arguments")

_KINDS: dict[object, str] = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "a string",
    Path: "a path",
    pd.DataFrame: "a DataFrame",
    Callable: "a function",
}
_TYPES = {
    "TableLike": str | Path | pd.DataFrame | Sequence[Mapping[str, Any]],
    "RubricLike": str | Path | Rubric,
    "JudgeLike": JudgeLike,
    "Scores": Scores,
    "Endpoint": Endpoint,
    "KeyVariable": KeyVariable,
    "Observer": Observer,
    "PassMark": PassMark,
}
"""Those that `options.py` names without importing them."""


def takes(
    declared: Callable[Arguments, OptionsT],
) -> Callable[[Callable[[OptionsT], Returned]], Callable[Arguments, Returned]]:
    """Turn a function of an options class into a function of its fields, each one documented."""
    signature, options = inspect.signature(declared), cast("type[Options]", declared)

    def decorate(job: Callable[[OptionsT], Returned]) -> Callable[Arguments, Returned]:
        @wraps(job, assigned=("__module__", "__name__", "__qualname__"))
        def call(*positional: Arguments.args, **named: Arguments.kwargs) -> Returned:
            try:
                _check_names(signature, positional, named)
                given = checked(declared(*positional, **named))
            except InputError as error:
                raise InputError(f"judgekit.{job.__name__}: {error}") from None
            return job(given)

        explained = (f"{each.name}: {each.help}" for each in parameters(options))
        lines = (
            fill(line, 96, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in explained
        )
        call.__doc__ = "\n".join([inspect.getdoc(job) or "", "", "Args:", *lines])
        returned = inspect.signature(job).return_annotation
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        vars(call)["__signature__"] = inspect.Signature(bare, return_annotation=returned)
        return call

    return decorate


def _check_names(
    signature: inspect.Signature, positional: Sequence[object], named: Mapping[str, object]
) -> None:
    known = signature.parameters
    leading = [name for name, each in known.items() if each.kind is not each.KEYWORD_ONLY]
    if len(positional) > len(leading):
        raise InputError(f"only {listed(leading)} can be given without a name. Name the others.")
    if unknown := [name for name in named if name not in known]:
        raise InputError(f'there is no argument "{unknown[0]}".{did_you_mean(unknown[0], known)}')
    try:
        signature.bind(*positional, **named)
    except TypeError as error:
        raise InputError(f"{error}.") from None


def checked(options: OptionsT, as_flags: bool = False) -> OptionsT:
    """The options with each value held to its declared type, and tables of dicts as DataFrames.

    `as_flags` has errors name the flag instead of the keyword. No error echoes a value, since it
    may be a key.
    """
    declared: type = type(options)
    hints, values = _hints(declared), {}
    for each in parameters(type(options)):
        if (given := getattr(options, each.name)) is each.default:
            continue
        hint = hints[each.name]
        name = each.flag if as_flags else each.name
        try:
            value = _adapter(hint).validate_python(given)
        except ValidationError as error:
            raise InputError(_explain(name, hint, given, error)) from None
        values[each.name] = _with_frames(value)
    return replace(options, **values)


@cache
def _hints(options: type) -> dict[str, Any]:
    return get_type_hints(options, localns=_TYPES, include_extras=True)


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    return TypeAdapter(hint, config=config)


def _with_frames(value: object) -> object:
    """A list of dicts is one table, and any other list is several values."""
    if isinstance(value, str) or not isinstance(value, Sequence):
        return value
    if not (value and isinstance(value[0], Mapping)):
        return list(map(_with_frames, value))
    frame = pd.DataFrame([dict(row) for row in value], dtype=object)
    frame.attrs[TABLE_NAME] = "the list of dicts"
    return frame


def _explain(name: str, hint: object, given: object, error: ValidationError) -> str:
    for problem in error.errors():
        if problem["type"].startswith(("greater", "less", "finite")):
            return f"{name}: {problem['msg'].lower().replace('input', 'it')}."
    if isinstance(given, dict) and (fault := _fault_as_model(name, hint, given)):
        return fault
    problem = error.errors()[0]
    if problem["type"] == "value_error":
        return f"{name}: {problem['msg'].removeprefix('Value error, ')}"
    wanted = f"{name} must be {listed(_forms(hint), 8, 'or')}"
    if problem["type"] == "literal_error":
        return f"{wanted}."
    return f"{wanted}; it got {_form_of(given)}."


def _fault_as_model(name: str, hint: object, fields: dict[str, object]) -> str | None:
    """A dict stands for a `Judge` or a `Rubric`, where the argument takes one."""
    for model in get_args(get_args(hint)[0] if get_origin(hint) is Annotated else hint):
        if isinstance(model, type) and issubclass(model, BaseModel):
            try:
                model.model_validate(fields)
            except ValidationError as error:
                return str(invalid_fields(name, error))
    return None


def _forms(hint: Any) -> list[str]:
    """What an annotation allows, in words."""
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        forms = [form for each in inner if each is not NoneType for form in _forms(each)]
        return list(dict.fromkeys(forms))
    if origin is Annotated:
        return _forms(inner[0])
    if origin is Literal:
        return [f'"{value}"' for value in inner]
    if origin is Sequence:
        return ["a list of dicts" if get_origin(inner[0]) is Mapping else "a list of such"]
    if origin is Mapping:
        return [f"a dict with {_forms(inner[1])[0]} for each name"]
    return [_KINDS.get(origin) or f"a judgekit.{origin.__name__}"]


def _form_of(value: object) -> str:
    kind = "None" if value is None else type(value).__name__
    if not (isinstance(value, list | tuple | dict) and value):
        return kind
    parts = value.values() if isinstance(value, dict) else value
    return f"a {kind} of {listed(dict.fromkeys(type(part).__name__ for part in parts))}"
