"""What a validation would send to one judge."""

from judgekit.schema.calling import Preview
from judgekit.workflows.baseline import baseline_size
from judgekit.workflows.caller import Caller
from judgekit.workflows.validation.certifying import continued_certificate
from judgekit.workflows.validation.lineup import Entrant
from judgekit.workflows.validation.probing import SCOPE, probe_variants
from judgekit.workflows.validation.request import Choices
from judgekit.workflows.validation.study import Study


def preview_validation(caller: Caller, entrant: Entrant, study: Study, choices: Choices) -> Preview:
    """Probes are certain, so they are in the figures. A baseline follows only on a pass."""
    candidate, items = entrant.candidate, study.items(study.to_judge)
    variants = (
        probe_variants(items[: entrant.probed_items], candidate) if entrant.probed_items else ()
    )
    probes = [caller.preview(candidate, each, SCOPE) for _, each in variants]
    parts = [caller.preview(candidate, items), *probes]
    totals: dict[str, float] = {
        name: sum(getattr(part, name) for part in parts)
        for name in ("calls", "cached", "input_tokens", "likely_cost")
        if all(getattr(part, name) is not None for part in parts)
    }
    totals["probe_calls"] = sum(probe.calls for probe in probes)
    if study.split != "dev" and not continued_certificate(entrant, study.dataset):
        totals["baseline_calls"] = baseline_size(candidate, len(items), choices.baseline_runs)
    return parts[0].model_copy(update=totals)
