"""`recorded/NAME`: a judge that is known only from a file of its verdicts."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from judgekit.judging.backends.protocol import encodable
from judgekit.judging.judges.protocol import Judged, JudgeRunner, Traits
from judgekit.judging.prompts.parse import ParsedReply, ReplyParser
from judgekit.judging.scores import apply_threshold, check_on_scale
from judgekit.judging.session import Session
from judgekit.schema.calling import Reply
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.judge import Judge
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import label_in_order

PREFIX = "recorded/"
# A metric that mostly gives 0 or 1 is still one of scores, and the others are no random part of it.
_FEW_SCORES = 0.1


class RecordedRunner(JudgeRunner):
    traits = Traits(live=False, reads_files=True)

    def check(self, items: pd.DataFrame, session: Session) -> None:
        dataset, model = self._dataset(session), self.instrument.judge.model
        if model not in (known := recorded_judges(dataset.verdicts)):
            found = f"It has {name_some(known, 12)}." if known else "Give them with --verdicts."
            raise InputError(
                f"{dataset.name} has no verdicts of {model}. {found}{did_you_mean(model, known)}"
            )
        if "score" in dataset.verdicts and not self.reads_scores:
            check_on_scale(recorded_calls(dataset.verdicts, [model]), self.title, share=_FEW_SCORES)

    def grade(self, items: pd.DataFrame, session: Session) -> Judged:
        dataset = self._dataset(session)
        calls = recorded_calls(dataset.verdicts, [self.instrument.judge.model])
        if len(items) < len(dataset.items) or not items["id"].equals(dataset.items["id"]):
            calls = calls[calls["id"].isin(items["id"])]
        calls = read_recorded(calls, self.instrument.rubric, items, self.reads_scores)
        if not self.reads_scores:
            check_on_scale(calls, self.title)
            calls = calls.drop(columns="score") if "score" in calls else calls
        return Judged(apply_threshold(calls, self.instrument.pass_mark).assign(judge=self.title))

    def _answering(self, session: Session | None) -> object:
        return [file.sha256 for file in self._dataset(session).files if file.role != "human"]

    def _dataset(self, session: Session | None) -> Dataset:
        if session is None or session.dataset is None:
            raise InputError(
                f"{self.title} is known only from verdict files, so it cannot be called. "
                "Give its verdicts with --verdicts."
            )
        return session.dataset


def recorded_judges(verdicts: pd.DataFrame) -> list[str]:
    """The judges in a table of verdicts, as `--judge` would name them."""
    return [f"{PREFIX}{name}" for name in verdicts["judge"].unique()]


def every_recorded_judge(dataset: Dataset) -> list[str]:
    """The judges to take where the user names none."""
    if known := recorded_judges(dataset.verdicts):
        return known
    raise InputError(
        f"{dataset.name} has no recorded verdicts. Name a judge, as in "
        f"--judge openai/gpt-5.4-mini, or give its verdicts with --verdicts FILE. "
        f"`judgekit labels check` needs no judge.{dataset.advice}"
    )


def recorded_calls(verdicts: pd.DataFrame, models: Iterable[str]) -> pd.DataFrame:
    """The rows of these judges, which are named as `--judge` would name them."""
    return verdicts[verdicts["judge"].isin([model.removeprefix(PREFIX) for model in models])]


def recorded_members(judge: Judge) -> list[str]:
    """Whose recorded verdicts a judge is made of: its own, its members', or nobody's."""
    return [leaf.model for leaf in judge.leaves if leaf.model.startswith(PREFIX)]


def name_in_files(judge: Judge) -> str:
    """The name under which a verdict file must have this judge's verdicts."""
    return next(iter(recorded_members(judge)), judge.model)


def naming_verdicts(dataset: Dataset, model: str) -> Dataset:
    """Verdicts that do not say whose they are belong to the recorded judge that is named."""
    if not model.startswith(PREFIX) or recorded_judges(dataset.verdicts) != [f"{PREFIX}judge"]:
        return dataset
    return replace(dataset, verdicts=dataset.verdicts.assign(judge=model.removeprefix(PREFIX)))


def read_recorded(
    calls: pd.DataFrame, rubric: Rubric, items: pd.DataFrame | None = None, scored: bool = False
) -> pd.DataFrame:
    """Reads `raw` as a live reply where a call has no status, and leniently where it is invalid.

    With `items`, a verdict that a reply merely copies from the graded text is recognised.
    """
    is_open = calls["status"].isna()
    if "raw" in calls:
        is_open |= (calls["status"] == "invalid") & calls["raw"].notna()
    rows = np.flatnonzero(is_open)
    if not len(rows):
        return calls

    chosen = calls.iloc[rows].reindex(columns=["id", "criterion", "order", "status", "raw"])
    readings = pd.DataFrame(_read(chosen, rubric, items, scored), dtype=object)
    filled = {}
    for name in ParsedReply._fields:
        has_value = readings[name].notna().to_numpy()
        if has_value.any():
            kind: Literal["float", "str"] = "float" if name == "score" else "str"
            column = calls.reindex(columns=[name])[name].astype(kind).copy()
            column.iloc[rows[has_value]] = pd.Index(readings[name][has_value], dtype=kind)
            filled[name] = column
    return calls.assign(**filled)


def _read(
    calls: pd.DataFrame, rubric: Rubric, items: pd.DataFrame | None, scored: bool
) -> list[ParsedReply]:
    readers = {
        criterion.name: ReplyParser(
            criterion,
            rubric.verdict_pattern,
            bare=True,
            scored=scored,
            prompt=rubric.template or "",
        )
        for criterion in rubric.criteria
    }
    graded = pd.DataFrame() if items is None else items.set_index("id").filter(rubric.show)
    texts = graded.reindex(calls["id"].astype("str")).fillna("").to_numpy().tolist()
    known: dict[tuple[str, ...], ParsedReply] = {}
    readings = []
    columns = (calls[name].tolist() for name in ("criterion", "order", "status", "raw"))
    for shown, name, order, status, raw in zip(texts, *columns, strict=True):
        text = raw if isinstance(raw, str) else ""
        if isinstance(status, str):
            reading = ParsedReply("invalid", lenient_label=readers[name].lenient(text))
        elif (key := (name, text, *shown)) in known:
            reading = known[key]
        else:
            reading = known[key] = readers[name].read(Reply(content=text), shown)
        meant = readers[name].criterion.meant_by_judge
        readings.append(
            reading._replace(
                label=label_in_order(meant(reading.label), order),
                lenient_label=label_in_order(meant(reading.lenient_label), order),
                reasoning=encodable(reading.reasoning),
            )
        )
    return readings
