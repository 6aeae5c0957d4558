"""What a score does where nothing says which end of a scale is good."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import pandas as pd

from judgekit.data.tidy.direction import as_answered, name_scales, require_direction, ways_to_say
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.setup import ScoreSetup
from judgekit.options import ScoreOptions
from judgekit.schema.base import updated
from judgekit.schema.findings import Finding


def awaiting_replies(inputs: ScoreInputs) -> list[str]:
    """The pass/fail criteria of which only the judge's replies can say it: no file has a word."""
    return [
        each.name
        for each in inputs.dataset.rubric.criteria
        if (each.kind, each.better, each.pass_words) == ("binary", "unknown", {})
    ]


def check_gated(
    options: ScoreOptions, inputs: ScoreInputs, setup: ScoreSetup, but: Collection[str] = ()
) -> None:
    gates = {"--min": setup.gate, "--max-drop": setup.drops}
    names = {name for gate in gates.values() for name, _ in gate if name not in but}
    needs = f"A gate ({' and '.join(flag for flag, gate in gates.items() if gate)})"
    require_direction(inputs.dataset.rubric, names, needs, options.scale, inputs.fixed_words)


def with_replies(
    inputs: ScoreInputs, setup: ScoreSetup, calls: pd.DataFrame
) -> tuple[ScoreInputs, ScoreSetup]:
    if not (names := awaiting_replies(inputs)) or "raw" not in calls:
        return inputs, setup
    calls = calls[calls["status"] == "ok"]
    criteria = tuple(
        as_answered(one, calls["raw"][calls["criterion"] == one.name]) if one.name in names else one
        for one in inputs.dataset.rubric.criteria
    )
    dataset = replace(inputs.dataset, rubric=updated(inputs.dataset.rubric, criteria=criteria))
    labelled = replace(setup.labelled, criteria=criteria)
    return replace(inputs, dataset=dataset), replace(setup, labelled=labelled)


def unknown_ends(options: ScoreOptions, inputs: ScoreInputs) -> Iterator[Finding]:
    rubric = inputs.dataset.rubric
    if unsaid := [each.name for each in rubric.criteria if each.better == "unknown"]:
        ways = ways_to_say(rubric, unsaid, options.scale, inputs.fixed_words)
        message = (
            f"Nothing says which end of {name_scales(rubric, unsaid)} is good, so nothing is "
            f"called best or worse. Add {' or '.join(f'{how} ({when})' for when, how in ways)}."
        )
        yield Finding.warning("direction_unknown", message, criteria=unsaid)
