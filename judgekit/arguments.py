"""The arguments of the Python jobs: the forms that a table may take, and refusing wrong ones."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

import pandas as pd
from pydantic import BaseModel, ConfigDict, ValidationError, validate_call

from judgekit.schema.errors import InputError, did_you_mean, invalid_fields
from judgekit.schema.phrases import listed
from judgekit.schema.tables import TABLE_NAME

Table = str | Path | pd.DataFrame | Sequence[Mapping[str, Any]]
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


def as_table(table: Table | None) -> str | Path | pd.DataFrame | None:
    if isinstance(table, Sequence) and not isinstance(table, str):
        frame = pd.DataFrame([dict(row) for row in table], dtype=object)
        frame.attrs[TABLE_NAME] = "the list of dicts"
        return frame
    return table


def as_tables(tables: Table | Sequence[Table] | None) -> list[Any]:
    """A list of dicts is one table, and any other list is several."""
    given = several(tables)
    return list(map(as_table, [given] if given and isinstance(given[0], Mapping) else given))


def several(value: object) -> list[Any]:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return list(value)
    return [] if value is None else [value]


def checked(job: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Hold a job's arguments to their annotations, and refuse wrong ones as bad input."""
    config = ConfigDict(arbitrary_types_allowed=True, defer_build=True, extra="forbid")
    validated = validate_call(config=config)(job)

    @wraps(job)
    def checking(*positional: Arguments.args, **named: Arguments.kwargs) -> Returned:
        try:
            return validated(*positional, **named)
        except ValidationError as error:
            if error.title != job.__name__:  # from a model that the job built
                raise invalid_fields("Options", error) from error
            fault = _explain(job, error, {**dict(enumerate(positional)), **named})
            raise InputError(f"judgekit.{job.__name__}: {fault}") from None

    return checking


def _explain(job: Callable[..., object], error: ValidationError, values: dict[Any, object]) -> str:
    """Of the first wrong argument. No value is echoed, since it may be a key."""
    parameters = inspect.signature(job).parameters
    hints = {name: parameter.annotation for name, parameter in parameters.items()}
    if calls := hints.pop("calls", None):
        hints |= get_args(calls)[0].__annotations__
    problem = error.errors()[0]
    place = problem["loc"][0]
    if problem["type"] == "unexpected_positional_argument":
        leading = list(parameters)[: int(place)]
        return f"only {' and '.join(leading)} can be given without a name. Name the others."
    name = list(parameters)[place] if isinstance(place, int) else place
    if name not in hints:
        return f'there is no argument "{name}".{did_you_mean(name, hints)}'
    if problem["type"].startswith(("missing", "multiple", "greater", "less")):
        return f"{name}: {problem['msg'].lower().replace('input', 'it')}."
    given = values[place]
    if isinstance(given, dict) and (fault := _fault_as_model(name, hints[name], given)):
        return fault
    wanted = f"{name} must be {listed(_forms(hints[name]), 8, 'or')}"
    if problem["type"] == "literal_error":
        return f"{wanted}."
    return f"{wanted}; it got {_form_of(given)}."


def _fault_as_model(name: str, hint: object, fields: dict[str, object]) -> str | None:
    """A dict stands for a `Judge` or a `Rubric`, where the argument takes one."""
    for model in get_args(hint):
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
