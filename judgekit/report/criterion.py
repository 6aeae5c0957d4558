"""One judge on one criterion, as the page shows it."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from judgekit.calibration.agreement.metrics import METRICS, is_share
from judgekit.report.blocks import (
    Axis,
    Cell,
    Chart,
    Forest,
    Gauge,
    Matrix,
    PageBlock,
    Section,
    Table,
    estimate_cell,
)
from judgekit.report.gates import gate_forest, metric_axis, metric_cell, metric_title
from judgekit.report.mistakes import in_counts, is_long_scale, leniency, tie_breaks_note
from judgekit.report.text import capitalised, measured, percent, sentence
from judgekit.report.wording import labels_of
from judgekit.schema.assessment import Confusion, CriterionResult, Diagnostic, Reliability, Slice
from judgekit.schema.dataset import LabelledBy
from judgekit.schema.label_words import own_word
from judgekit.schema.paraphrases import EFFECTS
from judgekit.schema.phrases import count

_MOST_SLICES = 40


def criterion_blocks(
    result: CriterionResult, labelled_by: LabelledBy, with_gate: bool
) -> Iterator[PageBlock]:
    if with_gate:
        yield gate_forest(result, "The gate")
        yield from result.warnings
    confusion = _in_bands(result.confusion) if is_long_scale(result) else worded_confusion(result)
    yield Matrix("Verdicts against the reference", confusion, _about(result, labelled_by))
    yield _ceiling(result, labelled_by)
    columns = list(dict.fromkeys(part.column for part in result.slices))
    for column in columns:
        yield _slices(result, column, explain=column == columns[-1])
    if result.diagnostics:
        yield Forest(
            "Biases and habits",
            tuple(
                _diagnostic(found, result)
                for found in sorted(result.diagnostics, key=lambda one: not one.estimate)
            ),
            "The dashed line is what a fair judge would show. Flagged: further from it than noise "
            "explains, given how many things were checked.",
        )
    if result.reliability:
        yield from _reliability(result.reliability)
    keys = dict.fromkeys([*result.metrics, *result.unavailable])
    rows = tuple((Cell(metric_title(key, result)), metric_cell(result, key)) for key in keys)
    yield Section("Every metric", (Table("", ("metric", "measured"), rows),), folded=True)


def worded_confusion(result: CriterionResult) -> Confusion:
    """Nothing is said to pass or fail where the good end is unknown."""
    rows, columns = (
        tuple(own_word(label, result.pass_stands_for) for label in side)
        for side in (result.confusion.rows, result.confusion.columns)
    )
    return Confusion(rows=rows, columns=columns, counts=result.confusion.counts)


def _in_bands(confusion: Confusion) -> Confusion:
    """A long scale in about ten bands, the last with the remainder: 0-9, 10-19, ... 90-100."""
    labels = confusion.rows[:-1]
    width = max(round(len(labels) / 10), 2)
    starts = range(0, len(labels) - width + 1, width)
    names = [f"{labels[a]} to {labels[b - 1]}" for a, b in pairwise([*starts, len(labels)])]
    counts = np.array(confusion.counts)
    for axis, size in enumerate(counts.shape):
        counts = np.add.reduceat(counts, [*starts, *range(len(labels), size)], axis)
    return Confusion(
        rows=(*names, *confusion.rows[len(labels) :]),
        columns=(*names, *confusion.columns[len(labels) :]),
        counts=counts.tolist(),
    )


def _about(result: CriterionResult, labelled_by: LabelledBy) -> str:
    parts = [
        sentence(in_counts(result)),
        f"Rows are the {labels_of(labelled_by)}, unweighted; green is agreement. Insufficient: "
        "the evidence allows no verdict. Invalid: no verdict could be read. Error: no reply came.",
    ]
    if (flips := result.metrics.get("flip_rate")) and flips.value:
        parts.append("A verdict that changes with the order counts as a tie.")
    if is_long_scale(result):
        parts.append("Exact matches say little on so long a scale; result.json has their share.")
    if result.contested:
        parts.append(f"Raters split evenly on {count(result.contested, 'item')}.")
    if result.set_aside:
        parts.append(f"Raters set {count(result.set_aside, 'more item')} aside.")
    if result.settled_by_checks:
        parts.append(f"The rubric's checks settled {count(result.settled_by_checks, 'item')}.")
    if result.hard_cases:
        agreement = measured(result.hard_cases, share=True)
        parts.append(f"On the hard cases, which enter no other figure, agreement is {agreement}.")
    return " ".join(parts)


def _ceiling(result: CriterionResult, labelled_by: LabelledBy) -> PageBlock:
    title = "Beside the human ceiling" if labelled_by == "human" else "Beside the raters"
    metrics = result.metrics
    lead = "human_alpha" if is_long_scale(result) else "human_agreement"
    if not metrics.get(lead):
        reason = result.unavailable.get(lead, "no item has two raters")
        return Forest(title, (), f"Not measured. {sentence(reason)}")
    axes = {
        "human_agreement": Axis(share=True),
        "rater_agreement": Axis(share=True),
        "ceiling_gap": Axis.around([metrics.get("ceiling_gap")], 0.0, share=True),
        "human_alpha": metric_axis("human_alpha", [metrics.get("human_alpha")]),
    }
    words = {
        "human_agreement": (
            "Two raters agree",
            "The ceiling: about the best a judge can do.",
        ),
        "rater_agreement": (
            "The judge agrees with a rater",
            "One rater at a time, not their majority.",
        ),
        "ceiling_gap": (
            "The judge, less the raters",
            "Below 0, it is worse than another rater.",
        ),
        "human_alpha": (
            "Raters agree beyond chance",
            "Krippendorff's alpha: 0 is guessing, 1 is perfect.",
        ),
    }
    noisy = Cell("too low", "bad") if result.raters_too_noisy else Cell("")
    gauges = tuple(
        Gauge(
            label,
            metrics.get(key),
            metric_cell(result, key),
            axes[key],
            mark=0.0 if key == "ceiling_gap" else None,
            status=noisy if key == "human_alpha" else Cell(""),
            meaning=meaning,
        )
        for key, (label, meaning) in words.items()
        if key in metrics or key in result.unavailable
    )
    return Forest(title, gauges, tie_breaks_note(result.tie_breaks) or "")


def slice_status(part: Slice) -> Cell:
    if part.flagged:
        return Cell("flagged", "bad")
    return Cell("too few items", "faint") if part.too_small else Cell("")


def slices_title(column: str) -> str:
    return f"Agreement by {'the length of all texts' if column == 'input_length' else column}"


def _slices(result: CriterionResult, column: str, explain: bool) -> Forest:
    overall = result.metrics.get("agreement")
    line = "The dashed line is agreement on all items." if overall else "These are exact matches."
    caption = (
        f"{line} Flagged: lower than on the other items, by more than noise explains."
        if explain
        else ""
    )
    parts = [part for part in result.slices if part.column == column]
    if len(parts) > _MOST_SLICES:
        caption += f" {_MOST_SLICES} of {len(parts):,} are shown: the flagged, then the largest."
        parts = sorted(parts, key=lambda part: (not part.flagged, -part.n))[:_MOST_SLICES]
    gauges = tuple(
        Gauge(
            part.value,
            part.agreement,
            estimate_cell(part.agreement, share=True),
            Axis(share=True),
            mark=overall.value if overall else None,
            status=slice_status(part),
        )
        for part in parts
    )
    return Forest(slices_title(column), gauges, caption.strip())


def _diagnostic(found: Diagnostic, result: CriterionResult) -> Gauge:
    status, meaning = Cell("flagged", "bad") if found.flagged else Cell(""), found.meaning
    if found.key == "leniency" and found.estimate and (lean := leniency(result)):
        is_lenient = (found.estimate.value > 0) != (result.direction == "lower")
        word = "lenient" if is_lenient else "harsh"
        status = Cell("leans" if result.direction == "unknown" else word, "bad")
        meaning = f"It {lean}."
        if not found.flagged:
            status = Cell(status.text, "unsure")
            meaning += " Where most labels lie at one end, even-handed errors do that too."
    share = is_share(found.key) or found.key in EFFECTS.values()
    if found.neutral is not None:
        axis = Axis.around([found.estimate], found.neutral, share)
        if is_share(found.key):
            axis = Axis(max(axis.low, METRICS[found.key].lowest), axis.high, share)
    else:
        ends = (found.estimate.low, found.estimate.high) if found.estimate else ()
        axis = Axis(min([0.0, *ends]), max([1.0, *ends]), share)
    return Gauge(
        capitalised(found.title),
        found.estimate,
        estimate_cell(found.estimate, share, found.reason),
        axis,
        mark=found.neutral,
        status=status,
        meaning=meaning,
    )


def _reliability(reliability: Reliability) -> Iterator[PageBlock]:
    caption = (
        "On the dashed line, a judge that is 80% sure is right 80% of the time; below it, "
        f"it is too sure. Brier score (lower is better): {measured(reliability.brier)} as stated"
    )
    if reliability.recalibrated_brier:
        caption += (
            f", {measured(reliability.recalibrated_brier)} after cross-validated recalibration"
        )
    yield Chart("Can its confidence be believed?", reliability, f"{caption}.")
    rows = tuple(
        (Cell(name), Cell(percent(one.confidence)), estimate_cell(one.agreement, share=True))
        for name, bins in (
            ("as stated", reliability.bins),
            ("recalibrated", reliability.recalibrated_bins),
        )
        for one in bins
    )
    table = Table("", ("probabilities", "confidence", "agrees with the reference"), rows)
    yield Section("The points of that diagram", (table,), folded=True)
