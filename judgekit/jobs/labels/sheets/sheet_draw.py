"""The draw of `labels sample`, where the betting test makes it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.calibration.gate.sequential import CERTIFY
from judgekit.calibration.gate.thresholds import resolve_gate
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.draws import DrawLog, pool_digest
from judgekit.calibration.labels.sampling import among, top_up
from judgekit.calibration.outcome_codes import outcomes, places
from judgekit.calibration.verdicts import Verdicts, combine_calls
from judgekit.jobs.labels.goals.progress import Progress, strata_of
from judgekit.jobs.labels.pool import Pool, calls_of
from judgekit.jobs.validate.attempts import attempts_on
from judgekit.jobs.validate.candidates import gate_overrides
from judgekit.options import SampleOptions, ValidateOptions, several
from judgekit.schema.base import updated
from judgekit.schema.sample_design import SampleDesign


def progress_of(
    pool: Pool,
    labelled: LabelledItems,
    options: SampleOptions,
    validation: ValidateOptions,
    designs: Sequence[SampleDesign],
) -> Progress | None:
    """`None` unless one judge is meant, and its verdicts on a pool are known without a call."""
    rubric, asked = pool.dataset.rubric, options.judge and options.judge.removeprefix("recorded/")
    known = [] if pool.calls.empty else list(pool.calls["judge"].unique())
    meant = asked or (known[0] if len(known) == 1 else None)
    log = next(reversed(DrawLog.all_in(designs, CERTIFY, meant)), None)
    if not (judge := meant or (log and log.last.judge)) or not labelled.allows_test:
        return None
    names = several(options.criterion or validation.criterion or (log and log.part.criteria))
    criteria = [each for each in labelled.criteria if not names or each.name in names]
    if not criteria or not (judge in known or log):
        return None
    calls = calls_of(pool, judge) if judge in known else pool.dataset.verdicts[:0]
    verdicts = {each.name: combine_calls(labelled.items, calls, each) for each in criteria}
    is_judged = ~np.all([each.missing for each in verdicts.values()], axis=0)
    unlabelled = ~among(labelled.items, pool.dataset.labels["id"])
    is_recorded = (pool.dataset.verdicts["judge"] == judge).any()
    if is_recorded and 2 * (is_judged & unlabelled).sum() >= unlabelled.sum():
        in_pool = np.ones(len(is_judged), dtype=np.bool_)
    elif log and log.part.criteria == tuple(verdicts):
        verdicts = _with_stored(verdicts, log, labelled)
        in_pool = among(labelled.items, [id_ for ids in log.strata.values() for id_ in ids])
    else:
        return None
    strata, overrides = strata_of(labelled, verdicts, in_pool), gate_overrides(validation)
    gates = {c.name: resolve_gate(rubric.gate, c, "random", overrides) for c in labelled.criteria}
    own = [each for each in attempts_on(labelled, pool_digest(strata)) if each.judge == judge]
    return Progress(labelled, judge, gates, verdicts, strata, designs, own) if strata else None


def draw_from_test(
    progress: Progress, template: SampleDesign, taken: Collection[str], count: int
) -> SampleDesign | None:
    """`None` where a round for the usual intervals is the better way on."""
    if not (count or progress.running):
        return None
    if log := progress.running:
        part = updated(log.part, rounds=(), ran_out=False)
        template = updated(template, test=part)
    log = progress.test_on(template, taken)
    if not progress.prefers_test(log, count, is_looking=False):
        return None
    design = progress.draw(log, count).last
    rest = top_up(design.strata, {*taken, *log.drawn}, count - len(design.drawn), design.seed)
    return updated(design, strata=rest)


def _with_stored(
    verdicts: Mapping[str, Verdicts], log: DrawLog, labelled: LabelledItems
) -> dict[str, Verdicts]:
    """A live judge's verdicts on the pool are those that the draws were stored with."""
    filled = {}
    for place, criterion in enumerate(c for c in labelled.criteria if c.name in verdicts):
        stored = pd.Series({i: key[place] for key, ids in log.strata.items() for i in ids})
        codes = places(stored.reindex(labelled.items["id"]), outcomes(criterion))
        own = verdicts[criterion.name]
        is_filled = own.missing & (codes >= 0)
        filled[criterion.name] = replace(
            own, code=np.where(is_filled, codes, own.code), missing=own.missing & ~is_filled
        )
    return filled
