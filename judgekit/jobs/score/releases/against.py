"""The part of a score that holds the new outputs against the old release."""

from collections.abc import Sequence

import pandas as pd

from judgekit.jobs.score.expenses import expenses_by_system
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.releases.comparison import (
    Compared,
    Terms,
    compare_releases,
    count_checks,
    pair_releases,
)
from judgekit.jobs.score.releases.doubts import doubt_comparison
from judgekit.jobs.score.releases.missing import judge_missing, retire
from judgekit.jobs.score.releases.old_release import OldRows
from judgekit.jobs.score.releases.result import OldRelease, WorseItem
from judgekit.jobs.score.releases.sides import Release
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.score.setup import ScoreSetup
from judgekit.options import ScoreOptions
from judgekit.schema.base import updated
from judgekit.schema.findings import Finding
from judgekit.schema.rubric import Rubric
from judgekit.store.runs import Run


def hold_against(
    result: ScoreResult,
    old: OldRows,
    rows: pd.DataFrame,
    setup: ScoreSetup,
    inputs: ScoreInputs,
    options: ScoreOptions,
    run: Run,
) -> tuple[ScoreResult, pd.DataFrame, list[Compared]]:
    """The result with its changes, the new rows with each one's `label_before`, and the pairs.

    The run keeps the texts of the items that got worse, for its page.
    """
    rubric, new = inputs.dataset.rubric, Release(rows, setup.unjudged)
    compared = pair_releases(Release(old.rows), new, rubric, options.unpaired)
    compared, retired = retire(compared, options.retire)
    terms = Terms(setup.drops, setup.label_alpha, options.fixed_suite, count_checks(compared))
    found = compare_releases(compared, terms, rows.index)
    if found.items:
        partners = rows[["id", "criterion"]].assign(id_before=found.id_before)
        run.write_rows("changed", [_with_texts(found.items, partners, setup, old, rubric)])
    systems = expenses_by_system(old.rows, rubric)
    release = OldRelease(
        name=old.name,
        run=old.run,
        has_outputs=old.items is not None,
        retired=len(retired.ids),
        systems=tuple(each for each in systems if each.cost or each.latency),
        slices=tuple(found.slices),
        worse_items=tuple(found.items),
    )
    findings, command = judge_missing(compared, found.changes, terms, options)
    if retired:
        message = (
            f"Retired, and not compared: {retired}. A baseline that is saved from this release "
            "needs no --retire."
        )
        findings.append(Finding.note("retired_items", message, items=release.retired))
    result = updated(result, against=tuple(found.changes), old_release=release)
    if any("retire" in each.facts for each in findings):
        result = updated(result, next_action="generate", next_command=command)
    doubts = doubt_comparison(result, compared, terms, inputs, options.unpaired)
    result = result.with_findings(*old.findings, *findings, *doubts)
    return result, rows.assign(label_before=found.label_before), compared


def _with_texts(
    worse: Sequence[WorseItem],
    partners: pd.DataFrame,
    setup: ScoreSetup,
    old: OldRows,
    rubric: Rubric,
) -> pd.DataFrame:
    """The worse items as rows of `changed.jsonl`, with the old texts as `text_before:NAME`."""

    def texts(items: pd.DataFrame, ids: pd.Series, prefix: str) -> pd.DataFrame:
        own = items[items["id"].isin(ids)]
        return own.set_index("id").filter(rubric.show).add_prefix(prefix)

    table = pd.DataFrame(item.model_dump() for item in worse).rename(columns={"after": "now"})
    table = table.join(texts(setup.labelled.items, table["id"], "text:"), on="id")
    if old.items is None:
        return table
    table = table.merge(partners, on=["id", "criterion"], how="left")
    return table.join(texts(old.items, table["id_before"], "text_before:"), on="id_before")
