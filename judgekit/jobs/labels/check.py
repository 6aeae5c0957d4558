"""`labels check`."""

from collections.abc import Iterator, Sequence

from judgekit.calibration.gate.thresholds import resolve_gate
from judgekit.calibration.groups import find_groups
from judgekit.calibration.slices import FEW_GROUPS, slice_columns
from judgekit.data.dataset import load_dataset
from judgekit.jobs.labelled_items import noisy_elsewhere, sampling_of
from judgekit.jobs.labels.check_steps import with_steps
from judgekit.jobs.labels.health import CriterionLabels, check_criterion, find_duplicates
from judgekit.jobs.labels.result import CheckResult, CriterionHealth, Duplicate
from judgekit.jobs.labels.tags import share_tags
from judgekit.options import CheckOptions
from judgekit.report.text import one_line
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.gate import Gate
from judgekit.schema.label_words import own_word
from judgekit.schema.phrases import count, listed

_MOST_CRITERIA_WARNED_OF = 8
_RARE = 20


def check_labels(options: CheckOptions) -> CheckResult:
    sources = options.sources
    dataset = load_dataset(sources)
    if dataset.labels.empty:
        raise InputError(
            f"{dataset.name} has no human labels to check. Give them with --human FILE, or make "
            "some with `judgekit labels sample` or `judgekit labels serve`."
        )
    items, rubric, sampled = dataset.items, dataset.rubric, sampling_of(dataset)
    slices, sampling = slice_columns(items, options.slices), dataset.card.sampling or "random"
    grouping = find_groups(items, rubric.show)
    design = grouping.design(sampled.weights)
    criteria = [CriterionLabels(items, dataset.labels, each, design) for each in rubric.criteria]
    results = tuple(
        check_criterion(each, slices, resolve_gate(rubric.gate, each.criterion, sampling, Gate()))
        for each in criteria
    )
    duplicates = find_duplicates(items, grouping, criteria)
    tags, untagged = share_tags(criteria)
    result = CheckResult(
        dataset=dataset.name,
        labelled_by=dataset.card.labelled_by,
        items=len(items),
        has_texts="output" in items or "output_a" in items,
        results=results,
        duplicates=duplicates,
        tags=tags,
        untagged_failures=untagged,
        findings=(
            *dataset.findings,
            *sampled.findings,
            *grouping.findings,
            *_label_problems(results),
            *_duplicates(duplicates),
            *noisy_elsewhere(sources, dataset, (row.metrics for row in results)),
            *_few_groups(criteria),
        ),
    )
    return with_steps(result, options, dataset)


def _few_groups(criteria: Sequence[CriterionLabels]) -> Iterator[Finding]:
    for each in criteria:
        sizes = each.design[each.counted].group_sizes if each.counted.any() else None
        if sizes is not None and len(sizes) < FEW_GROUPS:
            yield Finding.warning(
                "few_groups",
                f"The labels come from only {len(sizes)} groups. If groups differ much, every "
                f"interval is too narrow. It takes items from {FEW_GROUPS} groups or more.",
                groups=len(sizes),
            )
            return


def _label_problems(rows: Sequence[CriterionHealth]) -> Iterator[Finding]:
    if few := [r.criterion for r in rows if r.outlook and r.outlook[-1].decision == "inconclusive"]:
        on = f" on {listed(few, len(few))}" if len(few) < len(rows) else ""
        message = f"With so few labels{on}, not even a flawless judge would pass."
        yield Finding.warning("too_few_labels", message, criteria=few)
    for row in rows:
        on = f" on {row.criterion}" if len(rows) > 1 else ""
        if not row.n:
            yield Finding.warning("no_usable_label", f"No item has a usable label{on}.")
        if outlying := [one_line(rater.rater) for rater in row.raters if rater.outlying]:
            message = f"Out of line with the other raters{on}: {listed(outlying)}."
            yield Finding.warning("outlying_raters", message, raters=outlying)
        rare = [b for b in row.balance if b.items < _RARE and b.label != "insufficient"]
        rarity_matters = row.scale != "ordinal" or not row.outlook
        if rare and rarity_matters and len(rows) <= _MOST_CRITERIA_WARNED_OF:
            labels = listed(f"{own_word(b.label, row.pass_stands_for)} ({b.items})" for b in rare)
            message = f"Too few items{on} to show how a judge treats {labels}."
            yield Finding.warning("rare_labels", message)


def _duplicates(duplicates: Sequence[Duplicate]) -> Iterator[Finding]:
    conflicting = [each for each in duplicates if each.conflicting]
    across = [each for each in duplicates if each.across_split]
    for code, kind, sets in (
        ("duplicates", "of items that look the same to a judge", duplicates),
        ("conflicting_duplicates", "of duplicates with different labels", conflicting),
        ("duplicates_across_split", "of duplicates in both dev and test", across),
    ):
        if sets:
            named = listed((" = ".join(map(one_line, each.ids[:3])) for each in sets), 4)
            yield Finding.warning(
                code, f"{count(len(sets), 'set')} {kind}: {named}.", sets=len(sets)
            )
