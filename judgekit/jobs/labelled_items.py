"""From a dataset to its labelled items: the side of its split, and how its labels were drawn."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from judgekit.calibration.agreement.raters import LEAST_RATER_ALPHA, human_alpha, too_noisy
from judgekit.calibration.gate.sequential import CERTIFY
from judgekit.calibration.groups import find_groups
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.draws import DrawLog
from judgekit.calibration.labels.sampling import among, count_top_ups, last_look, weigh_labels
from judgekit.calibration.outcome_codes import ABSENT, hard_cases
from judgekit.calibration.references import find_references
from judgekit.commands import spell
from judgekit.data.dataset import load_dataset
from judgekit.jobs.dev_items import ever_dev, has_split, on_side
from judgekit.options import CheckOptions, DatasetOptions, SplitOptions
from judgekit.schema.choices import Sampling, Split
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.schema.sample_design import SampleDesign
from judgekit.stats.bootstrap import Bools, Floats
from judgekit.store.files import from_here
from judgekit.store.ledger import dev_history_path, shared_folder
from judgekit.store.page_labels import Row, is_page_file, read_rows
from judgekit.store.samples import designs_in, read_design

QUESTION_CHANGED = "question_changed"
NOISY_ELSEWHERE = "raters_noisy_elsewhere"
_MOST_UNREACHED = 0.25


@dataclass(frozen=True)
class Sampled:
    weights: Floats | None = None
    """For each row of `dataset.items`, how many items its label stands for; `None` if alike."""
    top_ups: int = 0
    """Rounds that added to earlier labels."""
    findings: tuple[Finding, ...] = ()
    look: int = 1
    tests: tuple[DrawLog, ...] = ()
    unreached: Bools | None = None
    """For each row, whether it came after every sample."""


def read_labelled(
    dataset: Dataset,
    sampling: Sampling | None = None,
    split: Split | None = None,
    tuned_on: Bools | None = None,
    needs_labels: bool = True,
) -> LabelledItems:
    """The dataset's items, or those on one side of its split, with whatever labels they have.

    Those `tuned_on` are left out, with their groups.
    """
    declared = sampling or dataset.card.sampling
    sampled = sampling_of(dataset, declared)
    items, weights = dataset.items, sampled.weights
    findings = [*dataset.findings, *sampled.findings]
    grouping = find_groups(items, dataset.rubric.show, dataset.labels)
    groups = grouping.numbers(len(items))
    side = rows = on_side(items, split) if split else np.ones(len(items), np.bool_)
    if split:
        used = f"Used the {rows.sum():,} of {len(rows):,} items in the {split} split."
        findings.append(Finding.note("split", used, items=int(rows.sum())))
        findings += without_side(dataset)
    if tuned_on is not None:
        rows = side & ~np.isin(groups, groups[side & tuned_on])
    left_out = int((side & ~rows).sum())
    if left_out and not (rows & (among(items, dataset.labels["id"]) | (not needs_labels))).any():
        raise InputError(
            f"{dataset.name} has no labelled item left to test on: {left_out:,} were dev items or "
            "fitted on, or are in a group with one. Label new items. If no judge was tuned on "
            f"these, delete {dev_history_path()} and the files {shared_folder() / 'dev-*.json'}."
        )
    if not rows.any():
        raise InputError(f"The {split} split of {dataset.name} has no items. Add some to it.")
    near_dev = np.isin(groups[rows], groups[on_side(items, "dev")]).sum() if split == "test" else 0
    unreached = rows & (False if sampled.unreached is None else sampled.unreached)
    if (unreached & among(items, dataset.labels["id"])).any():
        unreached = np.zeros_like(rows)  # labels from elsewhere stand for them
    if not rows.all():
        items, grouping = items[rows].reset_index(drop=True), grouping[rows]
        weights = None if weights is None else weights[rows]
    return LabelledItems.of(
        items,
        dataset.labels,
        dataset.rubric.criteria,
        grouping,
        sampling="by-verdict" if weights is not None else declared or "random",
        weights=weights,
        is_declared=declared is not None or weights is not None,
        top_ups=sampled.top_ups,
        look=sampled.look,
        tests=sampled.tests,
        unreached=int(unreached.sum()),
        split=split,
        left_out=left_out,
        findings=(*findings, *_leaks(split, left_out, int(near_dev)), *grouping.findings),
    )


def without_side(dataset: Dataset) -> Iterator[Finding]:
    """Items that were added after the split."""
    items = dataset.items
    if has_split(items) and len(ids := items["id"][items["split"].isna()]):
        split = spell(SplitOptions(from_here(dataset.folder) if dataset.folder else "DATASET"))
        message = (
            f"Left out {count(len(ids), 'item')} in neither dev nor test ({name_some(ids, 3)}). "
            f"`{split}` gives them a side, and moves no other."
        )
        yield Finding.warning("items_without_side", message, items=len(ids))


def _leaks(split: Split | None, left_out: int, near_dev: int) -> Iterator[Finding]:
    if split == "dev":
        message = "This is the dev split: the result is exploratory, and certifies nothing."
        yield Finding.warning("dev_split", message)
    if left_out:
        message = f"Left out {count(left_out, 'item')} tuned on earlier, or in a group with one."
        yield Finding.warning("tuned_items_left_out", message, items=left_out)
    if near_dev:
        yield Finding.blocker(
            "test_near_dev",
            f"{count(near_dev, 'test item')} share a group or an input with dev, which can flatter "
            "a tuned judge. Split again with `judgekit labels split`, which keeps groups together.",
            items=near_dev,
        )


def read_test_items(
    dataset: Dataset,
    sampling: Sampling | None = None,
    split: Split | None = None,
    fitted_on: str = "",
) -> LabelledItems:
    """The items that a judge is tested on: by default the test split, with every criterion.

    Items that were ever dev, or that the judge was `fitted_on`, are on the dev side or on none.
    """
    if dataset.labels.empty:
        raise InputError(
            f"{dataset.name} has no human labels. Give them with --human FILE, or get a sheet to "
            f"fill with `judgekit labels sample`.{dataset.advice}"
        )
    split = _choose_split(dataset, split)
    tuned_on = None if split == "dev" else ever_dev(dataset, fitted_on)
    labelled = read_labelled(dataset, sampling, split, tuned_on)
    for name, found in labelled.references.items():
        if (found.code == ABSENT).all():
            where = f"The {split} split of {dataset.name}" if split else dataset.name
            raise InputError(
                f'{where} has no usable human label for "{name}". Label some items on it, or take '
                "it out of the rubric."
            )
    if split != "dev" and labelled.unreached > _MOST_UNREACHED * len(labelled.items):
        message = (
            f"{labelled.unreached:,} of the {len(labelled.items):,} items came after every sample, "
            "so no label stands for them. Draw from them too with `judgekit labels sample`."
        )
        blocker = Finding.blocker("items_unreached", message, items=labelled.unreached)
        labelled = replace(labelled, findings=(*labelled.findings, blocker))
    if labelled.is_declared:
        return labelled
    assumed = "The labelled items are assumed to be a random sample (see --sampling)."
    return replace(
        labelled, findings=(*labelled.findings, Finding.note("sampling_assumed", assumed))
    )


def sampling_of(dataset: Dataset, declared: Sampling | None = None) -> Sampled:
    """Weigh the labels by the designs of their samples. Other labels are taken to be random."""
    designs = designs_of(dataset)
    if not designs:
        return Sampled(findings=(*_reworded((), dataset),))
    labelled = among(dataset.items, dataset.labels["id"])
    used = _with_labels(designs, dataset, labelled)
    notes = [
        f"{sheet} was not read. Once filled, give it and the earlier labels each with --human."
        for design in designs
        if design not in used
        and design.id not in dataset.samples
        and (sheet := sheet_of(design, dataset))
    ]
    tests = [t for t in DrawLog.all_in(designs, CERTIFY, None) if any(d in used for d in t.designs)]
    designs, reworded = used, _reworded(used, dataset)
    if not designs:
        return Sampled(findings=(*(Finding.note("sampling", note) for note in notes), *reworded))
    rounds = {f"Sample {d.id}": d.drawn for d in designs if not any(d in t.designs for t in tests)}
    for test in tests:
        name = f"Sample {test.last.id}" + (", with its earlier rounds" if test.part.follows else "")
        rounds[name] = [id_ for design in test.designs for id_ in design.drawn]
    notes += [
        f"{name}: {(labelled & among(dataset.items, ids)).sum():,} of its {len(ids):,} items are "
        "labelled."
        for name, ids in rounds.items()
    ]
    earlier = max(design.labelled_before for design in designs)
    if (labelled & ~among(dataset.items, designs[-1].drawn)).sum() < earlier:
        notes.append(
            f"{earlier:,} items had labels before the latest sample, and not all are here. "
            "--human replaces a dataset's labels: repeat it for each file."
        )
    weights, unreached = weigh_labels(dataset.items, labelled, designs)
    if weights is not None and declared == "by-label":
        raise InputError(
            f"{dataset.name} is declared by-label, but its labels come from `labels sample`, "
            "which records its own design. Leave the declaration out."
        )
    if weights is not None:
        notes.append("Labels are weighted by their chance of being drawn.")
    if unreached:
        notes.append(
            f"No label stands for the {unreached:,} items that no sample could draw. "
            "Run `judgekit labels sample` again to cover them."
        )
    findings = (*(Finding.note("sampling", note) for note in notes), *reworded)
    pools = [id_ for design in designs for each in design.strata for id_ in each.items]
    later = ~among(dataset.items, pools) & ~hard_cases(dataset.items) if unreached else None
    top_ups, look = count_top_ups(designs), last_look(designs)
    return Sampled(weights, top_ups, findings, look, tuple(tests), later)


def _reworded(designs: Iterable[SampleDesign], dataset: Dataset) -> Iterator[Finding]:
    """Labels answer the question that was asked. Only its author can say that another is alike."""
    now = {each.name: each for each in dataset.rubric.criteria if each.question}
    asked = [(c.name, c.question) for d in designs if d.rubric for c in d.rubric.criteria]
    rows = (row for row in _page_rows(dataset) if row["label"])
    asked += [(row["criterion"], str(row.get("asked", ""))) for row in rows]
    for name, question in dict.fromkeys(asked):
        if not (question and (criterion := now.get(name))):
            continue
        if _words(question) not in map(_words, (criterion.question, *criterion.reworded_from)):
            quoted = json.dumps(" ".join(question.split()), ensure_ascii=False)
            yield Finding.blocker(
                QUESTION_CHANGED,
                f'On "{name}" the raters were asked {quoted}, and the rubric now asks '
                f'"{criterion.question.strip()}". If that means the same, add this to the '
                f"criterion: `reworded_from: [{quoted}]`. If not, move those labels and their "
                "sample-*.json away, and label again.",
            )


def _words(question: str) -> list[str]:
    """Case, spacing and the punctuation of prose change no question."""
    return re.sub(r"[.,;:?!](?!\w)", " ", question.casefold()).split()


def design_folders(dataset: Dataset) -> list[Path]:
    """The folders where a design may lie: the dataset's, and those of its files."""
    beside = [file.folder or Path() for file in dataset.files if file.path]
    return list(dict.fromkeys([*([dataset.folder] if dataset.folder else []), *beside]))


def designs_of(dataset: Dataset, *more_folders: Path) -> list[SampleDesign]:
    """The designs that the labels name, and those of this dataset that lie with it.

    The second kind keeps the weights right when a sheet's labels were copied to another file.
    """
    folders = list(dict.fromkeys([*design_folders(dataset), *more_folders]))
    inside = designs_in([dataset.folder] if dataset.folder else [])
    beside = designs_in(folder for folder in folders if folder != dataset.folder)
    found = {d.id: d for d in (*inside, *beside) if d in inside or d.dataset == dataset.name}
    named = {*dataset.samples, *(row["sample"] for row in _page_rows(dataset) if "sample" in row)}
    # A test is all of its draws: one that was left out could be the one that went badly.
    while missing := named.union(
        d.test.follows for d in found.values() if d.test and d.test.follows
    ) - {*found}:
        found |= {sample: read_design(sample, folders) for sample in sorted(missing)}
    return sorted(found.values(), key=lambda design: (design.created, design.id))


def sheet_of(design: SampleDesign, dataset: Dataset) -> Path | None:
    """The design's sheet, if it still lies where it was written."""
    places = (folder / design.sheet for folder in design_folders(dataset))
    return next(filter(Path.is_file, places), None)


def _with_labels(
    designs: list[SampleDesign], dataset: Dataset, labelled: Bools
) -> list[SampleDesign]:
    """The designs that gave a label. An item that two drew counts for the later, or its sheet's."""
    unclaimed, used = labelled.copy(), set()
    for design in sorted(designs, key=lambda d: (d.id in dataset.samples, d.created), reverse=True):
        drawn = among(dataset.items, design.drawn)
        if (unclaimed & drawn).any():
            used.add(design.id)
        unclaimed &= ~drawn
    return [design for design in designs if design.id in used]


def _page_rows(dataset: Dataset) -> Iterator[Row]:
    paths = [Path(file.path) for file in dataset.files if file.role == "human" and file.path]
    return (row for path in filter(is_page_file, paths) for row in read_rows(path))


def _choose_split(dataset: Dataset, asked: Split | None) -> Split | None:
    if has_split(dataset.items):
        return asked or "test"
    if asked:
        raise InputError(f"{dataset.name} has no split. Make one with `judgekit labels split`.")
    return None


def noisy_elsewhere(
    sources: Sources, dataset: Dataset, metrics: Iterable[Mapping[str, Estimate | None]]
) -> Iterator[Finding]:
    """Raters who share none of the items may share others, whose labels were left out."""
    files = [file.path for file in dataset.files if file.role == "human" and file.path]
    measured = any(each["human_agreement"] for each in metrics)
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
        references = find_references(whole.items, whole.labels, criterion)
        alpha = human_alpha(references, criterion, design, references.counted(whole.items))
        if not isinstance(alpha, str) and too_noisy(alpha):
            noisy.append(f"{criterion.name} {alpha.estimate().beside(LEAST_RATER_ALPHA)}")
    if noisy:
        yield Finding.blocker(
            NOISY_ELSEWHERE,
            "The raters agree too little to certify anything. On other items in their file, alpha "
            f"is: {name_some(noisy, 2)}. Sharpen the rubric, and give this set two raters.",
            files=files,
        )


def check_elsewhere(finding: Finding, data: DatasetOptions) -> CheckOptions:
    """The `labels check` of the whole files in which `noisy_elsewhere` found that."""
    return CheckOptions(
        human=finding.facts.get("files") or data.human,  # type: ignore[arg-type]
        rubric=data.rubric,
        scale=data.scale,
        columns=data.columns,
        encoding=data.encoding,
    )
