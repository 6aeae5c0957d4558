"""What `improve` gains, harms and saves: `python -m benchmarks.evidence.improving [NAME...]`.

Each split deals whole groups to dev, at least ten, and labels n of their items. The fits are the
product's own. With no name, this rewrites the table in docs/reference/simulations.md.
"""

import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd

import judgekit
from benchmarks.evidence.differences import SUMMEVAL
from benchmarks.tables import markdown_row, publish
from judgekit.calibration.agreement.metrics import kappa_distances, main_kappa
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.data.dataset import load_dataset
from judgekit.jobs.improve.dev import DevCalls, Graded, dev_sets
from judgekit.jobs.improve.fitting.cuts import recalibrate
from judgekit.jobs.improve.fitting.dev_set import DevSet
from judgekit.jobs.improve.fitting.stacking import best_fit, best_single, settle_ties, stack
from judgekit.jobs.improve.search import choose_cascade
from judgekit.jobs.judges import named_runner, open_session
from judgekit.jobs.labelled_items import read_labelled
from judgekit.options import CallOptions
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.judge import Judge
from judgekit.schema.rubric import Rubric
from judgekit.stats.bootstrap import Bools, Ints
from judgekit.stats.kappa import cohen_kappa

COLUMNS = ("Method", "Data", "Dev labels", "Splits", "Measured", "Target")
SPLITS = 100
_HARM = 0.02
_MARGIN = 0.05


@dataclass(frozen=True)
class Row:
    method: str
    data: str
    labels: int
    splits: int
    measured: str
    target: str
    holds: bool

    def __str__(self) -> str:
        target = self.target if self.holds else f"**{self.target}: missed**"
        cells = (self.method, self.data, self.labels, f"{self.splits:,}", self.measured, target)
        return markdown_row(cells)


def word_overlap(reference: str, output: str) -> float:
    """The largest share of a reference answer's words that the output has."""
    found, *answers = (
        set(re.findall(r"\w+", text.lower())) for text in (output, *reference.split(" | "))
    )
    return max((len(answer & found) / len(answer) for answer in answers if answer), default=0.0)


def remap(splits: int = SPLITS) -> Iterator[Row]:
    gains = [
        _kappa(test, test.under(recalibrate(dev, judge))) - _kappa(test, test.verdicts[:, judge])
        for whole in _side_by_side(_summeval())
        for dev, test in _splits(whole, 100, splits)
        for judge in range(whole.judges)
    ]
    yield _gain_row("Remap", "summeval, 24 judges and criteria", splits, gains, 0.09, 0.02)


def panel(splits: int = SPLITS) -> Iterator[Row]:
    for name in ("summeval", "llmbar", "nq301", "pandalm"):
        dataset = _summeval() if name == "summeval" else load_dataset(Sources(name))
        sets = _side_by_side(dataset)
        gains = [
            _kappa(test, settle_ties(test, test.under(best_fit(dev))))
            - _kappa(test, settle_ties(test, test.under(best_single(dev))))
            for whole in sets
            for dev, test in _splits(whole, 100, splits)
        ]
        targets = (0.02, 0.05) if name == "summeval" else (-0.01, 0.1)
        data = f"{name}, {sets[0].judges} judges"
        yield _gain_row("Panel, against the best judge", data, splits, gains, *targets)
        if name == "llmbar":
            natural = (dataset.items["subset"] == "natural").to_numpy()
            dev, test = sets[0][~natural], sets[0][natural]
            kappa = _kappa(test, test.under(stack(dev) or best_single(dev)))
            data = "llmbar: fitted on adversarial items, tested on natural"
            labels = len(dev.reference)
            yield Row(
                "Panel, unguarded", data, labels, 1, f"kappa {kappa:.2f}", "0.85", kappa >= 0.85
            )


def cascade(splits: int = SPLITS) -> Iterator[Row]:
    small = ["gemini_flash", "gpt-4o-mini", "llama-31"]
    for data, dataset, judges, target in (
        ("nq301: word overlap, then gpt-4", _nq301_with_overlap(), ["overlap", "gpt-4"], 0.38),
        (
            "llmbar: text-bison, then gpt-4",
            load_dataset(Sources("llmbar")),
            ["text-bison-001/plain", "gpt-4/plain"],
            0.38,
        ),
        (
            "summeval coherence of 4 or more: three small models, then gpt-4o",
            _coherent(),
            [*small, "gpt-4o"],
            0.48,
        ),
    ):
        saved, lost = np.array(list(_cascades(dataset, judges, splits))).T
        broken = (lost > _MARGIN).mean()
        measured = f"saves {saved.mean():.0%} of expensive calls; margin broken in {broken:.0%}"
        holds = saved.mean() >= target and broken <= 0.05
        yield Row("Cascade", data, 300, splits, measured, f"{target:.0%}; 5%", bool(holds))


def loop(runs: int = 60) -> Iterator[Row]:
    """The whole command. Each new prompt gives 15% of the items another draw, and is no better."""
    improved = 0
    for run in range(runs):
        items = pd.DataFrame({"input": [f"{run} {n}" for n in range(300)]})
        items = items.assign(
            output="An answer.", human=[_chance(text) < 0.6 for text in items["input"]]
        )
        with (
            TemporaryDirectory() as folder,
            chdir(folder),
            patch.dict(os.environ, JUDGEKIT_HOME=folder),
        ):
            rubric = Rubric.model_validate({"name": "noise", "criteria": [{"question": "Right?"}]})
            result = judgekit.improve(
                items, judge=_noisy, rewriter=_useless, rubric=rubric, out="out", report=False
            )
        improved += result.improved
    measured = f'"improved" in {improved / runs:.0%}'
    yield Row(
        "Rewriter",
        "simulated, no rewrite is better",
        90,
        runs,
        measured,
        "5%",
        improved <= 0.05 * runs,
    )


def _chance(*texts: str) -> float:
    return float(np.random.default_rng(zlib.crc32(" ".join(texts).encode())).random())


def _noisy(input: str, messages: list[dict[str, str]]) -> bool:
    prompt = messages[0]["content"]
    draw = prompt if _chance(input, prompt, "moves") < 0.15 / (2 * 0.25 * 0.75) else ""
    return (_chance(input) < 0.6) != (_chance(input, draw, "errs") < 0.25)


def _useless(prompt: str) -> dict[str, list[str]]:
    return {"guidelines": [f"Think of the number {zlib.crc32(prompt.encode())}."]}


def _summeval() -> Dataset:
    return load_dataset(Sources(SUMMEVAL, items=SUMMEVAL / "meta.csv"))


def _coherent() -> Dataset:
    """The raters' reference cut at 4, beside each judge's own score."""
    dataset = _summeval()
    passes = read_labelled(dataset).references["coherence"].code >= 3
    human = dataset.items[["id"]].assign(label=np.where(passes, "pass", "fail"))
    calls = dataset.verdicts[dataset.verdicts["criterion"] == "coherence"][["id", "judge", "label"]]
    rubric = Rubric.model_validate({"name": "coherent", "threshold": 4, "criteria": [{}]})
    return load_dataset(
        Sources(items=dataset.items, human=[human], verdicts=[calls], rubric=rubric)
    )


def _nq301_with_overlap() -> Dataset:
    dataset = load_dataset(Sources("nq301"))
    items, calls = dataset.items, dataset.verdicts
    scores = list(map(word_overlap, items["reference"], items["output"]))
    own = calls[calls["judge"] == "gpt-4"].iloc[[0] * len(items)][["criterion", "order", "repeat"]]
    own = own.assign(id=items["id"].to_numpy(), judge="overlap", status="invalid", score=scores)
    return replace(dataset, verdicts=pd.concat([calls, own], ignore_index=True))


def _graded(
    dev_calls: DevCalls, labelled: LabelledItems, dataset: Dataset, names: Sequence[str]
) -> list[Graded]:
    judges = (Judge(model=f"recorded/{name}") for name in names)
    return [
        dev_calls.grade(named_runner(one, dataset.rubric, CallOptions()), labelled)
        for one in judges
    ]


def _side_by_side(dataset: Dataset) -> list[DevSet]:
    names = list(dataset.verdicts["judge"].unique())
    with open_session(CallOptions(), dataset) as session:
        return dev_sets(_graded(DevCalls(session), read_labelled(dataset), dataset, names))


def _deal(groups: Ints, labels: int, split: int) -> tuple[Bools, Bools]:
    """The labelled dev items, and the test items."""
    rng = np.random.default_rng(split)
    names, sizes = np.unique(groups, return_counts=True)
    order = rng.permutation(len(names))
    in_dev = np.isin(
        groups, names[order[: max(10, sizes[order].cumsum().searchsorted(labels) + 1)]]
    )
    drawn = rng.choice(np.flatnonzero(in_dev), labels, replace=False)
    return np.isin(np.arange(len(groups)), drawn), ~in_dev


def _splits(whole: DevSet, labels: int, splits: int) -> Iterator[tuple[DevSet, DevSet]]:
    for split in range(splits):
        dev, test = _deal(whole.groups, labels, split)
        yield whole[dev], whole[test]


def _kappa(test: DevSet, verdicts: Ints) -> float:
    """The gate's, over the items that were answered."""
    rows = (verdicts >= 0) & (verdicts < len(test.criterion.labels))
    distances = kappa_distances(main_kappa(test.criterion), test.criterion)
    found = cohen_kappa(test.reference[rows], verdicts[rows], distances)
    return found.value if found else 0.0


def _cascades(dataset: Dataset, names: Sequence[str], splits: int) -> Iterator[tuple[float, float]]:
    """For each split, the share of test items that is not escalated, and the loss on all items."""
    whole = read_labelled(dataset)
    groups = whole.grouping.numbers(len(whole.items))
    with open_session(CallOptions(), dataset) as session:
        dev_calls = DevCalls(session)
        (alone,) = _graded(dev_calls, whole, dataset, names[-1:])[0].comparisons
        for split in range(splits):
            rows, test = _deal(groups, 300, split)
            dev = whole.labelled_within(rows)
            *cheap, expensive = _graded(dev_calls, dev, dataset, names)
            chosen = dev_calls.grade(
                choose_cascade(cheap, expensive, dev, dev_calls, _MARGIN).runner, whole
            )
            calls, (both,) = chosen.judged.calls, chosen.comparisons
            kept = calls["id"][calls.get("decided_by", calls["judge"]) != names[-1]]
            lost = alone.agrees[alone.counted].mean() - both.agrees[alone.counted].mean()
            yield whole.items["id"][test].isin(kept).mean(), lost


def _gain_row(
    method: str, data: str, splits: int, gains: Sequence[float], least: float, most: float
) -> Row:
    gain, harm = float(np.mean(gains)), float(np.mean(np.array(gains) < -_HARM))
    measured, target = f"kappa {gain:+.3f}; harm {harm:.1%}", f"{least:+.2f}; {most:.0%}"
    return Row(method, data, 100, splits, measured, target, gain >= least and harm <= most)


STUDIES: dict[str, Callable[[], Iterator[Row]]] = {
    study.__name__: study for study in (remap, panel, cascade, loop)
}


def main(names: list[str]) -> int:
    rows = []
    with TemporaryDirectory() as home, patch.dict(os.environ, JUDGEKIT_HOME=home):
        for name in names or STUDIES:
            for row in STUDIES[name]():
                print(row, flush=True)
                rows.append(row)
    if not names:
        publish("simulations.md", COLUMNS, map(str, rows))
    return 0 if all(row.holds for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
