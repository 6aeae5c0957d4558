"""`init --from`: a rubric with a pass/fail criterion for each common tag, and its dataset."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from ruamel.yaml.scalarstring import LiteralScalarString

from judgekit.calibration.groups import find_groups
from judgekit.calibration.labels.sampling import among
from judgekit.calibration.labels.tuned_on import item_digests
from judgekit.commands import spell
from judgekit.data.advice import UNUSED
from judgekit.data.dataset import load_dataset
from judgekit.data.settings import as_yaml
from judgekit.data.tidy.side_files import SPLIT_FILE
from judgekit.jobs.dev_items import ever_dev, remember_dev
from judgekit.jobs.init.run import TEMPLATE, check_free
from judgekit.jobs.labels.copying import copy_dataset
from judgekit.jobs.labels.tags import tag_uses
from judgekit.judging.blinding.emails import find_emails
from judgekit.options import DatasetOptions, InitOptions, ServeOptions, shared
from judgekit.report.text import one_line
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.findings import READ, Finding
from judgekit.schema.phrases import listed
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import TEXT_COLUMNS, plain_header
from judgekit.store.files import write_text
from judgekit.store.tables import write_table

_LEAST_ITEMS = 3
_MOST_CRITERIA = 8
_MOST_NOTES = 5
_PREFACE = """\
# A draft from the raters' tags and notes. Edit each question until a colleague could apply it.
# The notes may quote your items, and go into every prompt and into the certificate.
"""


@dataclass(frozen=True)
class DraftRubric:
    criteria: dict[str, int]
    """Each one's name, and the items that have its tag."""
    rare_tags: list[str]
    """Those that became no criterion."""
    dev: int
    test: int
    findings: tuple[Finding, ...]


def draft_from_tags(options: InitOptions) -> DraftRubric:
    """Writes `rubric.yaml`, `judge.yaml` and `dataset/`, in which the labelled items are dev."""
    folder = options.folder
    check_free(folder / name for name in ("rubric.yaml", "judge.yaml", "dataset"))
    named = DatasetOptions(
        options.dataset, human=options.human, columns=options.columns, encoding=options.encoding
    )
    dataset = load_dataset(named.sources)
    uses = _usable_tags(dataset)
    counts = uses.groupby("tag")["id"].nunique().sort_values(ascending=False, kind="stable")
    common = counts[counts >= _LEAST_ITEMS].head(_MOST_CRITERIA)
    if common.empty:
        raise InputError(
            f"{dataset.name}: no tag is on {_LEAST_ITEMS} items yet ({name_some(counts.index)}). "
            f"Label more, or merge tags that mean the same: {spell(_serving(named))}"
        )
    names = _criterion_names(common.index)

    items = dataset.items
    groups = find_groups(items, dataset.rubric.show).numbers(len(items))
    read = among(items, dataset.labels["id"]) | ever_dev(dataset)
    dev = np.isin(groups, groups[read])
    fields = {
        "name": folder.resolve().name,
        "show": _shown(dataset),
        "criteria": [
            {"name": name, "question": _question(tag, uses), "scale": "binary"}
            for tag, name in names.items()
        ],
        "fitted_on": item_digests(items[dev], dataset.rubric.show),
    }
    personal, warnings = _unused_fields(dataset)
    drafted = replace(
        dataset,
        items=items.drop(columns=personal).assign(split=np.where(dev, "dev", "test")),
        labels=_labels_by_tag(dataset.labels, uses, names),
        verdicts=dataset.verdicts[:0],
        rubric=Rubric.model_validate(fields),
        samples=(),
    )
    copy_dataset(drafted, folder / "dataset", rubric="../rubric.yaml")
    write_table(drafted.items[["id", "split"]], folder / "dataset" / SPLIT_FILE)
    write_text(folder / "rubric.yaml", _PREFACE + as_yaml(fields))
    write_text(folder / "judge.yaml", (TEMPLATE / "judge.yaml").read_text(encoding="utf-8"))
    remember_dev(drafted)
    return DraftRubric(
        criteria={name: int(counts[tag]) for tag, name in names.items()},
        rare_tags=[tag for tag in counts.index if tag not in names],
        dev=int(dev.sum()),
        test=int((~dev).sum()),
        findings=(*dataset.findings, *warnings),
    )


def _unused_fields(dataset: Dataset) -> tuple[list[str], list[Finding]]:
    """Those to leave out of a folder that is committed. A later rubric may show the others."""
    roles: Any = next((each.facts["columns"] for each in dataset.findings if each.code == READ), ())
    headers = dict.fromkeys(
        plain_header(each["column"]) for each in roles if each["role"] == UNUSED
    )
    unused = [name for name in headers if name in dataset.items]
    personal = [
        name
        for name in unused
        if any(any(find_emails(cell)) for cell in dataset.items[name].dropna().astype("str"))
    ]
    warnings = []
    if personal:
        message = f"Not copied, as unused and holding e-mail addresses: {listed(personal, 12)}."
        warnings.append(Finding.warning("personal_fields_left_out", message, columns=personal))
    if kept := [name for name in unused if name not in personal]:
        message = (
            f"Copied into items.jsonl, though unused: {listed(kept, 12)}. Delete any that must "
            "not be committed, before you certify."
        )
        warnings.append(Finding.warning("unused_fields_copied", message, columns=kept))
    return personal, warnings


def _serving(data: DatasetOptions) -> ServeOptions:
    return ServeOptions(**shared(data, DatasetOptions))


def _usable_tags(dataset: Dataset) -> pd.DataFrame:
    if "output" not in dataset.items:
        raise InputError(
            f'{dataset.name} has no column "output", and a pass/fail criterion is about one '
            "output. Name the column with --column output=HEADER."
        )
    if (uses := tag_uses(dataset.labels)).empty:
        raise InputError(
            f"{dataset.name} has no tags. Label some items with `judgekit labels serve`, and tag "
            'each failure; or give the labels, with a column "tags", with --human FILE.'
        )
    return uses


def _shown(dataset: Dataset) -> list[str]:
    """What the raters saw."""
    if dataset.rubric_inferred:
        return [name for name in TEXT_COLUMNS if name in dataset.items]
    return [name for name in dataset.rubric.show if name in dataset.items]


def _criterion_names(tags: Iterable[str]) -> dict[str, str]:
    """Names that say which way is a pass, and that a shell and `--min NAME=X` take as they are."""
    names: dict[str, str] = {}
    for tag in tags:
        name = "_".join(["free_of", *re.findall(r"[^\W_]+", tag.casefold())])[:40].rstrip("_")
        names[tag] = f"{name}_{len(names) + 1}" if name in names.values() else name
    return names


def _question(tag: str, uses: pd.DataFrame) -> str:
    # A note on several tags at once describes the others too.
    uses = uses.assign(tags=uses.groupby(["id", "rater"])["tag"].transform("size"))
    own = uses[uses["tag"] == tag].sort_values("tags", kind="stable")
    notes = [*filter(None, dict.fromkeys(map(one_line, own["note"].dropna())))][:_MOST_NOTES]
    lines = [f'Is the output free of this problem: "{one_line(tag)}"? Other problems do not count.']
    if notes:
        lines += ["Raters described it like this:", *(f"- {note}" for note in notes)]
    question: str = LiteralScalarString("\n".join(lines))
    return question


def _labels_by_tag(labels: pd.DataFrame, uses: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    """A tag is a fail, and an item that a rater passed throughout is a pass.

    A failure with other tags gets no label, since raters stop at the first problem that they see.
    """
    rated = ["id", "rater"]
    passes = (labels["label"] == "pass").groupby([labels[name] for name in rated], observed=True)
    passed = passes.all().pipe(lambda each: each[each]).index.to_frame(index=False).astype("str")
    tables = (
        table.assign(criterion=name, label=label)
        for tag, name in names.items()
        for table, label in ((uses[uses["tag"] == tag][[*rated, "note"]], "fail"), (passed, "pass"))
    )
    return pd.concat(tables, ignore_index=True).drop_duplicates([*rated, "criterion"])
