"""`labels check`."""

from collections.abc import Iterator, Sequence

from judgekit.calibration.agreement.raters import human_alpha, too_noisy
from judgekit.calibration.gate.thresholds import resolve_gate
from judgekit.calibration.groups import find_groups
from judgekit.calibration.labels.health import CriterionLabels, check_criterion, find_duplicates
from judgekit.calibration.slices import FEW_GROUPS, slice_columns
from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.labels import CheckResult, CriterionHealth
from judgekit.schema.metrics import Gate
from judgekit.schema.validation import CriterionResult
from judgekit.workflows.labelled_items import sampling_of


def check_labels(sources: Sources, by: Sequence[str] = ()) -> CheckResult:
    dataset = load_dataset(sources)
    if dataset.labels.empty:
        raise InputError(
            f"{dataset.name} has no human labels to check. Give them with --human FILE, or make "
            "some with `judgekit labels sample` or `judgekit labels serve`."
        )
    items, rubric, sampled = dataset.items, dataset.rubric, sampling_of(dataset)
    slices, sampling = slice_columns(items, by), dataset.card.sampling or "random"
    grouping = find_groups(items, rubric.show)
    design = grouping.design(sampled.weights)
    criteria = [CriterionLabels(items, dataset.labels, each, design) for each in rubric.criteria]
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


def noisy_elsewhere(
    sources: Sources, dataset: Dataset, results: Sequence[CriterionHealth | CriterionResult]
) -> Iterator[str]:
    """Raters who share none of the items may share others, whose labels were left out."""
    files = [file.path for file in dataset.files if file.role == "human" and file.path]
    measured = any(row.metrics["human_agreement"] for row in results)
    if measured or not files or dataset.labels["rater"].nunique() < 2:
        return
    try:
        whole = load_dataset(
            Sources(
                human=files,
                rubric=dataset.rubric,
                columns=sources.columns,
                encoding=sources.encoding,
            )
        )
    except InputError:
        return  # rows that the dataset does not use need not be readable
    noisy, design = [], find_groups(whole.items, dataset.rubric.show).design()
    for criterion in dataset.rubric.criteria:
        each = CriterionLabels(whole.items, whole.labels, criterion, design)
        alpha = human_alpha(each.references, criterion, each.design, each.counted)
        if not isinstance(alpha, str) and too_noisy(alpha):
            noisy.append(f"{criterion.name} {alpha.estimate()}")
    if noisy:
        yield (
            "The raters agree too little to certify anything. On the labelled ids that are not "
            f"among the items, their alpha is: {name_some(noisy, 3)}."
        )
