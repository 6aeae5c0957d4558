"""`labels check`."""

from collections.abc import Iterator, Sequence

from judgekit.calibration.gate.thresholds import resolve_gate
from judgekit.calibration.groups import find_groups
from judgekit.calibration.labels.health import CriterionLabels, check_criterion, find_duplicates
from judgekit.calibration.slices import FEW_GROUPS, slice_columns
from judgekit.commands import spell
from judgekit.data.dataset import load_dataset
from judgekit.options import CheckOptions, DatasetOptions, ServeOptions, shared
from judgekit.schema.errors import InputError
from judgekit.schema.labels import CheckResult
from judgekit.schema.metrics import Gate
from judgekit.workflows.labelled_items import noisy_elsewhere, sampling_of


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
    has_texts, serve = "output" in items or "output_a" in items, None
    is_disputed = any(row.disputed for row in results)
    if has_texts and (is_disputed or not any(row.metrics["human_agreement"] for row in results)):
        serve = spell(ServeOptions(**shared(options, DatasetOptions), overlap=not is_disputed))
    return CheckResult(
        dataset=dataset.name,
        labelled_by=dataset.card.labelled_by,
        items=len(items),
        has_texts=has_texts,
        results=results,
        duplicates=find_duplicates(items, grouping, [each.references for each in criteria]),
        next_command=serve,
        warnings=(
            *dataset.warnings,
            *noisy_elsewhere(sources, dataset, results),
            *_few_groups(criteria),
        ),
        notes=(*dataset.notes, *sampled.notes, *grouping.notes),
    )


def _few_groups(criteria: Sequence[CriterionLabels]) -> Iterator[str]:
    for each in criteria:
        sizes = each.design[each.counted].group_sizes if each.counted.any() else None
        if sizes is not None and len(sizes) < FEW_GROUPS:
            yield (
                f"The labels come from only {len(sizes)} groups. If groups differ much, every "
                f"interval is too narrow. Label items from {FEW_GROUPS} groups or more."
            )
            return
