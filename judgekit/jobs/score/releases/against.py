"""The part of a score that holds the new outputs against the old release."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import pandas as pd

from judgekit.jobs.score.expenses import expenses_by_system
from judgekit.jobs.score.releases.comparison import compare_releases
from judgekit.jobs.score.releases.old_release import OldRows
from judgekit.jobs.score.releases.result import Change, OldRelease, WorseItem
from judgekit.jobs.score.releases.sides import Release
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.score.setup import ScoreSetup
from judgekit.schema.base import updated
from judgekit.schema.errors import name_some
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Rubric
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.store.runs import Run


def hold_against(
    result: ScoreResult,
    old: OldRows,
    rows: pd.DataFrame,
    setup: ScoreSetup,
    rubric: Rubric,
    run: Run,
) -> tuple[ScoreResult, pd.DataFrame]:
    """The result with its changes, and the new rows with each one's `label_before`.

    The run keeps the texts of the items that got worse, for its page.
    """
    new = Release(rows, setup.unjudged)
    found = compare_releases(Release(old.rows), new, rubric, setup.drops, setup.label_alpha)
    if found.items:
        partners = rows[["id", "criterion"]].assign(id_before=found.id_before)
        run.write_rows("changed", [_with_texts(found.items, partners, setup, old, rubric)])
    systems = expenses_by_system(old.rows, rubric)
    release = OldRelease(
        name=old.name,
        systems=tuple(each for each in systems if each.cost or each.latency),
        slices=tuple(found.slices),
        worse_items=tuple(found.items),
    )
    result = updated(result, against=tuple(found.changes), old_release=release).with_findings(
        *old.findings, *_of_rows(old.rows, rows), *_of_changes(found.changes, setup.may_be_unpaired)
    )
    return result, rows.assign(label_before=found.label_before)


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


def _of_rows(old: pd.DataFrame, new: pd.DataFrame) -> Iterator[Finding]:
    def values(column: str) -> list[set[str]]:
        return [set(rows[column].dropna()) if column in rows else set() for rows in (old, new)]

    before, after = values(TEXT_DIGEST)
    if bool(before) != bool(after):
        message = "One release does not say what its inputs were, so items are paired by id."
        yield Finding.warning("paired_by_id", message)
    if before == after and any("output" in digest for digest in after):
        message = "The old and the new outputs are the same texts. Check what --against names."
        yield Finding.warning("same_outputs", message)
    before, after = values("raters_label")
    if bool(before) != bool(after):
        side = "old" if before else "new"
        message = f"Only the {side} release has labels, so nothing is corrected."
        yield Finding.warning("labels_on_one_side", message, side=side)
    before, after = values("served_model")
    if before and after and before != after:
        then, now = name_some(sorted(before)), name_some(sorted(after))
        message = f"The judge answered as {then} then, and as {now} now."
        yield Finding.warning("served_model_changed", message)


def _of_changes(changes: Sequence[Change], may_be_unpaired: bool) -> Iterator[Finding]:
    compared = [one for one in changes if one.difference and one.decides]
    if not all(one.paired for one in compared):
        message = "The releases answered different inputs, so a change may be that of the inputs."
        if may_be_unpaired:
            yield Finding.warning("unpaired", message)
        else:
            yield Finding.blocker("unpaired", f"{message} Give the same inputs, or add --unpaired.")
    if (most := max(compared, key=lambda one: one.missing, default=None)) and most.missing:
        whose = f"outputs of {most.system}" if most.system else "outputs"
        yield Finding.warning(
            "missing_items",
            f"The new {whose} lack {count(most.missing, 'item')} that the old release had. The "
            "lower bound takes each for the worst; remove retired ones from the old file.",
            items=most.missing,
        )
    fallen = [
        corrected.system or corrected.name
        for corrected, raw in pairwise(changes)
        if not raw.decides and raw.established and raw.difference and raw.difference.value < 0
        if corrected.decision != "fail"
    ]
    if fallen:
        where = name_some(dict.fromkeys(fallen))
        message = f"The raw score fell significantly ({where}). The corrected change decides."
        yield Finding.warning("raw_score_fell", message)
