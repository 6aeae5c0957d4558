"""`python:MODULE:FUNCTION`, or a function that is passed whole."""

from collections.abc import Callable
from functools import cached_property, partial
from types import CodeType
from typing import Any

from judgekit.judging.backends.function import PythonFunction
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

    def _answering(self, session: Session) -> object:
        if self.function:
            return _code_digest(self.function)
        return PythonFunction(self.instrument.judge).identity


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


def _instructions(code: object) -> object:
    if not isinstance(code, CodeType):
        return sorted(map(repr, code)) if isinstance(code, frozenset) else repr(code)
    return [code.co_code.hex(), code.co_names, *map(_instructions, code.co_consts)]
