"""Drawing labels that settle the gates of a score: the outputs to show, and the goal."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from judgekit.data.dataset import load_dataset
from judgekit.jobs.labels.goals.goal import Standing
from judgekit.jobs.labels.pool import Pool, open_pool
from judgekit.jobs.score.releases.old_release import old_sources
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.score.settling.pools import POOLS_FILE, OutputPools, Outputs
from judgekit.jobs.score.settling.run import has_old_texts, settling_designs
from judgekit.jobs.score.settling.trial import Trial
from judgekit.options import SampleOptions, ScoreOptions
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding, decide
from judgekit.schema.output_id import output_id
from judgekit.schema.rubric import Rubric
from judgekit.schema.sample_design import SampleDesign
from judgekit.schema.tables import NAME_COLUMNS, PART_MARK, TEXT_COLUMNS
from judgekit.schema.text_digest import other_texts
from judgekit.store.files import read_stored
from judgekit.store.runs import Run
from judgekit.store.samples import designs_in, write_design

_GIVE_OLD = (
    "A change is settled by labelling both outputs. Score with --against the file of the old "
    "outputs themselves, and draw again."
)


@dataclass
class Settling:
    """The `Goal` of a score's gates. Its ids are those of outputs, of either release."""

    dataset: Dataset
    """Every output that can be drawn, with the labels so far."""
    trials: list[Trial]
    folder: Path
    """Where the designs go."""
    template: SampleDesign

    @property
    def drawn(self) -> Mapping[str, str]:
        found: dict[str, str] = {}
        for trial in self.trials:
            for unit, design in trial.handed_out.items():
                found |= {id_: design.id for id_ in trial.to_label(unit) if id_ not in found}
        return found

    @property
    def unlabelled(self) -> list[str]:
        """Those of `drawn` that lacked a label on a gated criterion when last asked."""
        blank = {id_ for each in self.trials for id_ in each.unlabelled(each.handed_out)}
        return [id_ for id_ in self.drawn if id_ in blank]

    def draw(self, count: int, labels: pd.DataFrame) -> list[str]:
        """About `count` outputs are new to label. The open tests share them."""
        before, trials = self.drawn, self._given(labels)
        open_ = [at for at, each in enumerate(trials) if each.decision != "pass" and each.left]
        # The page asks for one at a time, and the test with the fewest so far gets it.
        open_ = sorted(open_, key=lambda at: len(trials[at].handed_out))[: max(count, 1)]
        for turn, at in enumerate(open_):
            share = (count + len(open_) - 1 - turn) // len(open_)
            self.trials[at] = trials[at].with_draws(self.template, share)
            write_design(self.trials[at].log.last, self.folder)
        return [id_ for id_ in self.drawn if id_ not in before]

    def standing(self, labels: pd.DataFrame) -> Standing:
        trials = self._given(labels)
        if (decision := decide(trials)) != "inconclusive":
            return Standing(decision, 0)
        open_ = [each for each in trials if each.decision == "inconclusive"]
        if obstacle := next(filter(None, (each.obstacle for each in open_)), None):
            return Standing(obstacle=f"More labels would not decide it: {obstacle}.")
        left = [each.labels_left for each in open_]
        return Standing(left=None if None in left else sum(filter(None, left)))

    def _given(self, labels: pd.DataFrame) -> list[Trial]:
        self.trials = [each.with_labels(labels) for each in self.trials]
        return list(self.trials)


def open_settling(
    pool: Pool, folder: Path, seed: int, findings: list[Finding], on_page: bool = False
) -> Settling | None:
    """`None` where the run has no gate that the test could settle, and a plain sample is due."""
    if pool.run is None or not isinstance(pool.repeat, ScoreOptions):
        return None
    run, new = Run.find(pool.run), pool.dataset
    result, path = run.read_result(ScoreResult), run.folder / POOLS_FILE
    findings += _of_old_release(result, pool.repeat)
    if not path.exists():
        return None
    stored, pools, old = read_stored(path, OutputPools, "list of outputs"), [], None
    if on_page:
        new = load_dataset(replace(pool.sources, mark_parts=True))
    if any(each.is_paired for each in stored.pools):
        old = _old_dataset(result, pool.repeat, new.rubric, on_page, findings)
    tables = []
    for each in stored.pools:
        if (after := _texts(new, each.releases[-1])) is None:
            raise InputError(
                f"{new.name} has changed since run {run.id}. Score it again, and name that run."
            )
        before = _texts(old, each.releases[0]) if old and each.is_paired else None
        if each.is_paired and before is None:
            message = f"The old release's outputs are no longer as they were scored. {_GIVE_OLD}"
            findings += [Finding.warning("old_outputs_unknown", message)] if old else []
            continue
        pools.append(each)
        tables += [after] if before is None else [after, before]

    labels = new.labels[:0] if new.output_labels is None else new.output_labels
    designs = [*designs_in([folder]), *settling_designs(new)]
    designs.sort(key=lambda each: len(each.on_sheet))
    trials = [Trial.of(each, new.rubric, designs, labels) for each in pools]
    trials = [e for e in trials if on_page or e.has_begun or not e.pool.prefers_top_up]
    if not trials:
        return None
    outputs = replace(
        new,
        items=pd.concat(tables).drop_duplicates("id", ignore_index=True),
        labels=labels,
        verdicts=new.verdicts[:0],
        media={**(old.media if old else {}), **new.media},
    )
    return Settling(outputs, trials, folder, SampleDesign.unbegun(new.name, seed))


def _of_old_release(result: ScoreResult, options: ScoreOptions) -> list[Finding]:
    """Why a run against an old release draws nothing of it."""
    old = result.old_release
    if old is None or all(each.basis == "corrected" for each in result.against if each.decides):
        return []
    if not options.drops:
        message = "These labels are of the new outputs only. To settle the change, add --max-drop."
        return [Finding.note("no_drop_to_settle", message)]
    if has_old_texts(result, options):
        return []
    message = f"There are no texts of {old.name} to label, so only new outputs are. {_GIVE_OLD}"
    return [Finding.warning("old_outputs_unknown", message)]


def _old_dataset(
    result: ScoreResult,
    options: ScoreOptions,
    rubric: Rubric,
    on_page: bool,
    findings: list[Finding],
) -> Dataset | None:
    try:
        if run := result.old_release and result.old_release.run:
            sources = replace(open_pool(SampleOptions(run), findings).sources, human=())
        else:
            sources = old_sources(options, rubric)
        return load_dataset(replace(sources, rubric=rubric, mark_parts=on_page))
    except InputError as error:
        message = f"The old release's outputs cannot be read. {error} {_GIVE_OLD}"
        findings.append(Finding.warning("old_outputs_unknown", message))
        return None


def _texts(dataset: Dataset, outputs: Outputs) -> pd.DataFrame | None:
    """Those items under their outputs' ids. `None` if one is gone, or has another text now."""
    names = [*dict.fromkeys([*TEXT_COLUMNS, *dataset.rubric.show, *NAME_COLUMNS])]
    table = dataset.items.set_index("id").filter(names)
    if not set(outputs.ids) <= set(table.index):
        return None
    table = table.loc[list(outputs.ids)].reset_index(drop=True)
    for scored, row in zip(outputs.digests, table.to_dict("records"), strict=True):
        fields = {str(n): t.replace(PART_MARK, "") for n, t in row.items() if isinstance(t, str)}
        if other_texts(scored, fields):
            return None
    return table.assign(id=pd.Series([*map(output_id, outputs.digests)], dtype="str"))
