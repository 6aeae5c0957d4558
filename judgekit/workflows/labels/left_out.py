"""What the labels that match no item still say of the raters."""

from collections.abc import Iterator, Sequence

from judgekit.calibration.label_health import Labelled
from judgekit.calibration.raters import human_alpha, too_noisy
from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.labels import CriterionHealth
from judgekit.schema.validation import CriterionResult


def noisy_elsewhere(
    sources: Sources, dataset: Dataset, results: Sequence[CriterionHealth | CriterionResult]
) -> Iterator[str]:
    """Raters who share none of the items may share others, whose labels were left out."""
    files = [file.path for file in dataset.files if file.role == "human" and file.path]
    measured = any(row.metrics["human_agreement"] for row in results)
    if measured or not files or dataset.labels["rater"].nunique() < 2:
        return
    try:
        whole = load_dataset(Sources(human=files, rubric=dataset.rubric, columns=sources.columns))
    except InputError:
        return  # rows that the dataset does not use need not be readable
    noisy = []
    for criterion in dataset.rubric.criteria:
        each = Labelled(whole.items, whole.labels, criterion)
        alpha = human_alpha(each.references, criterion, each.design, each.counted)
        if not isinstance(alpha, str) and too_noisy(alpha):
            noisy.append(f"{criterion.name} {alpha.estimate()}")
    if noisy:
        yield (
            "The raters agree too little to certify anything. On the labelled ids that are not "
            f"among the items, their alpha is: {name_some(noisy, 3)}."
        )
