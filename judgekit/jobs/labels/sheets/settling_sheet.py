"""The draw of `labels sample` after a score whose gates the betting test can settle."""

from collections.abc import Sequence
from pathlib import Path

from judgekit.jobs.labelled_items import design_folders
from judgekit.jobs.labels.goals.settling import Settling, open_settling
from judgekit.jobs.labels.pool import Pool
from judgekit.options import SampleOptions
from judgekit.schema.base import digest, updated
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count, listed
from judgekit.schema.sample_design import DrawRound, SampleDesign, Stratum, TestPart
from judgekit.store.samples import designs_in


def draw_to_settle(
    pool: Pool, options: SampleOptions, folders: Sequence[Path], findings: list[Finding]
) -> tuple[Dataset, SampleDesign] | None:
    """The outputs, and the design of a sheet of them. `None` where a plain sample is due.

    The tests keep their draws in designs of their own, so that a sheet is just a list.
    """
    if options.judge or options.criterion or options.split or options.hard or options.unanswered:
        return None
    settling = open_settling(pool, folders[0], options.seed, findings) if options.n else None
    if settling is None:
        return None
    outputs, standing = settling.dataset, settling.standing(settling.dataset.labels)
    if standing.decision != "inconclusive":
        message = "The labels have settled this gate already, so this is a plain sample."
        findings.append(Finding.note("settled", message))
        return None
    if standing.obstacle:
        findings.append(Finding.warning("cannot_settle", standing.obstacle))
    waiting = _on_open_sheets(settling, folders, findings)
    if (again := len([id_ for id_ in settling.unlabelled if id_ not in waiting])) < options.n:
        settling.draw(options.n - again, outputs.labels)
    ids = tuple(id_ for id_ in settling.unlabelled if id_ not in waiting)[: options.n + 1]
    if not ids:
        raise InputError(
            f"Run {pool.run} has no output left to draw: each is labelled or on a sheet already. "
            "Score again with every sheet, or delete one that nobody will fill."
        )
    kept = dict.fromkeys(f"sample-{id_}.json" for id_ in settling.drawn.values())
    message = "The outputs are drawn by the betting test, so a look after each sheet is free."
    if any(each.pool.is_paired for each in settling.trials):
        message += " Old and new ones are mixed, and nothing tells them apart."
    findings.append(Finding.note("betting_test", f"{message} Keep {listed(kept)} too."))
    sheet = updated(
        settling.template,
        id=digest([ids, options.rater])[:8],
        strata=(Stratum(items=ids, drawn=ids),),
        test=TestPart(goal="outputs", rounds=(DrawRound(chances=(1.0,), items=ids),)),
    )
    return outputs, sheet


def _on_open_sheets(
    settling: Settling, folders: Sequence[Path], findings: list[Finding]
) -> set[str]:
    """The outputs that somebody may be labelling. The rest of a half-filled sheet was skipped."""
    folders, waiting = [*folders, *design_folders(settling.dataset)], set[str]()
    unlabelled = {*settling.unlabelled}
    for design in (each for each in designs_in(dict.fromkeys(folders)) if each.sheet):
        blank = unlabelled.intersection(design.drawn)
        is_here = any((folder / design.sheet).is_file() for folder in folders)
        if is_here and 2 * len(blank) > len(design.drawn) and not blank <= waiting:
            waiting |= blank
            left = count(len(blank), "output")
            message = f"{design.sheet} still has {left} to label. None was drawn again."
            findings.append(Finding.warning("open_sheet", message, sheet=design.sheet))
    return waiting
