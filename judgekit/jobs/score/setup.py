"""The items that a score judges, and what it will hold them to."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.outcome_codes import ABSENT, hard_cases, outcomes
from judgekit.calibration.references import find_references
from judgekit.calibration.scope import outside_scope
from judgekit.calibration.slices import slice_columns
from judgekit.jobs.labelled_items import read_labelled
from judgekit.jobs.score.correction.error_rates import ErrorRates, rates_of_certificate
from judgekit.jobs.score.correction.label_doubts import certified_result
from judgekit.jobs.score.correction.scored_items import Systems
from judgekit.jobs.score.digests import item_digests
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.release_gate import ReleaseGate, plan_drops, plan_gate
from judgekit.jobs.score.releases.comparison import Drops
from judgekit.jobs.score.result import Subsample
from judgekit.jobs.score.subsample import Draw, draw_lots, draw_subsample
from judgekit.options import ScoreOptions, several
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import OUTPUTS, SYSTEM_COLUMNS, TEXT_COLUMNS
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.stats.bootstrap import Bools

_LABEL_SOME = "Labels on a sample of these items (--human) would do."


@dataclass(frozen=True)
class ScoreSetup:
    labelled: LabelledItems
    """The items to judge."""
    digests: pd.Series | None
    outside: dict[str, pd.Series]
    """By criterion: why each item is outside its certificate's scope, or NA."""
    extra: Bools | None
    """Under `--sample`, the items that are judged only because they have a label."""
    usual: Bools
    """The items that are no hard cases. The next three are about these alone."""
    facts: pd.DataFrame
    """Their columns, but for the texts."""
    slices: pd.DataFrame
    systems: Systems
    by: tuple[str, ...]
    """The columns that were named to slice by."""
    gate: ReleaseGate
    drops: Drops
    assumes_error_rates: bool
    label_alpha: float
    """The chance of a false pass that a gate on labels may spend."""
    sample: Subsample | None
    reach: float
    unjudged: pd.DataFrame
    """What is known of the items that the sample leaves out."""

    @property
    def questions(self) -> pd.DataFrame:
        """Every item's id and digests, whether or not the sample has it."""
        judged = self.labelled.items[["id"]]
        if self.digests is not None:
            judged = judged.assign(**{TEXT_DIGEST: self.digests})
        return pd.concat([judged[self.usual], self.unjudged])


def prepare_scoring(options: ScoreOptions, inputs: ScoreInputs, reach: float = 0.0) -> ScoreSetup:
    """A sample goes on at least to `reach`, so that it holds the items of another's."""
    dataset, rubric = inputs.dataset, inputs.dataset.rubric
    labelled = read_labelled(dataset, options.sampling)
    if dataset.labels.empty:
        labelled = replace(labelled, sampling="random")
    slices = slice_columns(dataset.items, options.slices)
    unasked = [name for name in SYSTEM_COLUMNS if name in slices and name not in options.slices]
    known = dataset.items.filter(["id", "risk", *SYSTEM_COLUMNS]).assign(**item_digests(dataset))

    draw = _draw(options, inputs, labelled, known, reach)
    sample, extra, unjudged = None, None, known[:0]
    if draw:
        rows, total = draw.drawn | draw.extra, len(known)
        labelled, extra, unjudged = _part(labelled, dataset, rows), draw.extra[rows], known[~rows]
        slices, known = (table[rows].reset_index(drop=True) for table in (slices, known))
        size, seed = int(draw.drawn.sum()), options.seed
        sample = Subsample(n=size, of=total, seed=seed, extra=int(extra.sum()))

    items = labelled.items
    usual = ~hard_cases(items)
    if not (usual if extra is None else usual & ~extra).any():
        raise InputError(f"{dataset.name} has nothing to score but hard cases. Add usual items.")
    facts = items[[name for name in items if name not in TEXT_COLUMNS]][usual]
    systems = Systems(facts, rubric.mode == "pairwise")
    # Items that name no system are gated by way of the overall score.
    gated = [*systems.names, *([None] if (systems.sides == ABSENT).all(axis=0).any() else [])]
    has_test = dataset.output_labels is not None
    alpha = look_alpha(1 + labelled.top_ups + has_test, judges=1)
    held = _gated_rubric(options, rubric)
    gate = plan_gate(options.min or {}, held, gated, alpha)
    # Outputs that raters can be shown get their labels afterwards, from the betting test.
    has_outputs = any(name in items for name in OUTPUTS)
    for criterion, _ in gate:
        if not has_outputs and (labelled.references[criterion].code[usual] == ABSENT).all():
            raise InputError(
                f'--min needs human labels on "{criterion}" for a random sample of these items, '
                "since a judge's error rates do not carry over to a new system. Score without "
                "--min, fill the sheet from `judgekit labels sample`, and give it with --human."
                + (
                    f" Or leave it out with --ungated {criterion}."
                    if len(held.criteria) > 1
                    else ""
                )
            )

    outside: dict[str, pd.Series] = {}
    for scorer in inputs.scorers:
        why = pd.Series(pd.NA, index=items.index, dtype="str")
        if scorer.holding:
            why = outside_scope(scorer.holding.scope, items, scorer.dataset.rubric)
        outside |= dict.fromkeys(scorer.criteria, why)
    return ScoreSetup(
        labelled=labelled,
        digests=known.get(TEXT_DIGEST),
        outside=outside,
        extra=extra,
        usual=usual,
        facts=facts,
        slices=slices.drop(columns=unasked)[usual],
        systems=systems,
        by=options.slices,
        gate=gate,
        drops=plan_drops(options.drops, held),
        assumes_error_rates=options.assume_error_rates,
        label_alpha=alpha,
        sample=sample,
        reach=draw.reach if draw else 1.0,
        unjudged=unjudged,
    )


def _gated_rubric(options: ScoreOptions, rubric: Rubric) -> Rubric:
    """The rubric less the criteria of `--ungated`."""
    ungated = several(options.ungated)
    rubric.check_names(ungated, "--ungated")
    for name in (*(options.min or ()), *options.drops):
        target = name.rpartition(":")[2]
        if clash := [each for each in ungated if each in (target, target.rpartition(".")[0])]:
            raise InputError(f'"{clash[0]}" has a gate, and is also --ungated. Keep one of them.')
    if {*ungated} == {*rubric.names}:
        raise InputError("--ungated names every criterion, which leaves nothing to gate.")
    return rubric.only([name for name in rubric.names if name not in ungated])


def _draw(
    options: ScoreOptions,
    inputs: ScoreInputs,
    labelled: LabelledItems,
    known: pd.DataFrame,
    reach: float,
) -> Draw | None:
    """`None` where every item is to be judged."""
    if options.sample is None or options.sample >= len(known):
        return None
    has_label = np.any([(r.code != ABSENT) | r.set_aside for r in labelled.references.values()], 0)
    draw = draw_subsample(
        draw_lots(known, labelled.groups, options.seed),
        options.sample,
        Systems(known, inputs.dataset.rubric.mode == "pairwise"),
        has_label,
        reach,
    )
    return None if draw.drawn.all() else draw


def _part(labelled: LabelledItems, dataset: Dataset, rows: Bools) -> LabelledItems:
    items = labelled.take(rows)
    return replace(
        labelled,
        items=items,
        references={c.name: find_references(items, dataset.labels, c) for c in labelled.criteria},
        grouping=labelled.grouping[rows],
        weights=None if labelled.weights is None else labelled.weights[rows],
    )


def certified_rates(
    criterion: Criterion, setup: ScoreSetup, inputs: ScoreInputs
) -> ErrorRates | str:
    """The certificate's error rates where they may correct this score; else why they may not."""
    scorer = inputs.of(criterion.name)
    certified = certified_result(scorer.holding, criterion.name)
    if certified is None or not setup.assumes_error_rates:
        return "It takes labels on a sample of these items (--human)."
    if scorer.is_turned(criterion):
        return f"The certificate's error rates are of the labels the other way round. {_LABEL_SOME}"
    if criterion.kind != "binary":
        return f"A certificate's error rates correct only a pass rate. {_LABEL_SOME}"
    if outside := int(setup.outside[criterion.name][setup.usual].notna().sum()):
        return (
            f"The certificate's error rates say nothing of the {count(outside, 'item')} outside "
            f"its scope. {_LABEL_SOME}"
        )
    rates = rates_of_certificate(certified, outcomes(criterion))
    return f"{rates} {_LABEL_SOME}" if isinstance(rates, str) else rates
