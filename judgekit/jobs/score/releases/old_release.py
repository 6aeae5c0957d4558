"""What `--against` names: outputs to judge, a stored run, a baseline, or rows of `--out`."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import cast

import pandas as pd

from judgekit.calibration.outcome_codes import hard_cases
from judgekit.calibration.questions import has_chats, share_questions
from judgekit.data.columns import choices_among
from judgekit.data.dataset import load_dataset
from judgekit.data.tables import Reading, read_source
from judgekit.data.tidy.direction import in_any_spelling
from judgekit.jobs.score.inputs import ScoreInputs, Scorer
from judgekit.jobs.score.releases.comparison import find_counterparts
from judgekit.jobs.score.releases.pass_words import read_alike
from judgekit.jobs.score.releases.same_suite import check_opponent, why_not_last
from judgekit.jobs.score.releases.written_rows import AGAIN, check_cells, typed_rows
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.score.rows import judge_since, score_rows
from judgekit.jobs.score.setup import ScoreSetup, prepare_scoring
from judgekit.judging.judges.recorded import recorded_judges, recorded_members
from judgekit.options import ScoreOptions
from judgekit.schema.choices import STANDARD_INPUT
from judgekit.schema.dataset import Sources, Table
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Rubric
from judgekit.store.migrations import upgrade_digests
from judgekit.store.runs import FinishedRun, names_run, pick_run

_ROW_COLUMNS = {"id", "criterion", "status", "label", "fingerprint"}


@dataclass(frozen=True)
class OldOutputs:
    """The old release's outputs. They are judged in this run, by the judge of the new ones."""

    name: str
    inputs: ScoreInputs
    setup: ScoreSetup
    findings: tuple[Finding, ...] = ()

    def judged(self, calls: pd.DataFrame) -> "OldRows":
        comparisons = self.inputs.compare(self.setup.labelled, calls)
        rows = score_rows(comparisons, self.setup, self.inputs)
        findings = (*self.inputs.dataset.warnings, *self.findings)
        return OldRows(self.name, rows, None, findings, self.setup.labelled.items)


@dataclass(frozen=True)
class OldRows:
    name: str
    rows: pd.DataFrame
    refusal: str | None = None
    """Why they cannot stand for the old release."""
    findings: tuple[Finding, ...] = ()
    items: pd.DataFrame | None = None
    """Where the outputs themselves were given. Rows hold no text."""
    run: str | None = None


def read_old(options: ScoreOptions, inputs: ScoreInputs, setup: ScoreSetup) -> OldOutputs | OldRows:
    """Whatever would keep the two from being compared is raised here, before any call."""
    old = _read(options, inputs, setup)
    if isinstance(old, OldOutputs):
        facts, questions = old.setup.facts, old.setup.questions
    elif old.refusal:
        return old
    else:
        old = _as_read_now(old, setup)
        facts = questions = old.rows[~hard_cases(old.rows)].drop_duplicates("id")
    find_counterparts(facts, setup.facts, inputs.dataset.rubric)
    if inputs.dataset.rubric.mode == "pairwise":
        is_named = all("model_b" in each for each in (facts, setup.facts))
        found = check_opponent(questions, setup.questions, is_named)
        old = replace(old, findings=(*old.findings, *found))
    if not (options.unpaired or share_questions(questions, setup.questions)):
        if isinstance(old, OldRows) and has_chats(setup.questions) and not has_chats(questions):
            raise InputError(
                f"--against: {old.name} has other inputs, or knows each chat only as a whole, "
                f"which a new system prompt changes. {AGAIN}"
            )
        raise InputError(
            f"--against: {old.name} is of other texts: most inputs differ, so a change "
            "could be that of the inputs. Name the old release's outputs for these inputs, or "
            "compare the files as wholes with --unpaired."
        )
    is_last = isinstance(options.against, str | Path) and str(options.against) == "last"
    why = why_not_last(questions, setup.questions, options.unpaired) if is_last else None
    if why and isinstance(old, OldRows):
        return replace(old, refusal=_not_last(old.run, why))
    return old


def _as_read_now(old: OldRows, setup: ScoreSetup) -> OldRows:
    rows, by_id = upgrade_digests(old.rows, setup.questions)
    if not by_id:
        return old
    message = (
        f"judgekit now reads the chats of {count(by_id, 'item')} differently than for {old.name}, "
        "so they are paired by id alone. To compare them as read today, score that release again."
    )
    warning = Finding.warning("chats_read_anew", message, items=by_id)
    return replace(old, rows=rows, findings=(*old.findings, warning))


def _read(options: ScoreOptions, inputs: ScoreInputs, setup: ScoreSetup) -> OldOutputs | OldRows:
    old = cast("Table", options.against)
    if isinstance(old, str | Path):
        if str(old) == STANDARD_INPUT:
            raise InputError("--against cannot read standard input. Name a file, or a run.")
        if names_run(old):
            return _stored_rows(str(old), inputs)
        if not Path(old).is_file():
            return _outputs(options, inputs, setup)
    reading = Reading(encoding=options.sources.encoding)
    source = read_source(old, reading)
    headers = set(source.content) if isinstance(source.content, pd.DataFrame) else set()
    if isinstance(source.content, pd.DataFrame) and headers & {"fingerprint", "needs_review"}:
        if headers >= _ROW_COLUMNS:
            return _written_rows(source.content, source.name, inputs, reading.warnings)
        if "criterion" in headers:
            lacking = name_some(sorted(_ROW_COLUMNS - headers))
            raise InputError(f"{source.name}: these rows have lost the column {lacking}. {AGAIN}")
    del source
    return _outputs(options, inputs, setup)


def old_sources(options: ScoreOptions, rubric: Rubric) -> Sources:
    """How `--against` is read where it names the old outputs themselves."""
    old, own, headers = cast("Table", options.against), options.sources, set[object]()
    if own.columns and not (isinstance(old, str | Path) and not Path(old).is_file()):
        content = read_source(old, Reading(encoding=own.encoding)).content
        headers = set(content) if isinstance(content, pd.DataFrame) else headers
    # A renaming may be about the new file or its labels alone.
    columns = choices_among(own.columns, headers)
    return Sources(
        old,
        rubric=in_any_spelling(rubric),
        columns=columns,
        is_outputs=True,
        encoding=own.encoding,
        threshold=own.threshold,
    )


def _outputs(options: ScoreOptions, inputs: ScoreInputs, setup: ScoreSetup) -> OldOutputs:
    sources = old_sources(options, inputs.dataset.rubric)
    name = "the old table" if isinstance(options.against, pd.DataFrame) else str(options.against)
    own = inputs.on(dataset := load_dataset(sources))
    for scorer in own.scorers:
        members = recorded_members(scorer.runner.instrument.judge)
        if not set(members) <= set(recorded_judges(scorer.dataset.verdicts)):
            raise InputError(
                f"--against: {name} has no verdicts of {scorer.runner.title}, which cannot be "
                "called. Score the old outputs with their --verdicts and --save-baseline FILE, "
                "then give --against FILE."
            )
    by = [column for column in options.slices if column in dataset.items]
    plain = replace(options, by=by, min=None, max_drop=None)
    return OldOutputs(name, own, prepare_scoring(plain, own, setup.reach))


def _stored_rows(named: str, inputs: ScoreInputs) -> OldRows:
    def why_unfit(score: FinishedRun[ScoreResult]) -> str | None:
        if score.result.rows is None:
            return "scored nothing"
        # Else a release that a gate stopped would pass the second time, against itself.
        if named == "last" and score.result.decision not in ("scored", "pass"):
            return "was stopped by a gate"
        return None

    warnings: list[Finding] = []
    score = pick_run(named, ScoreResult, why_unfit=why_unfit, damaged=warnings)
    name, manifest, result = f"run {score.run.id}", score.manifest, score.result
    if (rows := score.run.read_rows("scores")).empty:
        raise InputError(f"--against: {name} no longer has its rows. {AGAIN}")
    refusals = []
    for scorer in inputs.scorers:
        fingerprint = scorer.runner.instrument.fingerprint
        own = (judge for judge in manifest.judges if judge.fingerprint == fingerprint)
        served = {model for judge in own for model in judge.delivery.served_models}
        theirs = {each.fingerprint for each in result.each_judge}
        is_stale = _is_before(judge_since(manifest.started), scorer.runner.replies_since)
        refusals.append(_refusal(name, theirs & {fingerprint}, is_stale, served, scorer))
        warnings += _uncalibrated(name, result.calibrated, scorer)
    if named == "last" and result.against and result.decision == "scored":
        refusals.append(_not_last(score.run.id, "only looked at a change, which no gate passed"))
    rows = _of_these_criteria(rows, name, inputs, warnings)
    refusal = next(filter(None, refusals), None)
    return OldRows(name, rows, refusal, tuple(warnings), run=score.run.id)


def _not_last(run: str | None, why: str) -> str:
    return (
        f"The last score, run {run}, {why}. Give --against the old release's baseline or its run's "
        "id, which `judgekit runs list` shows."
    )


def _of_these_criteria(
    rows: pd.DataFrame, name: str, inputs: ScoreInputs, warnings: list[Finding]
) -> pd.DataFrame:
    is_scored = rows["criterion"].isin(inputs.dataset.rubric.names)
    if others := list(rows["criterion"][~is_scored].unique()):
        message = (
            f"{name} also has verdicts on {name_some(others)}, which this run does not score or "
            "gate. To include them, add their --certificate."
        )
        warnings.append(Finding.warning("criteria_not_compared", message, criteria=others))
    return read_alike(rows[is_scored].reset_index(drop=True), inputs.dataset.rubric, name)


def _written_rows(
    table: pd.DataFrame, name: str, inputs: ScoreInputs, warnings: list[Finding]
) -> OldRows:
    if table.empty:
        raise InputError(f"{name}: there are no rows. {AGAIN}")
    check_cells(table, "fingerprint", table["fingerprint"].str.fullmatch("[0-9a-f]{64}"), name)
    rubric = inputs.dataset.rubric
    is_scored = table["criterion"].isin(rubric.names)
    for scorer in inputs.scorers:
        own = table[table["criterion"].isin(scorer.criteria)] if is_scored.any() else table
        if own.empty:
            continue
        known = own.reindex(columns=["judge_since", "served_model", "calibrated"])
        known = known.astype("str").fillna("")
        is_stale = _is_before(known["judge_since"].min(), scorer.runner.replies_since)
        served = set(known["served_model"])
        if refusal := _refusal(name, set(own["fingerprint"]), is_stale, served, scorer):
            return OldRows(name, table, refusal)
        is_its = table["fingerprint"] == scorer.runner.instrument.fingerprint
        check_cells(table, "criterion", is_scored | ~is_its, name)
        calibrated = not known["calibrated"].str.casefold().eq("false").any()
        warnings += _uncalibrated(name, calibrated, scorer)

    rows = typed_rows(table, rubric, name)
    return OldRows(name, _of_these_criteria(rows, name, inputs, warnings), None, tuple(warnings))


def _is_before(made: str, drift: datetime | None) -> bool:
    return drift is not None and made < judge_since(drift)


def _refusal(
    name: str, fingerprints: set[str], is_stale: bool, served: set[str], scorer: Scorer
) -> str | None:
    runner = scorer.runner
    if fingerprints != {runner.instrument.fingerprint}:
        whose = "another judge, rubric or prompt"
    elif is_stale:
        whose = f"this judge before it changed on {runner.replies_since:%Y-%m-%d}"
    elif scorer.uncovered_models(served):
        whose = f"{name_some(sorted(filter(None, served)))}, which the certificate does not cover"
    else:
        return None
    return f"The verdicts in {name} were made by {whose}, so a change could be the judge's. {AGAIN}"


def _uncalibrated(name: str, calibrated: bool, scorer: Scorer) -> list[Finding]:
    if calibrated or not scorer.calibrated:
        return []
    message = f"No certificate stood behind the verdicts in {name} when they were made."
    if not scorer.runner.traits.live:
        return [Finding.warning("old_release_uncalibrated", message)]
    # A harsher model of the same name would hide a drop.
    message += f" The judge may have changed since. {AGAIN}"
    return [Finding.blocker("old_release_uncalibrated", message)]
