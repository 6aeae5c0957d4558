"""What moves a judge's verdicts besides quality: position, leniency, length, style, family."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.metrics import measure
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.diagnostics.flagging import Measurement, short_scale
from judgekit.calibration.estimates import FEWEST_ITEMS, TOO_LITTLE_DATA
from judgekit.stats.association import stratified_difference
from judgekit.stats.bootstrap import Design, Ints
from judgekit.stats.means import bounded_mean

_MARKDOWN = r"(?m)^ {0,3}(?:#{1,6} |[-*+] |\d{1,3}\. |```|\|.*\|)|\*\*[^*\n]+\*\*|`[^`\n]+`"
_FAMILIES = {
    "openai": r"gpt(?!-?(?:j|neo|4all))|davinci|\bo[134]\b",
    "anthropic": r"claude|sonnet|haiku|opus",
    "google": r"gemini|gemma|palm|bison|flan",
    "meta": r"(?<!o)llama",
    "mistral": r"m[ia]s?tral|mixtral|codestral",
    "qwen": r"qwen|qwq",
    "deepseek": r"deepseek",
    "xai": r"grok",
    "microsoft": r"\bphi\b",
    "cohere": r"command-?[ra]\b",
    "falcon": r"falcon",
}
_BEYOND_RATERS = "among items with the same reference. Zero is no preference beyond the raters'."


def find_biases(comparison: Comparison, model: str) -> Iterator[Measurement]:
    """`model` is the judge's own, whose family it may favour."""
    if comparison.criterion.kind == "pairwise":
        yield _position(comparison)
    if comparison.criterion.kind in ("binary", "ordinal"):
        yield _leniency(comparison)
    if comparison.criterion.values is not None:
        yield from _preferences(comparison, model)


def model_family(name: str) -> str | None:
    """Cerebras-GPT and the like are nobody's family; `openai/` names only a protocol."""
    name = name.lower().replace("cerebras-gpt", "")
    return next((family for family, marks in _FAMILIES.items() if re.search(marks, name)), None)


def _position(comparison: Comparison) -> Measurement:
    first_position = measure(comparison, ["first_position_rate"])["first_position_rate"]
    swapped = (comparison.verdicts.calls["order"] == "ba").mean()
    if not isinstance(first_position, str) and not 0.4 <= swapped <= 0.6:
        first_position = "the two orders were not shown equally often"
    meaning = "The share of picks that go to the answer shown first. A half is fair."
    return Measurement("position_bias", "Position", meaning, first_position, neutral=0.5)


def _leniency(comparison: Comparison) -> Measurement:
    key, title = "leniency", "Leniency"
    meaning = "The judge's mean score less the reference's." + {
        "higher": " Above zero is lenient, below is harsh.",
        "lower": " Below zero is lenient, above is harsh.",
    }.get(comparison.criterion.better, "")
    rows = comparison.both_labelled
    if rows.sum() < FEWEST_ITEMS:
        return Measurement(key, title, meaning, TOO_LITTLE_DATA, neutral=0.0)
    values, reference = np.array(comparison.criterion.values), comparison.references.code[rows]
    excess = values[comparison.verdicts.code[rows]] - values[reference]
    span, design = float(np.ptp(values)), comparison.design[rows]

    # Even-handed noise also pulls a skewed score toward the middle. That is no leniency, so a flag
    # needs the excess to remain when every reference label weighs the same.
    sizes = np.bincount(reference)[reference]
    common = sizes >= min(FEWEST_ITEMS, sizes.max())
    balanced = Design(design.groups, 1 / sizes, copies=design.copies)[common]
    return Measurement(
        key,
        title,
        meaning,
        bounded_mean(excess, -span, span, design),
        neutral=0.0,
        corroboration=bounded_mean(excess[common], -span, span, balanced),
    )


def _preferences(comparison: Comparison, model: str) -> Iterator[Measurement]:
    items, pairwise = comparison.items, comparison.criterion.kind == "pairwise"
    suffixes = ("_a", "_b") if pairwise else ("",)
    outputs = [items[f"output{end}"] for end in suffixes if f"output{end}" in items]
    systems = [items[f"model{end}"] for end in suffixes if f"model{end}" in items]
    longer = marked = np.zeros(len(items), dtype=np.int64)

    if len(outputs) == len(suffixes) and comparison.both_labelled.any():
        lengths = [output.str.len().to_numpy(np.float64, na_value=0.0) for output in outputs]
        other = lengths[1] if pairwise else np.median(lengths[0][comparison.both_labelled]) + 0.25
        longer = np.sign(lengths[0] - other).astype(np.int64)
        marked = _sides([text.str.contains(_MARKDOWN, na=False) for text in outputs])
        yield _preference("length", "longer outputs", comparison, longer, marked)
        yield _preference("markdown", "Markdown", comparison, marked, longer)

    family = model_family(model)
    if family and len(systems) == len(suffixes):
        names = pd.concat([system.drop_duplicates() for system in systems]).dropna()
        own = [name for name in names if model_family(name) == family]
        if own:
            sides = _sides([system.isin(own) for system in systems])
            yield _preference("family", "its own model family", comparison, sides, longer)


def _sides(has: list[pd.Series]) -> Ints:
    """+1 where an output has a trait and -1 where not; for pairs, which side alone has it."""
    first, *second = (flags.to_numpy(np.int64) for flags in has)
    sides: Ints = first - second[0] if second else 2 * first - 1
    return sides


def _preference(
    key: str, liked: str, comparison: Comparison, sides: Ints, held: Ints
) -> Measurement:
    """`held` is another trait, held constant so that one preference does not show as two."""
    rows = comparison.both_labelled & (sides != 0)
    measured = None
    if min((sides[rows] > 0).sum(), (sides[rows] < 0).sum()) >= FEWEST_ITEMS:
        points, values = short_scale(comparison.criterion)
        values = comparison.criterion.upright(values)
        strata = points[comparison.references.code[rows]] * 3 + held[rows] + 1
        measured = stratified_difference(
            points[comparison.verdicts.code[rows]],
            values,
            sides[rows] > 0,
            np.cumsum(np.bincount(strata) > 0)[strata] - 1,
            comparison.design[rows],
        )
    return Measurement(
        f"{key}_preference",
        f"Preference for {liked}",
        f"How much more the judge gives to {liked}, {_BEYOND_RATERS}",
        measured or TOO_LITTLE_DATA,
        neutral=0.0,
    )
