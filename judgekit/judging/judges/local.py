"""`local/MODEL`: a Hugging Face model in this process."""

from judgekit.judging.backends.in_process import InProcessBackend
from judgekit.judging.backends.local import LocalModel
from judgekit.judging.backends.protocol import Backend
from judgekit.judging.judges.prompted import PromptedRunner
from judgekit.judging.judges.protocol import Traits
from judgekit.judging.prompts.build import check_questions, plain_prompts
from judgekit.judging.session import Session
from judgekit.schema.judge import Judge, Prompt
from judgekit.schema.rubric import Rubric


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
