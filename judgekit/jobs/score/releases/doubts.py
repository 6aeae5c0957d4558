"""What casts doubt on a comparison of two releases, and whether it keeps the gate from passing."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import pandas as pd

from judgekit.calibration.questions import has_outputs, pairs_by_id
from judgekit.jobs.score.correction.corrected_score import plain_mean
from judgekit.jobs.score.correction.label_doubts import unchecked_labels
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.releases.comparison import Compared, Terms
from judgekit.jobs.score.releases.missing import hides_shown_drop, new_systems
from judgekit.jobs.score.releases.result import Change
from judgekit.jobs.score.releases.sides import Sides, scored_rows
from judgekit.jobs.score.result import ScoreResult
from judgekit.report.text import threshold
from judgekit.schema.base import updated
from judgekit.schema.errors import name_some
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.schema.tables import OUTPUTS
from judgekit.schema.text_digest import TEXT_DIGEST

_BY_CHANCE = 0.001
# So many of the rarer verdicts do not all recur on new outputs by themselves.
_TELLING_VERDICTS = 10
_LABEL_THEM = "Have people label them, and give the labels with --human."
_REWRITE = "Write the new outputs to an empty file."


def doubt_comparison(
    result: ScoreResult,
    compared: Sequence[Compared],
    terms: Terms,
    inputs: ScoreInputs,
    may_be_unpaired: bool,
) -> Iterator[Finding]:
    """Only a gated criterion blocks. Without a gate the same findings are warnings."""
    if terms.drops:
        yield from _of_new_systems(compared)
    for each in compared:
        if each.sides is None:
            continue
        name, sides = each.criterion.name, each.sides
        own = [
            one
            for one in result.against
            if (one.criterion, one.system) == (name, each.system) and not one.hard_cases
        ]
        gated = terms.categories(each.criterion)
        for finding in (
            *_of_pairing(sides, may_be_unpaired),
            *_of_stale_rows(sides, each.added, gated),
            *_of_stale_verdicts(sides, inputs),
            *_of_lost_outputs(sides, inputs),
            *_of_hard_cases(each, terms),
            *_of_gaps(sides, own, inputs),
            *_of_labels(sides, own, result, inputs),
            *_of_served_models(sides, inputs),
        ):
            level = "warning" if finding.level == "blocks" and not gated else finding.level
            yield updated(finding, level=level)


def _of_pairing(sides: Sides, may_be_unpaired: bool) -> Iterator[Finding]:
    if not sides.paired:
        message = "The releases answered different inputs, so a change may be that of the inputs."
        if may_be_unpaired:
            yield Finding.warning("unpaired", message)
        else:
            yield Finding.blocker("unpaired", f"{message} Give the same inputs, or add --unpaired.")
        return
    there = sides.present
    old, new = there.old_rows, there.new_rows
    if _has_texts(old) != _has_texts(new) and pairs_by_id(old, new):
        message = "One release does not say what its inputs were, so items are paired by id."
        yield Finding.warning("paired_by_id", message)
    # No evidence against a pass: most changes to a project leave its outputs as they were.
    if len(new) and there.identical.all() and not sides.added:
        message = "The old and the new outputs are the same texts. Check what --against names."
        yield Finding.warning("same_outputs", message)
    runs = [int((~reused).sum()) for reused in there.reused]
    if runs[0] != runs[1]:
        message = (
            f"The same prompts have {count(runs[0], 'old run')} and {runs[1]:,} new. All count."
        )
        yield Finding.note("unequal_runs", message, old=runs[0], new=runs[1])


def _has_texts(rows: pd.DataFrame) -> bool:
    return TEXT_DIGEST in rows and bool(rows[TEXT_DIGEST].notna().any())


def _of_stale_rows(
    sides: Sides, added: pd.DataFrame, gated: Sequence[str | None]
) -> Iterator[Finding]:
    """A file that was appended to has the old release's rows in it, which water a drop down."""
    there = sides.present
    if not (sides.paired and len(there.new)):
        return
    first, further = ~there.reused[0], there.reused[0] & ~there.reused[1]
    is_known = has_outputs(there.old_rows) and has_outputs(there.new_rows)
    same = there.identical if is_known else there.old.verdict == there.new.verdict
    if not same[first].all():
        return
    # Were they all runs of one release, the changed ones would not all be among the further.
    changed = int((further & ~same).sum())
    if (further.sum() / (first.sum() + further.sum())) ** changed < _BY_CHANCE:
        yield Finding.blocker(
            "stale_outputs",
            f"The file has the old release's outputs unchanged, and {count(changed, 'other')} for "
            f"the same prompts, as if it had been appended to. {_REWRITE}",
        )
    elif 2 * len(added) >= first.sum() and any(_is_worse(added, there.new, c) for c in gated):
        yield Finding.blocker(
            "stale_outputs",
            f"Nothing that was compared has changed, while {count(len(added), 'item')} without a "
            f"partner score far worse, as if the file had been appended to. {_REWRITE} If they "
            "are new prompts, save a baseline that has them.",
        )


def _is_worse(added: pd.DataFrame, paired: ScoredItems, category: str | None) -> bool:
    new, old = (
        plain_mean(each.upright(each.by_judge(category)))
        for each in (scored_rows(added, paired.criterion), paired)
    )
    return bool(old and (new is None or new.high < old.low))


def _of_stale_verdicts(sides: Sides, inputs: ScoreInputs) -> Iterator[Finding]:
    """A file of ids and verdicts fits any release, also the one before."""
    there, runner = sides.present, inputs.of(sides.new.criterion.name).runner
    if not (sides.paired and runner.traits.reads_files and inputs.dataset.verdicts_by_id):
        return
    if not (has_outputs(there.old_rows) and has_outputs(there.new_rows)):
        return
    before, after = (side.verdict[~there.identical] for side in (there.old, there.new))
    if len(after) < _TELLING_VERDICTS or (before != after).any():
        return
    is_telling = len(after) - pd.Series(after).value_counts().max() >= _TELLING_VERDICTS
    yield (Finding.blocker if is_telling else Finding.warning)(
        "stale_verdicts",
        f"{count(len(after), 'output')} changed and no verdict did. Only an id ties the verdicts "
        "to them, so they may be the old release's. Judge these outputs, and put the one that "
        "each verdict is about in a column output.",
    )


def _of_lost_outputs(sides: Sides, inputs: ScoreInputs) -> Iterator[Finding]:
    """Recorded verdicts may come without their texts, but then they did so last time too."""
    is_recorded = inputs.of(sides.new.criterion.name).runner.traits.reads_files
    has_column = any(name in inputs.dataset.items for name in OUTPUTS)
    if is_recorded and not has_column and has_outputs(sides.old_rows):
        yield Finding.blocker(
            "outputs_lost",
            'The old release has outputs and this one has no column "output", so its verdicts may '
            "be about blanks. Give the column. To withhold the texts from now on, leave it out of "
            "the old release too.",
        )


def _of_new_systems(compared: Sequence[Compared]) -> Iterator[Finding]:
    if names := new_systems(compared):
        yield Finding.warning(
            "system_not_gated",
            f"Not gated, since the old release has no system of that name: {name_some(names)}. If "
            "one was renamed, give it the same name in both files.",
            systems=names,
        )


def _of_hard_cases(compared: Compared, terms: Terms) -> Iterator[Finding]:
    name, hard = compared.criterion.name, compared.hard and compared.hard.present
    gated = terms.categories(compared.criterion)
    if hard and len(hard.old) and any(hides_shown_drop(hard, each, terms) for each in gated):
        message = f'Hard cases without a verdict on "{name}" could hide a drop. {_LABEL_THEM}'
        yield Finding.blocker("hard_cases_unanswered", message)


def _of_gaps(sides: Sides, changes: Sequence[Change], inputs: ScoreInputs) -> Iterator[Finding]:
    """Nothing vouches for a judge that leaves more unanswered than its certificate allows."""
    name, there = sides.new.criterion.name, sides.present
    deciding = [one for one in changes if one.decides and one.decision]
    if not deciding or all(one.basis == "corrected" and one.decision == "pass" for one in deciding):
        return
    cap = inputs.of(name).unanswered_cap(name)
    whose = f" of {deciding[0].system}" if deciding[0].system else ""
    each_side = zip(("old", "new"), (there.old, there.new), there.reused, strict=True)
    for side, scored, reused in each_side:
        counted = scored[scored.sampled & ~reused]
        gaps = ~counted.answered & ~counted.rated
        if gaps.sum() <= cap * len(counted):
            continue
        outside = int((gaps & counted.unmeasured).sum())
        which = f", {outside:,} of them far outside the certificate's scope" if outside else ""
        remedy = _LABEL_THEM if side == "new" else "Label them, and save the baseline again."
        remedy += " Or validate the judge on items like these." if outside else ""
        yield Finding.blocker(
            "too_many_unanswered",
            f"{gaps.sum():,} of {len(counted):,} {side} outputs{whose} have no verdict that counts "
            f'on "{name}"{which}. That is above the cap of {threshold(cap, True)}. {remedy}',
            side=side,
            items=int(gaps.sum()),
            out_of_scope=outside,
            cap=cap,
        )


def _of_labels(
    sides: Sides, changes: Sequence[Change], result: ScoreResult, inputs: ScoreInputs
) -> Iterator[Finding]:
    name, there = sides.new.criterion.name, sides.present
    old, new = there.has_samples
    if old != new:
        side = "old" if old else "new"
        message = f"Only the {side} release has labels, so nothing is corrected."
        if new and any(one.criterion == name and one.change == "lower" for one in result.agreement):
            message += (
                " They show that the judge errs more than when it was certified, so its raw change "
                "carries no pass. Label a sample of the old outputs too."
            )
            yield Finding.blocker("labels_on_one_side", message, side=side)
        else:
            yield Finding.warning("labels_on_one_side", message, side=side)
    for corrected, raw in pairwise(changes):
        if raw.decides or not raw.is_shown_worse or corrected.decision == "fail":
            continue
        message = f"The raw score {raw.worsened} significantly ({raw.system or raw.name})."
        if len(inputs.dataset.joined_by_id) or _labels_stood_still(there, inputs):
            message += (
                " The labels that say otherwise may be the old release's. Label these outputs, in "
                "a --human file that has each one's output."
            )
            yield Finding.blocker("raw_score_fell", message)
        elif corrected.decision == "inconclusive" and raw.decision == "fail":
            is_whole = there.old.labelled.all() and there.new.labelled.all()
            fix = "Every output has one, so add items" if is_whole else "Label more"
            message += f" The labels are too few to say that the judge is wrong. {fix}."
            yield Finding.blocker("raw_score_fell", message)
        else:
            yield Finding.warning("raw_score_fell", f"{message} The corrected change decides.")


def _labels_stood_still(there: Sides, inputs: ScoreInputs) -> bool:
    """Whether outputs changed and none of their labels did, as in a column carried over."""
    if not (there.paired and unchecked_labels(inputs.dataset)):
        return False
    both = there.old.rated & there.new.rated & ~there.identical
    return bool(both.any() and (there.old.reference == there.new.reference)[both].all())


def _of_served_models(sides: Sides, inputs: ScoreInputs) -> Iterator[Finding]:
    before, after = (
        sorted(rows["served_model"].dropna().unique()) if "served_model" in rows else []
        for rows in (sides.old_rows, sides.new_rows)
    )
    if not (before and after) or before == after:
        return
    message = f"The judge answered as {name_some(before)} then, and as {name_some(after)} now."
    # A certificate covers only the models that an audit has found to judge alike.
    if inputs.of(sides.new.criterion.name).calibrated:
        yield Finding.warning("served_model_changed", message)
    else:
        message += " A change could be the judge's. Score both with one model, or certify it."
        yield Finding.blocker("served_model_changed", message)
