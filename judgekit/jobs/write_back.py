"""`--write-back`: putting verdicts and their reasons on the traces that they are about."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from judgekit.data.platforms import open_platform
from judgekit.data.platforms.protocol import AS_WRITTEN, RECORDED, Platform, Verdict
from judgekit.data.spans.span import OWN_SOURCE
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.schema.dataset import Dataset, names_traces
from judgekit.schema.errors import InputError, JudgekitError, name_some
from judgekit.schema.findings import NOT_WRITTEN_BACK, WRITTEN_BACK, Finding
from judgekit.schema.label_words import AFFIRMING, read_label
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import INSUFFICIENT

_OUTCOMES = {
    "added": "added",
    "added_bare": "added from earlier rows, which hold no reasons",
    "updated": "updated",
    "unchanged": "there already",
    "corrected": "left as a person corrected them",
    "failed": "skipped as the judge gave no verdict",
    "no_trace": "skipped as no trace there has their id",
    "unwritten": "not written",
}


@dataclass(frozen=True)
class WriteBack:
    account: Finding
    unwritten: list[str]
    """The items that a fault left without their verdicts."""


def check_write_back(is_asked: bool, dataset: Dataset) -> None:
    """Refuse before any judge is paid."""
    if is_asked and not _platforms(dataset):
        raise InputError(
            f"--write-back: {dataset.name} was not read from a platform, so it has no traces to "
            "write to. Name it as mlflow:EXPERIMENT or phoenix:PROJECT, or use --out FILE."
        )


def write_back(rows: pd.DataFrame, dataset: Dataset, runners: Sequence[JudgeRunner]) -> WriteBack:
    """`rows` are as `score` writes them. Any marked `earlier` were not judged in this run.

    A platform's fault is not raised, since the scores stand. It is a part of the account.
    """
    names, answered = _platforms(dataset), rows[rows["status"].isin(["ok", INSUFFICIENT])]
    waiting = {each.key: each for runner in runners for each in _verdicts(answered, runner)}
    counts, fault = Counter(failed=len(rows) - len(answered)), None
    try:
        for name in (name for name in names if waiting):
            for verdict, outcome in _write(open_platform(name), [*waiting.values()]):
                counts[outcome] += 1
                del waiting[verdict.key]
    except JudgekitError as error:
        fault = f"{error} Then run the same command again: it writes only what is missing."
    counts["unwritten" if fault else "no_trace"] = len(waiting)
    unwritten = list(dict.fromkeys(each.trace for each in waiting.values())) if fault else []
    if not fault and len(waiting) == len(answered) > 0:
        fault = "An item's id must be that of its trace, so leave out any --column id=."
    facts = {outcome: counts[outcome] for outcome in _OUTCOMES}
    told = (f"{n:,} {_OUTCOMES[what]}" for what, n in facts.items() if n or what == "added")
    account = f"Verdicts on the traces of {name_some(names)}: {'; '.join(told)}."
    if fault:
        message = f"--write-back did not finish. {account} {fault}"
        return WriteBack(Finding.warning(NOT_WRITTEN_BACK, message, **facts), unwritten)
    return WriteBack(Finding.note(WRITTEN_BACK, account, **facts), [])


def _platforms(dataset: Dataset) -> list[str]:
    """Where the items came from. A platform that supplied only labels or verdicts is only read."""
    paths = (file.path for file in dataset.files if file.role in ("dataset", "items"))
    return list(dict.fromkeys(path for path in paths if names_traces(path)))


def _write(platform: Platform, verdicts: list[Verdict]) -> Iterator[tuple[Verdict, str]]:
    """Each verdict whose trace is there, as soon as it is dealt with, and what became of it."""
    # Asked anew, since a person may have corrected a verdict while the judge ran.
    traces = platform.written({each.trace for each in verdicts})
    due = []
    for verdict in (each for each in verdicts if each.trace in traces):
        earlier = traces[verdict.trace].get((verdict.criterion, verdict.source))
        if earlier and earlier.is_corrected:
            yield verdict, "corrected"
        elif earlier and (verdict.reason is None or earlier.says(verdict)):
            yield verdict, "unchanged"
        else:
            due.append((verdict, earlier))
    for at in range(0, len(due), platform.batch):
        platform.write(batch := due[at : at + platform.batch])
        for verdict, earlier in batch:
            added = "added_bare" if verdict.reason is None else "added"
            yield verdict, "updated" if earlier else added


def _verdicts(rows: pd.DataFrame, runner: JudgeRunner) -> Iterator[Verdict]:
    source = OWN_SOURCE + runner.instrument.fingerprint[:12]
    for criterion in runner.instrument.rubric.criteria:
        spellings = _spellings(criterion)
        for row in rows[rows["criterion"] == criterion.name].to_dict("records"):
            label, score = spellings[str(row["label"]) if row["status"] == "ok" else INSUFFICIENT]
            metadata = {
                "judge": runner.title,
                "criterion": criterion.name,
                "calibrated": "true" if row["calibrated"] else "false",
                RECORDED: "false" if runner.traits.live else "true",
                AS_WRITTEN: str(label),
            }
            reason = row["reasoning"] if isinstance(row.get("reasoning"), str) else ""
            told = None if row.get("earlier") else reason
            yield Verdict(row["id"], criterion.name, source, label, score, told, metadata)


def _spellings(criterion: Criterion) -> dict[str, tuple[str | int, float | None]]:
    """For each label, the word and the number that a trace shows."""
    spellings: dict[str, tuple[str | int, float | None]] = {
        label: (int(label), float(label)) if criterion.kind == "ordinal" else (label, None)
        for label in criterion.labels
    }
    if criterion.kind == "binary":
        # A platform averages our numbers with people's, whose 1 is their yes.
        is_turned = {*criterion.pass_words.get("human", ())} - {*AFFIRMING}
        yes = 0.0 if is_turned or read_label("yes", criterion) == "fail" else 1.0
        spellings = {"pass": ("pass", yes), "fail": ("fail", 1 - yes)}
        if criterion.better == "unknown":  # nobody has said that yes is a pass
            spellings = {"pass": ("yes", 1.0), "fail": ("no", 0.0)}
    return {**spellings, INSUFFICIENT: (INSUFFICIENT, None)}
