"""A judge, and the instrument that it makes together with a rubric."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, JsonValue

from judgekit.schema.base import Model, Settings, digest
from judgekit.schema.calling import Endpoint, KeyVariable
from judgekit.schema.rubric import Rubric

Orders = Literal["both", "one"]
BackendKind = Literal["litellm", "local", "python", "recorded"]


class Prices(Settings):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class Decoding(Settings):
    """How the model generates. What is left out is not sent."""

    temperature: float | None = 0.0
    max_tokens: int = Field(default=1024, ge=1)
    seed: int | None = None
    logprobs: bool = False
    extra: dict[str, JsonValue] = {}
    """Further generation parameters, such as `reasoning_effort`."""


class Judge(Settings):
    """A model and the way to reach it. Holds the name of a key's variable, never a key."""

    model: str = Field(min_length=1)
    name: str | None = None
    api_base: Endpoint | None = None
    api_key_env: KeyVariable | None = None
    decoding: Decoding = Decoding()
    prices: Prices | None = None

    @property
    def backend(self) -> BackendKind:
        if self.model.startswith("local/"):
            return "local"
        if self.model.startswith("recorded/"):
            return "recorded"
        return "python" if self.model.startswith("python:") else "litellm"

    @property
    def title(self) -> str:
        """What results call this judge. A recorded one keeps the name that its file gives it."""
        return self.name or self.model.removeprefix("recorded/")


JudgeLike = str | Path | Judge | Callable[..., Any]
"""How a user names a judge."""


class Prompt(Model):
    """The whole wording of one call, kept so that an upgrade changes no certified prompt."""

    criteria: tuple[str, ...]
    system: str
    """Sent as it is, and first."""
    template: str
    """Jinja2 over the shown fields."""
    choices: dict[str, str] = {}
    """For a judge that scores words: each verdict, and the word that stands for it."""


class Instrument(Model):
    """All that decides a verdict. This is what a certificate certifies."""

    judge: Judge
    rubric: Rubric
    prompts: tuple[Prompt, ...] = ()
    orders: Orders = "both"
    repeats: int = Field(default=1, ge=1)

    @property
    def reads_own_words(self) -> bool:
        """Whether the judge may answer in the rubric's `words`. If not, only files use them."""
        is_worded_by_team = bool(self.rubric.template) and self.judge.backend == "litellm"
        return is_worded_by_team or self.judge.backend == "python"

    @property
    def fingerprint(self) -> str:
        """Defaults are left out, so that a field added by a later release voids nothing."""
        rubric: dict[str, Any] = dict.fromkeys(
            ("name", "description", "gate", "audit_every_days"), True
        )
        if not self.reads_own_words:
            rubric["criteria"] = {"__all__": {"words"}}
        outside: dict[str, Any] = {
            "judge": {"name", "api_base", "api_key_env", "prices"},
            "rubric": rubric,
        }
        return digest(self.model_dump(mode="json", exclude=outside, exclude_defaults=True))
