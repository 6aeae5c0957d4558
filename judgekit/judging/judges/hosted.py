"""A model behind an API, by its litellm name."""

from collections.abc import Iterator
from datetime import timedelta
from urllib.parse import urlsplit

from judgekit.judging.backends.hosted.backend import HostedBackend
from judgekit.judging.backends.hosted.cost import listing
from judgekit.judging.backends.hosted.credentials import access_of
from judgekit.judging.backends.hosted.parameters import SCHEMA, Parameters
from judgekit.judging.backends.protocol import Backend, Failure, Request
from judgekit.judging.judges.prompted import PromptedRunner
from judgekit.judging.judges.protocol import Judged, Traits
from judgekit.judging.prompts.build import chat_prompts, check_questions
from judgekit.judging.session import Session
from judgekit.judging.unusable import NOT_JSON
from judgekit.options import CallOptions
from judgekit.schema.base import now
from judgekit.schema.calling import Delivery, Reply
from judgekit.schema.findings import Finding
from judgekit.schema.judge import ROOM_TO_THINK, Judge, Prompt
from judgekit.schema.rubric import Rubric

_NOTICE = timedelta(days=90)
# For these litellm sends an image whatever the model, and leaves a refusal to the server.
_PASS_IMAGES_ON = (
    *("openai", "azure", "anthropic", "gemini", "openrouter"),
    *("ollama", "ollama_chat", "hosted_vllm", "litellm_proxy"),
)
_IN_A_FILE = "under decoding, in a judge file"


class HostedRunner(PromptedRunner):
    traits = Traits(billed=True, reads_rubric=True, packages=("litellm",))
    bare_replies = False

    @classmethod
    def with_defaults(cls, judge: Judge) -> Judge:
        if judge.has_own_cap or not (entry := listing(judge.model)).get("supports_reasoning"):
            return judge
        has_room = (entry.get("max_output_tokens") or ROOM_TO_THINK) >= ROOM_TO_THINK
        return judge.capped_at(ROOM_TO_THINK) if has_room else judge

    @classmethod
    def write_prompts(cls, judge: Judge, rubric: Rubric) -> tuple[Prompt, ...]:
        check_questions(rubric)
        # Anthropic may refuse a schema that asks for reasoning.
        return chat_prompts(rubric, "explanation")

    @classmethod
    def reached_by(cls, judge: Judge, options: CallOptions) -> Judge:
        """`--api-base` and `--api-key-env` win over a judge file's."""
        named = {"api_base": options.api_base, "api_key_env": options.api_key_env}
        given = {name: value for name, value in named.items() if value is not None}
        return Judge.model_validate(judge.model_dump(exclude_unset=True) | given)

    def connect(self, session: Session) -> Backend:
        # These import httpx.
        from judgekit.judging.backends.hosted.batch import BatchBackend
        from judgekit.judging.backends.hosted.pick_up import PickUpBackend

        # A service must answer now, whatever is out in a batch.
        live = HostedBackend if session.options.in_service else PickUpBackend
        kind = BatchBackend if session.options.batch else live
        return kind(self._parameters, session.options, session.budget, session.observer)

    def needs_trust(self, options: CallOptions) -> str | None:
        judge = self.instrument.judge
        endpoint = None if options.api_base else judge.api_base
        if judge.api_key_env and not options.api_key_env:
            target = options.api_base or endpoint or "its provider"
            return f"sends the key in {judge.api_key_env} to {target}"
        if endpoint and (options.api_key_env or not _is_loopback(endpoint)):
            return f"sends your {'key and ' if options.api_key_env else ''}items to {endpoint}"
        return None

    def findings(self, judged: Judged) -> Iterator[Finding]:
        yield from super().findings(judged)
        entry, today = listing(self.instrument.judge.model), now()
        if (day := entry.get("deprecation_date")) and day <= f"{today + _NOTICE:%Y-%m-%d}":
            tense = "was" if day < f"{today:%Y-%m-%d}" else "will be"
            heir = f", such as {entry['successor_model']}" if entry.get("successor_model") else ""
            yield Finding.warning(
                "model_retiring",
                f"By litellm's list, {self.instrument.judge.model} {tense} retired on {day}, and "
                f"a certificate ends with its model. Validate a newer one{heir}.",
                date=day,
            )

    @property
    def endpoint(self) -> str | None:
        """A variable such as OPENAI_API_BASE names one too."""
        return access_of(self.instrument.judge).endpoint

    @property
    def why_no_images(self) -> str | None:
        judge = self.instrument.judge
        entry = listing(judge.model)
        if entry.get("supports_vision"):
            return None
        # The entry for a region, such as azure/eu/gpt-5, says less than the model's own.
        may_see = not entry or listing(judge.model.rpartition("/")[2]).get("supports_vision")
        if may_see and access_of(judge).provider in _PASS_IMAGES_ON:
            return None
        return (
            "litellm does not list it as a model that takes images, and may drop them without a "
            "word. Choose one that does, or reach it as hosted_vllm/MODEL with --api-base."
        )

    @property
    def _parameters(self) -> Parameters:
        judge = self.instrument.judge
        return Parameters(judge, access_of(judge).provider)

    @property
    def _imitates_anthropic(self) -> bool:
        """Ollama and llama.cpp speak Anthropic's protocol, but enforce no schema in it."""
        judge = self.instrument.judge
        access = access_of(judge)
        return access.provider == "anthropic" and bool(access.endpoint) and not listing(judge.model)

    def _fixable_cause(
        self, outcome: Reply | Failure, request: Request, session: Session
    ) -> str | None:
        if isinstance(outcome, Failure):
            return None
        if outcome.finish_reason == "too_long":  # a server's context is no part of the judge
            return "too_long"
        if session.settings_proven:
            return None
        if outcome.finish_reason == "stop":
            is_prose = request.schema and "{" not in (outcome.content or "{")
            return NOT_JSON if is_prose and self._imitates_anthropic else None
        return {"length": "cut_off", "thinking_only": "thinking_only"}.get(outcome.finish_reason)

    def _fix(self, cause: str, delivery: Delivery) -> str | None:
        judge = self.instrument.judge
        cap, is_ollama = judge.decoding.max_tokens, self._parameters.is_ollama
        if cause == "cut_off":
            return (
                f"They reached max_tokens ({cap:,}), which a model's thinking counts against too. "
                f"Raise it {_IN_A_FILE}: {{model: {judge.model}, decoding: {{max_tokens: "
                f"{max(ROOM_TO_THINK, 2 * cap)}}}}}"
            )
        if cause == "too_long" and is_ollama:
            return f"Set extra: {{num_ctx: 32768}}, or as much as the model takes, {_IN_A_FILE}."
        if cause == "too_long" and access_of(judge).endpoint:
            return (
                "Give the server a longer one (llama.cpp: --ctx-size; vLLM: --max-model-len), or "
                "show the judge less."
            )
        if cause == "thinking_only":
            return (
                "Check that the server's reasoning parser fits the model, or switch thinking off "
                f"{_IN_A_FILE}: extra: {{chat_template_kwargs: {{enable_thinking: false}}}}"
            )
        return self._fix_for_prose(delivery) if cause in (NOT_JSON, "malformed") else None

    def _fix_for_prose(self, delivery: Delivery) -> str:
        judge = self.instrument.judge
        otherwise = "use a model that keeps to JSON, or give the rubric a verdict_pattern."
        if SCHEMA in delivery.left_out:
            return f"The server refused the JSON schema. Use one that takes it, {otherwise}"
        if not judge.decoding.json_schema or self.instrument.rubric.verdict_pattern:
            return "No JSON schema was sent. Use a model that keeps to JSON, or let one be sent."
        name = judge.model.partition("/")[2]
        if self._imitates_anthropic:
            return (
                "The JSON schema was sent, but servers that imitate Anthropic's protocol do not "
                f"enforce it. Name the judge ollama/{name} for Ollama, or else openai/{name}."
            )
        return f"The JSON schema was sent, but not enforced. Use a server that does, {otherwise}"


def _is_loopback(endpoint: str) -> bool:
    try:
        parts = urlsplit(endpoint)
    except ValueError:
        return False
    return "@" not in parts.netloc and parts.hostname in ("localhost", "127.0.0.1", "::1")
