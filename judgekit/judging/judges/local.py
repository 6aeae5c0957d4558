"""`local/MODEL`: a Hugging Face model in this process."""

import hashlib
from functools import cached_property
from pathlib import Path

from judgekit.judging.backends.in_process import InProcessBackend
from judgekit.judging.backends.local import LocalModel
from judgekit.judging.backends.protocol import Backend
from judgekit.judging.judges.prompted import PromptedRunner
from judgekit.judging.judges.protocol import Traits
from judgekit.judging.prompts.build import check_questions, plain_prompts
from judgekit.judging.session import Session
from judgekit.schema.base import digest
from judgekit.schema.judge import Judge, Prompt
from judgekit.schema.rubric import Rubric

_SAMPLES, _SAMPLE_BYTES = 64, 65_536


class LocalRunner(PromptedRunner):
    # It scores the words of the verdicts by probability, and so samples nothing.
    traits = Traits(deterministic=True, reads_rubric=True, packages=("transformers", "torch"))

    @classmethod
    def write_prompts(cls, judge: Judge, rubric: Rubric) -> tuple[Prompt, ...]:
        check_questions(rubric)
        return plain_prompts(rubric)

    def connect(self, session: Session) -> Backend:
        judge = self.instrument.judge
        return InProcessBackend(judge, LocalModel(judge), session.options, session.observer)

    @cached_property
    def code(self) -> str | None:
        """The model's revision, or for a folder its content, which a copy keeps."""
        judge = self.instrument.judge
        folder = Path(judge.model.removeprefix("local/")).expanduser()
        if not (folder / "config.json").is_file():
            return LocalModel(judge).identity
        files = (file for file in folder.glob("[!.]*") if file.is_file() and file.suffix != ".md")
        return digest({file.name: _sampled(file) for file in files})[:16]


def _sampled(file: Path) -> str:
    """A digest of evenly spaced parts, since weights are too large to read for every command."""
    size = file.stat().st_size
    parts = hashlib.sha256(str(size).encode())
    with file.open("rb") as content:
        for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            content.seek(start)
            parts.update(content.read(_SAMPLE_BYTES))
    return parts.hexdigest()
