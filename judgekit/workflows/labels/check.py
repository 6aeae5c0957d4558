"""`labels check`."""

from collections.abc import Iterator, Sequence

from judgekit.calibration.gate import resolve_gate
from judgekit.calibration.label_health import Labelled, check_criterion, find_duplicates
from judgekit.calibration.slices import FEW_GROUPS, slice_columns
from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from judgekit.schema.labels import CheckResult
from judgekit.schema.metrics import Gate
from judgekit.workflows.labels.left_out import noisy_elsewhere
from judgekit.workflows.sampled import sampling_of


def check_labels(sources: Sources, by: Sequence[str] = ()) -> CheckResult:
    dataset = load_dataset(sources)
    if dataset.labels.empty:
        raise InputError(
            f"{dataset.name} has no human labels to check. Give them with --human FILE, or make "
            "some with `judgekit labels sample` or `judgekit labels serve`."
        )
    items, rubric, sampled = dataset.items, dataset.rubric, sampling_of(dataset)
    slices, sampling = slice_columns(items, by), dataset.card.sampling or "random"
    criteria = [Labelled(items, dataset.labels, each, sampled.weights) for each in rubric.criteria]
    results = tuple(
        check_criterion(each, slices, resolve_gate(rubric.gate, each.criterion, sampling, Gate()))
        for each in criteria
    )
    return CheckResult(
        dataset=dataset.name,
        labelled_by=dataset.card.labelled_by,
        items=len(items),
        has_texts="output" in items or "output_a" in items,
        results=results,
        duplicates=find_duplicates(items, rubric.show, [each.references for each in criteria]),
        arguments=sources.arguments(),
        warnings=(*noisy_elsewhere(sources, dataset, results), *_few_groups(criteria)),
        notes=(*dataset.notes, *sampled.notes),
    )


def _few_groups(criteria: Sequence[Labelled]) -> Iterator[str]:
    for each in criteria:
        sizes = each.design[each.counted].group_sizes if each.counted.any() else None
        if sizes is not None and len(sizes) < FEW_GROUPS:
            yield (
                f"The labels come from only {len(sizes)} groups. If groups differ much, every "
                f"interval is too narrow. Label items from {FEW_GROUPS} groups or more."
            )
            return
