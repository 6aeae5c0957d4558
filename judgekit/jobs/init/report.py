"""What `init` says."""

from collections.abc import Sequence
from pathlib import Path

from judgekit.commands import spell
from judgekit.jobs.init.from_tags import DraftRubric
from judgekit.options import ServeOptions, ValidateOptions
from judgekit.report.blocks import Cell, Step, Summary, Table, count_cells
from judgekit.schema.phrases import count, listed


def summarize_example(folder: Path, written: Sequence[Path]) -> Summary:
    validate = spell(ValidateOptions(folder / "dataset", judge=folder / "judge.yaml"))
    return Summary(
        decision="written",
        subject=f"{len(written)} files to edit",
        headline="The twelve items are model-labelled examples. A decision takes about 100 labels.",
        observations=tuple(str(path) for path in written),
        steps=(
            Step(
                "See the prompt and the likely cost, with no key:",
                f"{validate} --dry-run --verbose",
            ),
            Step("Then set the provider's key, and validate:", validate),
        ),
    )


def summarize_draft(folder: Path, draft: DraftRubric) -> Summary:
    dataset, judge = folder / "dataset", folder / "judge.yaml"
    rows = tuple((Cell(name), *count_cells(items)) for name, items in draft.criteria.items())
    rare = f"Too rare for a criterion: {listed(draft.rare_tags)}." if draft.rare_tags else ""
    left = f"{draft.test:,} are left to certify a judge on" if draft.test else "none is left"
    certify = (
        "Then label until it is certified:" if draft.test else "Add new items, and label them:"
    )
    return Summary(
        decision="written",
        subject=f"{folder / 'rubric.yaml'}, {judge} and {dataset}",
        headline=f"The labels shaped this rubric, so {count(draft.dev, 'item')} are dev; {left}.",
        blocks=(Table("", ("criterion", "items with its tag"), rows, rare),),
        warnings=tuple(str(each) for each in draft.findings if each.level != "note"),
        steps=(
            Step(
                "Edit the questions, name your judge, and try it on the dev items:",
                spell(ValidateOptions(dataset, judge=judge, split="dev")),
            ),
            Step(certify, spell(ServeOptions(dataset, judge=judge))),
        ),
    )
