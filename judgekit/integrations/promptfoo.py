"""A certified judge as a Python assertion for promptfoo."""

from collections.abc import Mapping
from typing import Any

from judgekit.api import load_judge
from judgekit.data.columns import ITEM_NAMES
from judgekit.jobs.serving.verdict import accepted_labels, chosen_criteria
from judgekit.schema.errors import InputError, JudgekitError


def get_assert(output: object, context: Mapping[str, Any]) -> dict[str, object]:
    """A `GradingResult`. The assertion's `config` holds `load_judge`'s arguments.

    It may also name a `criterion`, and the labels to `accept`. The test's variables are the
    item's fields; where none is the input, the prompt is.
    """
    config = dict(context.get("config") or {})
    criterion, accept = config.pop("criterion", None), config.pop("accept", None)
    if "certificate" not in config:
        raise InputError("The assertion names no certificate. Add config: {certificate: FILE}.")
    with load_judge(**config) as judge:
        accepted_labels(chosen_criteria(judge.rubric, criterion), accept)
        verdict = judge(_item(output, context))
    verdict = verdict[criterion] if criterion else verdict
    passed, reason = verdict.passed(accept), verdict.explain(accept)
    # promptfoo inverts a returned result, but never an exception.
    if (verdict.status != "ok" or verdict.needs_review) and _inverts(context.get("test") or {}):
        raise JudgekitError(reason)
    return {
        "pass": passed,
        "score": float(passed),
        "reason": reason,
        "metadata": {
            "status": verdict.status,
            "label": verdict.label,
            "unmeasured": verdict.unmeasured,
            "graderError": verdict.status in ("invalid", "error"),
        },
    }


def _item(output: object, context: Mapping[str, Any]) -> dict[str, object]:
    metadata = (context.get("test") or {}).get("metadata") or {}
    fields = {**metadata, **(context.get("vars") or {}), "output": output}
    if not fields.keys() & {"input", *ITEM_NAMES["input"]} and context.get("prompt"):
        fields["input"] = context["prompt"]
    provider = context.get("provider")
    names = [provider.get(key) for key in ("label", "id")] if isinstance(provider, dict) else []
    if name := next((name for name in names if name and isinstance(name, str)), None):
        fields.setdefault("model", name)
    return fields


def _inverts(part: Mapping[str, Any]) -> bool:
    """Whether a test, or a set of assertions within it, has one of the type `not-python`."""
    return part.get("type") == "not-python" or any(map(_inverts, part.get("assert") or ()))
