"""Which thresholds a judge must clear, and how sure each look at it must be."""

from judgekit.calibration.agreement.metrics import METRICS, applies, main_kappa
from judgekit.schema.choices import Sampling
from judgekit.schema.errors import InputError, did_you_mean
from judgekit.schema.gate import Gate
from judgekit.schema.paraphrases import EFFECTS
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.stats.bootstrap import TAIL

DEFAULT_MIN = {"kappa": 0.6}
DEFAULT_MAX = {"unanswered_rate": 0.1}
MOST_UNFOUNDED = 0.1
# On a set that is half and half, these rates make the default kappa.
BY_LABEL_MIN = {"tpr": 0.8, "tnr": 0.8}


def look_alpha(look: int, judges: int, stops: int = 1) -> float:
    """The chance of a false pass that one decision may spend. Over all looks it sums to 5%."""
    return TAIL * 0.5 ** (look - 1) / (judges * stops)


def resolve_gate(gate: Gate, criterion: Criterion, sampling: Sampling, overrides: Gate) -> Gate:
    """The thresholds for one criterion, with defaults filled in and `overrides` laid over them."""
    _check_thresholds("The rubric's gate", gate)
    _check_thresholds("--min or --max", overrides)
    # Only an empty side switches the default off; not one that speaks of other scales alone.
    least = _fitted(gate.min or {}, criterion) or _fitted(DEFAULT_MIN, criterion)
    least = {} if gate.min == {} else least
    least = for_sampling(least, criterion, sampling)
    # Kappa is over answered items, so other caps do not displace the one on unanswered ones.
    most = {} if gate.max == {} else DEFAULT_MAX | _fitted(gate.max or {}, criterion)
    return Gate(
        min=least | _fitted(overrides.min or {}, criterion),
        max=most | _fitted(overrides.max or {}, criterion),
        slices=gate.slices | overrides.slices,
    )


def for_sampling(
    least: dict[str, float], criterion: Criterion, sampling: Sampling
) -> dict[str, float]:
    """Picking items by label inflates kappa, so the default one becomes a rate for each label."""
    is_default = least.get("kappa") == DEFAULT_MIN["kappa"]
    if not (sampling == "by-label" and criterion.kind == "binary" and is_default):
        return least
    rates = {name: max(rate, least.get(name, rate)) for name, rate in BY_LABEL_MIN.items()}
    return {name: limit for name, limit in least.items() if name != "kappa"} | rates


def check_sampling(gate: Gate, criterion: Criterion, sampling: Sampling) -> None:
    """Refuse a resolved gate with a threshold that items picked by label cannot measure."""
    for metric, limit in (gate.min or {}).items():
        if sampling == "by-label" and METRICS[metric].depends_on_balance:
            rates = ", or gate on tpr and tnr in its place" if criterion.kind == "binary" else ""
            raise InputError(
                f'The gate of "{criterion.name}" needs {metric} of {limit:g}, but the items were '
                f"picked by label, so their {metric} is not that of real traffic. Label a random "
                f"sample, or one from `judgekit labels sample`{rates}."
            )


def tells_classes_apart(gate: Gate) -> bool:
    """Whether it would be another gate with pass and fail exchanged."""
    return any(
        side.get("tpr") != side.get("tnr") or side.keys() & {"npv", "failure_rate"}
        for side in (gate.min or {}, gate.max or {})
    )


def check_gate(gate: Gate, rubric: Rubric) -> None:
    """Refuse a threshold that no criterion of the rubric could be held to."""
    for metric in (gate.min or {}) | (gate.max or {}):
        if not any(applies(metric, criterion) for criterion in rubric.criteria):
            scales = " or ".join(sorted({criterion.kind for criterion in rubric.criteria}))
            raise InputError(
                f"The gate sets a threshold on {metric}, which is not measured on the {scales} "
                f'scale of "{rubric.name}". Remove it, or gate on kappa or agreement.'
            )


def _fitted(thresholds: dict[str, float], criterion: Criterion) -> dict[str, float]:
    fitting = {key: value for key, value in thresholds.items() if applies(key, criterion)}
    if "kappa" not in fitting:
        return fitting
    kappa = fitting.pop("kappa")
    return {main_kappa(criterion): kappa} | fitting


def _check_thresholds(where: str, gate: Gate) -> None:
    for name, threshold in (*(gate.min or {}).items(), *(gate.max or {}).items()):
        if name in EFFECTS.values():
            raise InputError(
                f"{where}: {name} cannot be gated on, since a bad paraphrase would fail a sound "
                "judge. Remove it, and read the figure beside the paraphrases in the report."
            )
        if name not in METRICS:
            hint = did_you_mean(name, METRICS) or f" Choose from {', '.join(METRICS)}."
            raise InputError(f'{where}: "{name}" is not a metric.{hint}')
        lowest, highest = METRICS[name].lowest, METRICS[name].highest
        if not lowest <= threshold <= highest:
            raise InputError(
                f"{where}: {name} lies between {lowest:g} and {highest:g}, so {threshold:g} cannot "
                "be its threshold. Write 80% as 0.8."
            )
