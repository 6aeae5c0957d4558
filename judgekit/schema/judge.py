"""A judge, and the instrument that it makes together with a rubric."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from judgekit.schema.base import Model, Settings, digest, updated
from judgekit.schema.calling import Endpoint, KeyVariable
from judgekit.schema.choices import Orders
from judgekit.schema.pass_mark import PassMark
from judgekit.schema.rubric import Rubric

ExplanationKey = Literal["reasoning", "explanation"]
ROOM_TO_THINK = 8192
"""The `max_tokens` of a model that reasons, where none is given: its thinking counts too."""
BackendKind = Literal["litellm", "local", "python", "recorded"]
_MOST_NAMED = 3
# How many members each has, where that is fixed, and which other keys.
_MADE_OF_JUDGES: dict[str, tuple[int | None, list[str]]] = {
    "fitted/cuts": (1, ["fits"]),
    "panel/weighted": (None, ["fits"]),
    "panel/majority": (None, []),
    "cascade/confidence": (2, ["escalate"]),
}


class Prices(Settings):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)
    """For input that comes from, and goes into, the provider's prompt cache."""


class Decoding(Settings):
    """How the model generates. What is left out is not sent."""

    temperature: float | None = 0.0
    max_tokens: int = Field(default=1024, ge=1)
    seed: int | None = None
    logprobs: bool = False
    json_schema: bool = True
    """Whether the form of the reply is also sent as a schema, for the server to enforce."""
    extra: dict[str, JsonValue] = {}
    """Further generation parameters, such as `reasoning_effort`."""


class Fit(Settings):
    """How a criterion's verdict follows from the members' scores. Lists have an entry a member."""

    weights: tuple[NonNegativeFloat, ...] = ()
    """Equal, if left out."""
    means: tuple[float, ...] = ()
    spreads: tuple[PositiveFloat, ...] = ()
    """A member's score counts as `(score - mean) / spread`."""
    cuts: dict[str, float] = {}
    """For each label but the lowest, the least weighted mean that earns it. With none, the members
    vote."""


class Escalation(Settings):
    """Which items a cascade hands to its second member."""

    below: float = Field(ge=0)
    """Those on which the first member's confidence is less than this."""
    ties: float = Field(default=0.0, ge=0, le=1)
    """And this share of those on which it is just this, picked by a hash of the item."""


class Judge(Settings):
    """A model and the way to reach it. Holds the name of a key's variable, never a key."""

    model: str = Field(min_length=1)
    name: str | None = None
    api_base: Endpoint | None = None
    api_key_env: KeyVariable | None = None
    decoding: Decoding = Decoding()
    prices: Prices | None = None
    threshold: PassMark | None = None
    """Where it answers a pass/fail question with a number: which are a pass."""
    members: tuple["Judge", ...] = ()
    """The judges that a fitted judge, a panel or a cascade is made of."""
    fits: dict[str, Fit] = {}
    """By criterion."""
    escalate: Escalation | None = None
    fitted_on: str = ""
    """Digests of the items that it was tuned on, which therefore never certify it."""

    @field_validator("members", mode="before")
    @classmethod
    def _may_be_names(cls, members: Any) -> Any:
        if not isinstance(members, list | tuple):
            return members
        for name in (member for member in members if isinstance(member, str)):
            if name.lower().endswith((".yaml", ".yml")):
                raise ValueError(f"a member cannot be a file. Copy the settings of {name} here.")
        return [{"model": member} if isinstance(member, str) else member for member in members]

    @model_validator(mode="after")
    def _has_what_its_kind_takes(self) -> Self:
        given = [name for name in ("members", "fits", "escalate") if getattr(self, name)]
        if not (given or self.model.startswith(("fitted/", "panel/", "cascade/"))):
            return self
        if self.model not in _MADE_OF_JUDGES:
            raise ValueError(f"a judge made of judges is one of {', '.join(_MADE_OF_JUDGES)}.")
        size, keys = _MADE_OF_JUDGES[self.model]
        if len(self.members) != size if size else len(self.members) < 2:
            raise ValueError(
                f"{self.model} needs {size or 'two or more'} under members, in a judge file."
            )
        if keys and keys[0] not in given:
            raise ValueError(f"{self.model} takes {keys[0]}, which `judgekit improve` writes.")
        if given[1:] != keys:
            wanted = f"{keys[0]} beside its members, and nothing else" if keys else "only members"
            raise ValueError(f"{self.model} takes {wanted}.")
        if self.api_base or self.api_key_env or self.prices or self.decoding != Decoding():
            raise ValueError("an endpoint, a key, prices and decoding belong to a member.")
        for criterion, fit in self.fits.items():
            if {len(fit.weights), len(fit.means), len(fit.spreads)} - {0, len(self.members)}:
                raise ValueError(f"fits, {criterion}: each list needs a number for each member.")
            if fit.weights and not any(fit.weights):
                raise ValueError(f"fits, {criterion}: every weight is 0. Raise one.")
        return self

    @property
    def has_own_cap(self) -> bool:
        return "max_tokens" in self.decoding.model_fields_set

    def capped_at(self, max_tokens: int) -> Self:
        return updated(self, decoding=updated(self.decoding, max_tokens=max_tokens))

    @property
    def is_plain(self) -> bool:
        """Whether its model's name says all that a judge file would."""
        by_name_alone = (Decoding(), Decoding(max_tokens=ROOM_TO_THINK))
        return self.decoding in by_name_alone and self.threshold is None and not self.members

    def capped_like(self, certified: "Judge") -> Self:
        """A `max_tokens` that is left to judgekit stays as it was certified."""
        if (self.model, len(self.members)) != (certified.model, len(certified.members)):
            return self
        if self.members:
            members = map(Judge.capped_like, self.members, certified.members)
            return updated(self, members=tuple(members))
        then = certified.decoding.max_tokens
        was_default = then in (Decoding().max_tokens, ROOM_TO_THINK)
        return self.capped_at(then) if was_default and not self.has_own_cap else self

    @property
    def leaves(self) -> tuple["Judge", ...]:
        """The judges that give it verdicts: itself, or those at the bottom of its members."""
        return tuple(leaf for member in self.members for leaf in member.leaves) or (self,)

    @property
    def backend(self) -> BackendKind:
        if self.model.startswith("local/"):
            return "local"
        if self.model.startswith("recorded/"):
            return "recorded"
        return "python" if self.model.startswith("python:") else "litellm"

    @property
    def is_recorded(self) -> bool:
        """Whether its verdicts are those of a file, with nothing made of them."""
        return self.backend == "recorded"

    @property
    def title(self) -> str:
        """What results call this judge. A recorded one keeps the name that its file gives it."""
        if self.name or not self.members:
            return self.name or self.model.removeprefix("recorded/")
        titles = [member.title for member in self.members]
        if len(titles) == 1:
            return f"{titles[0]} fitted"
        if len(titles) > _MOST_NAMED:
            return f"{titles[0]} + {len(titles) - 1} others"
        return (" then " if self.escalate else " + ").join(titles)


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
    explanation_key: ExplanationKey = "reasoning"
    """What the reply's schema calls the judge's few sentences."""
    member: tuple[int, ...] = ()
    """In a judge made of judges, whose it is: a place among the members, at each depth."""


class Instrument(Model):
    """All that decides a verdict. This is what a certificate certifies."""

    judge: Judge
    rubric: Rubric
    prompts: tuple[Prompt, ...] = ()
    orders: Orders = "both"
    repeats: int = Field(default=1, ge=1)
    threshold: PassMark | None = None
    """From `--threshold`, which wins over the judge's and the rubric's."""

    @property
    def pass_mark(self) -> PassMark | None:
        """The threshold in force."""
        given = (self.threshold, self.judge.threshold, self.rubric.threshold)
        return next((threshold for threshold in given if threshold is not None), None)

    @property
    def members(self) -> tuple["Instrument", ...]:
        """The instruments of its members. A member's own threshold wins over any other."""
        return tuple(
            updated(
                self,
                judge=member,
                prompts=tuple(
                    updated(prompt, member=prompt.member[1:])
                    for prompt in self.prompts
                    if prompt.member[:1] == (place,)
                ),
                threshold=self.pass_mark if member.threshold is None else None,
            )
            for place, member in enumerate(self.judge.members)
        )

    @property
    def reads_own_words(self) -> bool:
        """Whether the judge may answer in the rubric's `words`. If not, only files use them."""
        if self.judge.members:
            return any(member.reads_own_words for member in self.members)
        is_worded_by_team = bool(self.rubric.template) and self.judge.backend == "litellm"
        return is_worded_by_team or self.judge.backend == "python"

    def fingerprint_on(self, criterion: str) -> str:
        """The same for every rubric under which this judge is asked this criterion alike."""
        prompts = tuple(prompt for prompt in self.prompts if criterion in prompt.criteria)
        return updated(self, rubric=self.rubric.only([criterion]), prompts=prompts).fingerprint

    def shared_criteria(self, other: "Instrument") -> list[str]:
        """Where either has only some criteria of its rubric: those that both ask alike."""
        if not (self.rubric.left_out or other.rubric.left_out):
            return []
        names = (name for name in self.rubric.names if name in other.rubric.names)
        return [name for name in names if self.fingerprint_on(name) == other.fingerprint_on(name)]

    @property
    def fingerprint(self) -> str:
        """Defaults are left out, so that a field added by a later release voids nothing."""
        rubric: dict[str, Any] = dict.fromkeys(
            ("name", "description", "gate", "audit_every_days", "threshold", "fitted_on"), True
        )
        rubric["left_out"] = True
        unread = () if self.reads_own_words else ("words",)
        rubric["criteria"] = {"__all__": {"better", "pass_words", "reworded_from", *unread}}
        outside = {
            "judge": _outside_fingerprint(self.judge) | {"threshold": True},
            "rubric": rubric,
        }
        # A threshold is the same one, wherever it was given.
        whole = updated(self, threshold=self.pass_mark)
        return digest(whole.model_dump(mode="json", exclude=outside, exclude_defaults=True))


def _outside_fingerprint(judge: Judge) -> dict[str, Any]:
    outside = dict.fromkeys(("name", "api_base", "api_key_env", "prices", "fitted_on"), True)
    return {**outside, "members": dict(enumerate(map(_outside_fingerprint, judge.members)))}
