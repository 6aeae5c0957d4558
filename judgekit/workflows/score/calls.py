"""Judging the outputs, for as long as the replies come from a model that the certificate covers."""

from collections.abc import Sequence

from judgekit.judging.judges.protocol import Judged
from judgekit.judging.session import Session
from judgekit.schema.calling import Reply
from judgekit.workflows.score.inputs import ScoreInputs
from judgekit.workflows.score.setup import ScoreSetup

Part = tuple[ScoreInputs, ScoreSetup]
"""The new outputs, or the old ones."""


def judge_parts(parts: Sequence[Part], session: Session) -> tuple[list[Judged], list[str]]:
    inputs = parts[0][0]
    served: set[str] = set()

    def is_stranger(reply: Reply) -> str | None:
        if not reply.served_model or reply.served_model in served:
            return None
        served.add(reply.served_model)
        lapse = inputs.served_lapse([reply.served_model])
        return lapse.reason if lapse else None

    judged, unseen = [], []
    for own, setup in parts:
        one = inputs.grader.grade(
            setup.labelled.items, session.on(own.dataset).stopping(is_stranger)
        )
        judged.append(one)
        if "served_model" in one.calls:  # also of recorded verdicts, which pass no stopping rule
            served.update(one.calls["served_model"].dropna().unique())
        unseen = sorted(model for model in served if inputs.served_lapse([model]))
        if unseen or one.stopped:
            break
    return judged, unseen
