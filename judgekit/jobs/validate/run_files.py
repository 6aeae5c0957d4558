"""What a validation leaves in its run folder."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import pandas as pd

from judgekit.calibration.evaluation import Evaluation
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.certificates.issue import Outcome
from judgekit.jobs.run_writer import RunWriter
from judgekit.jobs.validate.disagreements import list_disagreements
from judgekit.jobs.validate.result import ValidationResult
from judgekit.jobs.validate.stored import reference_rows
from judgekit.options import GateOptions
from judgekit.schema.base import updated
from judgekit.schema.results import Result
from judgekit.store.runs import Run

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
    comparisons = [comparison for evaluation in tried for comparison in evaluation.comparisons]
    most = max(_MOST_DISAGREEMENTS // len(comparisons), _FEWEST_FOR_EACH)
    run.write_disagreements(
        [
            row if options.text else updated(row, texts={}, reasoning=None)
            for comparison in comparisons
            for row in list_disagreements(comparison, options.slices, most)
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
