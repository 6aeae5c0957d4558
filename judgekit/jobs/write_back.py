"""`--write-back`: putting verdicts and their reasons on the traces that they are about."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from judgekit.data.platforms import open_platform
from judgekit.data.platforms.protocol import AS_WRITTEN, RECORDED, Platform, Verdict, Window
from judgekit.data.spans.span import OWN_SOURCE
from judgekit.data.window import window_around
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.schema.dataset import Dataset, names_traces
from judgekit.schema.errors import InputError, JudgekitError, name_some
from judgekit.schema.findings import NOT_WRITTEN_BACK, WRITTEN_BACK, Finding
from judgekit.schema.label_words import AFFIRMING, read_label
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import INSUFFICIENT


@dataclass
class _Account:
    """What became of each verdict."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    corrected: int = 0
    failed: int = 0
    unwritten: int = 0

    def __str__(self) -> str:
        others = {
            "updated": self.updated,
            "there already": self.unchanged,
            "left as a person corrected them": self.corrected,
            "skipped as the judge gave no verdict": self.failed,
            "not written": self.unwritten,
        }
        counted = (f"{n:,} {what}" for what, n in others.items() if n)
        return ", ".join([f"{self.added:,} added", *counted])


def check_write_back(is_asked: bool, dataset: Dataset) -> None:
    """Refuse before any judge is paid."""
    if is_asked and not _platforms(dataset):
        raise InputError(
            f"--write-back: {dataset.name} was not read from a platform, so it has no traces to "
            "write to. Name it as mlflow:EXPERIMENT or phoenix:PROJECT, or use --out FILE."
        )


def write_back(rows: pd.DataFrame, dataset: Dataset, runners: Sequence[JudgeRunner]) -> Finding:
    """Write a score's rows, and give an account. A platform's fault is a part of that account."""
    names = _platforms(dataset)
    answered = rows[rows["status"].isin(["ok", INSUFFICIENT])]
    waiting = [each for runner in runners for each in _verdicts(answered, runner)]
    account = _Account(failed=len(rows) - len(answered), unwritten=len(waiting))
    window = window_around(dataset.items[dataset.items["id"].isin(answered["id"])])
    fault = None
    try:
        for name in names:
            waiting = waiting and _write(open_platform(name), waiting, window, account)
    except JudgekitError as error:
        fault = f"{error} Then run the same command again: it writes only what is missing."
    if waiting and not fault:
        lost = dict.fromkeys(each.trace for each in waiting)
        fault = (
            f"No trace there has the id {name_some(lost, 3)}. It was deleted, or came from a "
            "file, or --column gave it another id."
        )
    told = f"Verdicts on the traces of {name_some(names)}: {account}."
    if fault:
        message = f"--write-back did not finish. {told} {fault}"
        return Finding.warning(NOT_WRITTEN_BACK, message, **asdict(account))
    return Finding.note(WRITTEN_BACK, told, **asdict(account))


def _platforms(dataset: Dataset) -> list[str]:
    """Where the items came from. A platform that supplied only labels or verdicts is only read."""
    paths = (file.path for file in dataset.files if file.role in ("dataset", "items"))
    return list(dict.fromkeys(path for path in paths if names_traces(path)))


def _write(
    platform: Platform, verdicts: list[Verdict], window: Window, account: _Account
) -> list[Verdict]:
    """Returns the verdicts whose traces are not there."""
    # Asked anew, since a person may have corrected a verdict while the judge ran.
    traces = platform.written({each.trace for each in verdicts}, window)
    due = []
    for verdict in (each for each in verdicts if each.trace in traces):
        earlier = traces[verdict.trace].get((verdict.criterion, verdict.source))
        if earlier and (earlier.is_corrected or earlier.says(verdict)):
            account.corrected += earlier.is_corrected
            account.unchanged += not earlier.is_corrected
            account.unwritten -= 1
        else:
            due.append((verdict, earlier))
    for at in range(0, len(due), platform.batch):
        platform.write(batch := due[at : at + platform.batch])
        account.added += sum(earlier is None for _, earlier in batch)
        account.updated += sum(earlier is not None for _, earlier in batch)
        account.unwritten -= len(batch)
    return [each for each in verdicts if each.trace not in traces]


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
            yield Verdict(row["id"], criterion.name, source, label, score, reason, metadata)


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
