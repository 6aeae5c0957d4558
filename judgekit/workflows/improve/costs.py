"""What `improve` would call and pay, and what it says before it does."""

from collections.abc import Sequence

from judgekit.judging.session import Session
from judgekit.options import ImproveOptions
from judgekit.schema.base import updated
from judgekit.schema.calling import Preview
from judgekit.schema.improving import ImproveResult
from judgekit.schema.phrases import count, likely_price
from judgekit.workflows.certificates.baseline import baseline_size
from judgekit.workflows.evaluation import preview_evaluation
from judgekit.workflows.improve.inputs import ImproveInputs
from judgekit.workflows.improve.prompts import PromptSearch


def previews(
    inputs: ImproveInputs, search: PromptSearch | None, session: Session, options: ImproveOptions
) -> tuple[Preview, ...]:
    """At most: as if every judge were chosen, and every candidate for a prompt were tried."""
    dev, test, parts = inputs.dev, inputs.test, []
    for grader in inputs.graders:
        parts.append(grader.preview(dev.take(dev.to_judge), session))
        if tested := preview_evaluation(grader, test, {}, session, options.probe):
            baseline = baseline_size(grader, int(test.to_judge.sum()), options.baseline_runs)
            parts.append(updated(tested, baseline_calls=baseline))
    by_judge: dict[str, list[Preview]] = {}
    for part in filter(None, [*parts, *(search.previews(test) if search else ())]):
        by_judge.setdefault(part.judge, []).append(part)
    return tuple(map(Preview.total, by_judge.values()))


def announce(result: ImproveResult, foreseen: Sequence[Preview], is_grouped: bool) -> str:
    paying = [each for each in foreseen if each.calls > each.cached]
    price = "It takes no new call."
    if paying:
        total = Preview.total(paying)
        cost = likely_price(total.likely_cost)
        price = (
            f"It takes at most {count(total.calls - total.cached, 'call')}, at {cost}, and a "
            "baseline if the judge passes."
        )
    groups = ", or more since the items come in groups" * is_grouped
    return (
        f"Tuning on {result.dev_items:,} dev items, and testing once on {result.test_items:,}, "
        f"which can show a gain of about {100 * result.detectable_gain:.0f} points of "
        f"agreement{groups}. {price}"
    )
