"""A model behind an API, by its litellm name."""

from urllib.parse import urlsplit

from judgekit.judging.backends.hosted.backend import HostedBackend
from judgekit.judging.backends.protocol import Backend
from judgekit.judging.judges.prompted import PromptedJudge
from judgekit.judging.judges.protocol import Traits
from judgekit.judging.prompts.build import chat_prompts, check_questions
from judgekit.judging.session import Session
from judgekit.schema.calling import CallOptions
from judgekit.schema.judge import Judge, Prompt
from judgekit.schema.rubric import Rubric


class HostedJudge(PromptedJudge):
    traits = Traits(billed=True, packages=("litellm",))
    bare_replies = False

    @classmethod
    def write_prompts(cls, judge: Judge, rubric: Rubric) -> tuple[Prompt, ...]:
        check_questions(rubric)
        return chat_prompts(rubric)

    @classmethod
    def reached_by(cls, judge: Judge, options: CallOptions) -> Judge:
        """`--api-base` and `--api-key-env` win over a judge file's."""
        given = options.model_dump(include={"api_base", "api_key_env"}, exclude_none=True)
        return Judge.model_validate(judge.model_dump() | given)

    def connect(self, session: Session) -> Backend:
        judge = self.instrument.judge
        return HostedBackend(judge, session.options, session.budget, session.observer)

    def needs_trust(self, options: CallOptions) -> str | None:
        judge = self.instrument.judge
        endpoint = None if options.api_base else judge.api_base
        if judge.api_key_env and not options.api_key_env:
            target = options.api_base or endpoint or "its provider"
            return f"sends the key in {judge.api_key_env} to {target}"
        if endpoint and (options.api_key_env or not _is_loopback(endpoint)):
            return f"sends your {'key and ' if options.api_key_env else ''}items to {endpoint}"
        return None


def _is_loopback(endpoint: str) -> bool:
    try:
        parts = urlsplit(endpoint)
    except ValueError:
        return False
    return "@" not in parts.netloc and parts.hostname in ("localhost", "127.0.0.1", "::1")
