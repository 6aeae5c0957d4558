"""`judgekit demo`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import judgekit
from judgekit.cli import options as o
from judgekit.cli.output import console, working

if TYPE_CHECKING:
    from judgekit.results import AnyResult

Shown = TypeVar("Shown", bound="AnyResult")

_JUDGES = ("local/google/flan-t5-base", "local/google/flan-t5-small")
_LOWER_BAR = {"kappa": 0.1}
_FEW_LABELS = 50


def demo(
    judge: Annotated[
        list[str] | None,
        o.option("--judge", None, "Default: flan-t5-base and flan-t5-small, local.", "JUDGE"),
    ] = None,
) -> None:
    """Validate two small local judges on the starter set, then audit and score. Needs no key."""
    from judgekit.data.dataset import load_dataset
    from judgekit.schema.dataset import Sources

    judges = judge or list(_JUDGES)
    validation = _step(
        "Validate: can these judges be trusted?", judgekit.validate, "starter", judge=judges
    )
    if validation.certificate is None and validation.decision != "incomplete":
        best = max(validation.results, key=lambda row: getattr(row.metrics["kappa"], "value", -1))
        titles = [each.judge for each in validation.judges]
        validation = _step(
            "No judge passed. Only to show the rest: the best one, at a far lower bar",
            judgekit.validate,
            "starter",
            judge=judges[titles.index(best.judge)],
            min=_LOWER_BAR,
            name="demo-only",
        )
    if certificate := validation.certificate:
        _step("Audit: is it still the same judge?", judgekit.audit, certificate, trust=True)
        _step(
            f"Score: its raw pass rate, and the one corrected by {_FEW_LABELS} of the labels",
            judgekit.score,
            "starter",
            certificate=certificate,
            human=load_dataset(Sources("starter")).labels.sample(_FEW_LABELS, random_state=0),
            by="input_length",
            trust=True,
        )
    _suggest()


def _step(title: str, job: Callable[..., Shown], *arguments: Any, **options: Any) -> Shown:
    _heading(title)
    with working() as observer:
        result = job(*arguments, observer=observer, **options)
    result.show(console())
    return result


def _heading(title: str) -> None:
    console().print(f"\n== {title}\n", style="bold cyan")


def _suggest() -> None:
    _heading("What to try next")
    for text, command in (
        ("GPT-4's recorded verdicts against real human labels:", "judgekit validate nq301"),
        (
            "A hosted judge, once its key is set:",
            "judgekit validate starter --judge openai/gpt-5.4-mini",
        ),
        ("Your own spreadsheet, with id, human and judge columns:", "judgekit validate sheet.xlsx"),
        ("A rubric, a judge file and a dataset to edit:", "judgekit init my-judge"),
    ):
        console().print(text)
        console().print(f"  {command}", style="cyan")
