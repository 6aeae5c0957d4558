"""Making a Typer command from a job's options."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING
from typing import Annotated, Any, TypeVar

import typer

from judgekit.cli.help import PlainCommand
from judgekit.commands import OptionsT, Parameter, parameters
from judgekit.options import Options, several

OutputT = TypeVar("OutputT", bound=Options)


class StrictCommand(PlainCommand):
    """Refuses a flag that takes one value and is given twice. Click would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = _with_globbed_certificates(args)
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, times in Counter(given).items():
            flag, opposites = parameter.opts[0], parameter.secondary_opts
            if times > 1 and not (parameter.multiple or getattr(parameter, "is_flag", False)):
                ctx.fail(f"{flag} takes one value, and got {times}. Keep one.")
            if times > 1 and flag in args and any(each in args for each in opposites):
                ctx.fail(f"{flag} and {opposites[0]} contradict each other. Keep one.")
        return super().parse_args(ctx, args)


def _with_globbed_certificates(args: list[str]) -> list[str]:
    """A shell turns `--certificate *.json` into one flag and several files. Each gets the flag."""
    flag, words = "--certificate", list[str]()
    for word in args:
        if words[-2:-1] == [flag] and word.endswith(".json"):
            from judgekit.store.certificates import names_certificate

            words += [flag] if names_certificate(word) else []
        words.append(word)
    return words


def command(
    app: typer.Typer, options: type[OptionsT], output: type[OutputT]
) -> Callable[[Callable[[OptionsT, OutputT], None]], None]:
    """Add a command whose flags are the fields of two classes: what to do, and how to print it."""

    def add(run: Callable[[OptionsT, OutputT], None]) -> None:
        def invoke(**given: Any) -> None:
            from judgekit.arguments import checked

            run(checked(read_flags(options, given), as_flags=True), read_flags(output, given))

        declared = [*map(_declare, (*_on_command_line(options), *_on_command_line(output)))]
        vars(invoke)["__signature__"] = inspect.Signature(declared)
        invoke.__annotations__ = {each.name: each.annotation for each in declared}
        app.command(options.command.split()[-1], cls=StrictCommand, help=run.__doc__)(invoke)

    return add


def _on_command_line(options: type[Options]) -> list[Parameter]:
    return [each for each in parameters(options) if not each.declared.python_only]


def _declare(parameter: Parameter) -> inspect.Parameter:
    text, default, kind = parameter.help, parameter.default, parameter.value_type
    if parameter.form in ("list", "mapping"):
        text, kind = f"{text} Repeatable.", list[str]
    if default is True:
        text, default = f"Do not {text[0].lower()}{text[1:]}", False
    if parameter.is_argument:
        info = typer.Argument(metavar=parameter.metavar, help=text)
    else:
        metavar = None if parameter.form == "switch" else parameter.metavar
        panel, flag = parameter.heading, parameter.flag
        if parameter.declared.negatable:
            flag = f"{flag}/--no-{flag.removeprefix('--')}"
        info = typer.Option(flag, help=text, metavar=metavar, rich_help_panel=panel)
    return inspect.Parameter(
        parameter.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if default is MISSING else default,
        annotation=Annotated[kind | None if default is None else kind, info],
    )


def read_flags(options: type[OptionsT], given: Mapping[str, Any]) -> OptionsT:
    """The options, from the values that Typer parsed."""
    values = {}
    for each in _on_command_line(options):
        value = given[each.name]
        if each.form == "mapping":
            value = _read_pairs(each, value or ())
        elif each.default is True:
            value = not value
        values[each.name] = value or None if each.form in ("list", "mapping") else value
    return options(**values)


def _read_pairs(parameter: Parameter, pairs: Sequence[str]) -> dict[str, Any]:
    """`["a=1"]` as `{"a": 1.0}`."""
    found: dict[str, Any] = {}
    for pair in pairs:
        key, sign, value = (part.strip() for part in pair.partition("="))
        if not sign:
            key, value = parameter.declared.default_key or "", key
        if not (key and value):
            fault = f'"{pair}" is not of the form {parameter.metavar}.'
        elif key in found and key in parameter.declared.repeated_keys:
            found[key] = [*several(found[key]), value]
            continue
        elif key in found:
            fault = f'"{key}" is given twice. Keep one.'
        else:
            try:
                found[key] = parameter.value_type(value)
                continue
            except ValueError:
                fault = f'"{value}" is not a number. Write 80% as 0.8.'
        raise typer.BadParameter(fault, param_hint=parameter.flag)
    return found
