"""What a validation stores, and how other commands use it. An `improve` run counts as one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Self

import pandas as pd

from judgekit.calibration.evaluation import Evaluation
from judgekit.calibration.item_key import ITEM_KEY, key_columns
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.outcome_codes import ABSENT, outcomes
from judgekit.calibration.pairing import pair_items
from judgekit.certificates.issue import Outcome
from judgekit.commands import restore
from judgekit.jobs.run_writer import RunWriter
from judgekit.jobs.validate.disagreements import list_disagreements
from judgekit.jobs.validate.result import TunedValidation, ValidationResult
from judgekit.options import GateOptions, ValidateOptions, several
from judgekit.schema.base import updated
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.results import Result
from judgekit.schema.runs import Manifest
from judgekit.store.runs import FinishedRun, Run, find_runs

VALIDATIONS: tuple[type[ValidationResult | TunedValidation], ...] = (
    ValidationResult,
    TunedValidation,
)
"""The kinds of result that hold a validation."""
_MOST_DISAGREEMENTS = 1000
_FEWEST_FOR_EACH = 10
_ITEM_KEY = ("id", "judge", "criterion")


def store_validation(
    writer: RunWriter,
    result: Result,
    labelled: LabelledItems,
    ended: Sequence[Outcome],
    options: GateOptions,
) -> None:
    run, tried = writer.run, [each.evaluation for each in ended]
    pairs = [pair for each in tried for pair in zip(each.comparisons, each.results, strict=True)]
    most = max(_MOST_DISAGREEMENTS // len(pairs), _FEWEST_FOR_EACH)
    run.write_cards(
        [
            row if options.text else updated(row, texts={}, reasoning=None)
            for comparison, measured in pairs
            for row in list_disagreements(comparison, options.slices, most, measured.slices)
        ]
    )
    run.write_rows("references", [reference_rows(labelled, tried[0].runner.instrument.rubric.show)])
    if baselines := [each.baseline_calls for each in ended if len(each.baseline_calls)]:
        run.write_rows("baseline", baselines)
    if probes := list(_probe_calls(tried)):
        run.write_rows("probes", probes)
    judged = [evaluation.judged for evaluation in tried]
    writer.keep_members(judged)
    writer.finish(result, [each.calls for each in judged], [each.delivery for each in judged])


def keep_reasons(run: Run, result: ValidationResult) -> None:
    """Store the judge's reasons as rows, where `runs forget --item` reaches them."""
    rows = [item.model_dump() for item in result.listed_items if item.reasoning]
    if rows:
        run.write_rows("reasons", [pd.DataFrame(rows)[[*_ITEM_KEY, "reasoning"]]])


def with_reasons(run: Run, result: ValidationResult) -> ValidationResult:
    rows = run.read_rows("reasons").to_dict("records")
    said = {tuple(row[name] for name in _ITEM_KEY): row["reasoning"] for row in rows}
    return result.with_listed_items(
        lambda item: updated(item, reasoning=said.get(attrgetter(*_ITEM_KEY)(item)))
    )


def _probe_calls(tried: Sequence[Evaluation]) -> Iterator[pd.DataFrame]:
    for probed in (evaluation.probed for evaluation in tried if evaluation.probed):
        for probe, calls in {"control": probed.control, **probed.changed}.items():
            yield calls.assign(probe=probe)


@dataclass(frozen=True)
class StoredValidation:
    run: Run
    manifest: Manifest
    result: ValidationResult
    options: ValidateOptions
    """Those that would validate its best judge again."""

    @classmethod
    def of(cls, finished: FinishedRun[Result]) -> Self | None:
        """`None` for a run of another job, and for an `improve` that never reached its test."""
        run, manifest, result = finished.run, finished.manifest, finished.result
        if isinstance(result, ValidationResult):
            return cls(run, manifest, result, options_for(result, manifest, result.best))
        if not isinstance(result, TunedValidation) or result.validation is None:
            return None
        options = restore(ValidateOptions, manifest.options)
        rubric = result.rubric_file or options.rubric
        options = replace(options, judge=result.judge_file, rubric=rubric)
        return cls(run, manifest, result.validation, options)

    @cached_property
    def references(self) -> pd.DataFrame:
        return self.run.read_rows("references")

    def calls_on(self, references: pd.DataFrame) -> pd.DataFrame:
        """Its calls on those of these labelled items that it had too, under their ids here."""
        ids = pair_items(self.references, references) if len(self.references) else {}
        calls = self.run.read_rows("verdicts")
        if calls.empty:
            raise InputError(f"Run {self.run.id} has lost its verdicts. Repeat it.")
        return calls.assign(id=calls["id"].map(ids)).dropna(subset="id").astype({"id": "str"})

    def why_unpaired(self, references: pd.DataFrame) -> str | None:
        """Completes "Run X ..." where it has none of these labelled items."""
        if len(self.references) and pair_items(self.references, references):
            return None
        if len(self.references) and self.references["id"].isin(references["id"]).any():
            if ITEM_KEY in self.references:
                return "is of other texts under the same ids, so no item can be compared"
            return "seems to be of other texts: it kept none, and its labels differ under these ids"
        return "shares no labelled item with this one"


def options_for(result: ValidationResult, manifest: Manifest, judge: str | None) -> ValidateOptions:
    """A validation's options, narrowed to one of its judges and that judge's rubric."""
    options = restore(ValidateOptions, manifest.options)
    place = next((at for at, each in enumerate(result.judges) if each.judge == judge), 0)
    # Every judge is tried under the first rubric, then under the second, and so on.
    rubrics = several(options.rubric) or [None]
    version, place = divmod(place, len(result.judges) // len(rubrics))
    judges = options.judges or [each.instrument.judge.model for each in manifest.judges]
    return replace(options, judge=judges[place], rubric=rubrics[version], against=None)


def latest_validation(
    dataset: Dataset, on_dev: bool, damaged: list[Finding]
) -> StoredValidation | None:
    """The latest validation that read a file of this dataset, on this side of its split."""
    digests = {file.sha256 for file in dataset.files}
    for stored in map(StoredValidation.of, find_runs(*VALIDATIONS, damaged=damaged)):
        if (
            stored
            and stored.manifest.dataset == dataset.name
            and (stored.result.split == "dev") == on_dev
            and digests & {file.sha256 for file in stored.manifest.files}
        ):
            return stored
    return None


def reference_rows(labelled: LabelledItems, shown: Sequence[str]) -> pd.DataFrame:
    """What it takes to pair this run with another when the dataset has changed or gone."""
    drawn = {
        "weight": labelled.weights,
        "cluster": labelled.groups,
        "copy": labelled.grouping.copies,
    }
    items = labelled.items.filter(["id", "group", "hard_case"]).assign(
        **{name: values for name, values in drawn.items() if values is not None},
        **key_columns(labelled.items, shown),
    )
    tables: list[pd.DataFrame] = []
    for criterion in labelled.criteria:
        code = labelled.references[criterion.name].code
        labels = pd.Categorical.from_codes(code, pd.Index(outcomes(criterion)))
        tables.append(items.assign(criterion=criterion.name, label=labels)[code != ABSENT])
    return pd.concat(tables, ignore_index=True)
