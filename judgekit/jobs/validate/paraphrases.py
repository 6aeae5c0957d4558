"""`--paraphraser`: the checks before a call, the counts for the result, and the stored rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from judgekit.calibration.diagnostics.paraphrasing import Rewording
from judgekit.calibration.evaluation import Evaluation
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.outcome_codes import outcomes
from judgekit.calibration.usage import summarize_usage
from judgekit.jobs.judges import check_writer, named_writer
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.paraphrases import TASK, TEMPLATE, Paraphraser, not_reworded
from judgekit.judging.session import Session
from judgekit.options import ValidateOptions
from judgekit.schema.base import updated
from judgekit.schema.calling import Usage
from judgekit.schema.errors import InputError
from judgekit.schema.paraphrases import KINDS, ParaphraseProbe
from judgekit.schema.rules import Blinding
from judgekit.store.runs import Run

_FLAG = "--paraphraser"
_LONG_OUTPUT, _ROOM_FOR_LONG = 1500, 4096  # characters, and tokens


def read_paraphraser(
    options: ValidateOptions,
    judges: Sequence[JudgeRunner],
    labelled: LabelledItems,
    session: Session,
) -> Paraphraser | None:
    """Raises whatever can be known to be wrong before a call is paid for."""
    if not options.paraphraser:
        return None
    for judge in judges:
        reasons = list(not_reworded(judge).values())
        if len(reasons) == len(KINDS) * len(judge.instrument.rubric.criteria):
            raise InputError(
                f"{_FLAG} has nothing to reword for {judge.title}: {reasons[0]}, and "
                f"{reasons[1]}. Leave it out."
            )
    outputs = labelled.take(labelled.to_judge).filter(["output", "output_a", "output_b"])
    is_long = any((outputs[name].astype("str").str.len() > _LONG_OUTPUT).any() for name in outputs)
    runner = named_writer(
        options.paraphraser,
        _FLAG,
        judges,
        options,
        least_tokens=_ROOM_FOR_LONG if is_long else 0,
        name="paraphrase",
        instructions=TASK,
        template=TEMPLATE,
        blinding=Blinding(mask=()),  # its texts come blinded by the judge's rubric
    )
    check_writer(runner, _FLAG, session)
    return Paraphraser(runner)


def destination(paraphraser: Paraphraser) -> str:
    runner = paraphraser.runner
    where = "in this process"
    if runner.traits.billed:
        where = f"at {runner.endpoint}" if runner.endpoint else "at its provider's own address"
    return f"Texts to reword go to {runner.title}, {where}."


def paraphraser_usage(tried: Sequence[Evaluation]) -> Usage | None:
    written = (each.probed.paraphraser_calls for each in tried if each.probed)
    if not (tables := [calls for calls in written if len(calls)]):
        return None
    calls = pd.concat(tables, ignore_index=True)
    # Several judges share a reply, which was paid for once.
    calls = calls[~(calls["cached"] & calls.duplicated("id"))]
    return updated(summarize_usage(calls), valid_reply_rate=None)  # its replies are no verdicts


def paraphrase_probes(
    tried: Sequence[Evaluation], paraphraser: Paraphraser
) -> Iterator[ParaphraseProbe]:
    for each in _rewordings(tried):
        on_repeat, reworded = each.changed.sum(axis=1)
        yield ParaphraseProbe(
            judge=each.comparison.judge,
            criterion=each.comparison.criterion.name,
            kind=each.kind,
            paraphraser=paraphraser.runner.title,
            outcomes=dict(Counter(one.outcome for one in each.paraphrases).most_common()),
            compared=int(each.compared.sum()),
            changed=int(reworded),
            changed_on_repeat=int(on_repeat),
            unreadable=int((each.judged & ~each.compared).sum()),
        )


def keep_paraphrases(run: Run, tried: Sequence[Evaluation], text: bool) -> None:
    """As rows, where `runs forget --item` reaches them."""
    if rows := [row for each in _rewordings(tried) for row in _rows(each)]:
        hidden = [] if text else ["original", "paraphrase"]
        run.write_rows("paraphrases", [pd.DataFrame(rows).drop(columns=hidden)])


def _rewordings(tried: Sequence[Evaluation]) -> Iterator[Rewording]:
    for evaluation in tried:
        if evaluation.probed and not evaluation.incomplete:
            for comparison in evaluation.comparisons:
                yield from (Rewording.of(comparison, evaluation.probed, kind) for kind in KINDS)


def _rows(rewording: Rewording) -> Iterator[dict[str, Any]]:
    """A row for each output. A question has one with no id, and one for each item judged."""
    comparison = rewording.comparison
    where = {
        "judge": comparison.judge,
        "criterion": comparison.criterion.name,
        "kind": rewording.kind,
    }
    names, changed, verdicts = np.array(outcomes(comparison.criterion)), rewording.changed[1], {}
    for row in np.flatnonzero(rewording.judged):
        said = zip(("first", "repeat", "reworded"), names[rewording.codes[:, row]], strict=True)
        verdicts[comparison.items["id"].iloc[row]] = {**dict(said), "changed": bool(changed[row])}
    for one in rewording.paraphrases:
        id_ = one.subject if one.kind == "output" else None
        texts = {"original": one.original, "paraphrase": one.text}
        made = {"field": one.field, "outcome": one.outcome}
        yield {"id": id_, **where, **made, **verdicts.pop(id_, {}), **texts}
    yield from ({"id": id_, **where, **said} for id_, said in verdicts.items())
