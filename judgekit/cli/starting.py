"""Ways to start: `judgekit demo` runs the whole loop, and `judgekit init` writes files to edit."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import typer

import judgekit
from judgekit.cli.flags import command
from judgekit.cli.output import console, working
from judgekit.options import DemoOptions, InitOptions, Options

if TYPE_CHECKING:
    from judgekit.results import AnyResult
    from judgekit.schema.judge import Judge

Shown = TypeVar("Shown", bound="AnyResult")

_DATASET = "answered"
_JUDGE = "local/google/flan-t5-base"
_SWAPPED_IN = "local/google/flan-t5-small"
_MAX_DROP = 0.02


app = typer.Typer()


@command(app, DemoOptions, Options)
def demo(options: DemoOptions, _: Options) -> None:
    """Validate, improve and certify a small local judge, then audit and score. Needs no key."""
    from judgekit.data.settings import shipped
    from judgekit.store.files import home

    judges = options.judge or [_JUDGE]
    console().print('The task: "Does the output answer the question?", on model-labelled items.')
    title = "1. validate: is the judge good enough? First on the dev items."
    _step(title, judgekit.validate, _DATASET, judge=judges, split="dev")
    improved = _step(
        "2. improve: tune it on dev, test it once, and certify it if it passes.",
        judgekit.improve,
        _DATASET,
        judge=judges,
        out=home() / "demo",
    )
    if certificate := improved.certificate:
        _step(
            "3. audit: suppose that a smaller model were swapped in.",
            judgekit.audit,
            certificate,
            judge=_with_another_model(certificate),
        )
        releases = shipped("human_labels") / _DATASET / "releases"
        _step(
            "4. score: may the new release of an assistant replace the old one?",
            judgekit.score,
            releases / "new.csv",
            certificate=certificate,
            against=releases / "old.csv",
            max_drop=_MAX_DROP,
            trust=True,
        )
    else:
        console().print(
            "\nWithout a certificate there is nothing to audit, and scoring is refused."
        )
    _suggest()


def _with_another_model(certificate: str) -> "Judge":
    from judgekit.schema.base import updated
    from judgekit.store.certificates import read_certificate

    judge = read_certificate(Path(certificate)).instrument.judge
    other = judgekit.Judge(model=_SWAPPED_IN)
    if not judge.members:
        return other
    return updated(judge, name=_SWAPPED_IN, members=(other, *judge.members[1:]))


def _step(title: str, job: Callable[..., Shown], *arguments: Any, **options: Any) -> Shown:
    """Run a job, and show its decision, its first figures and its warnings."""
    from judgekit.jobs.reports import summarize
    from judgekit.report.blocks import Block, shown
    from judgekit.report.render.terminal import print_summary

    _heading(title)
    with working() as observer:
        result = job(*arguments, observer=observer, **options)
    summary = summarize(result)
    blocks: list[Block] = shown(summary.blocks, verbose=False)
    brief = replace(
        summary, context=(), blocks=tuple(blocks[:1]), observations=(), notes=(), steps=()
    )
    print_summary(brief, console())
    return result


def _heading(title: str) -> None:
    console().print(f"\n== {title}", style="bold cyan")


def _suggest() -> None:
    _heading("What to try next")
    for text, suggested in (
        ("The last step in full, and its report page:", "judgekit runs show last"),
        ("GPT-4's recorded verdicts against real human labels:", "judgekit validate nq301"),
        ("Your own spreadsheet, with id, human and judge columns:", "judgekit validate sheet.xlsx"),
        ("A rubric, a judge file and a dataset to edit:", "judgekit init my-judge"),
    ):
        console().print(text)
        console().print(f"  {suggested}", style="cyan")


@command(app, InitOptions, Options)
def init(options: InitOptions, _: Options) -> None:
    """Write a rubric, a judge file and a dataset to edit: an example, or from raters' tags."""
    from judgekit.jobs.init.from_tags import draft_from_tags
    from judgekit.jobs.init.report import summarize_draft, summarize_example
    from judgekit.jobs.init.run import init_project
    from judgekit.report.render.terminal import print_summary

    if options == InitOptions(options.folder):
        summary = summarize_example(options.folder, init_project(options.folder))
    else:
        summary = summarize_draft(options.folder, draft_from_tags(options))
    print_summary(summary, console())
