"""`history`: what was run under a certificate, and under those that it replaced."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from judgekit.jobs.history.due import what_is_due
from judgekit.jobs.history.result import HistoryResult
from judgekit.jobs.history.series import Scored, movements, one_series, score_points
from judgekit.jobs.monitor.result import Alarm, MonitorResult
from judgekit.jobs.score.result import ScoreResult, ScoringJudge
from judgekit.schema.base import updated
from judgekit.schema.certificate import Certificate
from judgekit.schema.errors import InputError
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import Finding
from judgekit.schema.history import HistoryEntry
from judgekit.schema.period import Point
from judgekit.schema.phrases import count, listed
from judgekit.schema.runs import Manifest
from judgekit.store.certificates import is_superseded, read_certificate, superseded_path
from judgekit.store.files import home
from judgekit.store.own_output import Row, check_replaceable, is_edited, is_filled, is_own_table
from judgekit.store.runs import find_runs
from judgekit.store.tables import check_target

_SCORE_FIELDS = ("criterion", "system", "measure", "category", "raw", "corrected")
_BY_LABELS = "post-stratified"
_Run = tuple[Manifest, ScoreResult | MonitorResult]


def read_history(path: Path) -> HistoryResult:
    warnings: list[Finding] = []
    lineage = _lineage(path, warnings)
    runs = _runs_under(lineage, path, warnings)
    series, placed, judge_number = _Series(), [], 0
    scores, monitored = list[Scored](), _Monitored(series)
    for before, certificate in zip([None, *lineage], lineage, strict=False):
        change = _judge_change(before, certificate) if before else None
        judge_number += change is not None
        own = list(_checks(certificate))
        for manifest, result in runs[certificate.run]:
            if isinstance(result, MonitorResult):
                own += monitored.add(manifest, result, certificate, judge_number)
                continue
            made = list(_score_entries(manifest, result, certificate, judge_number, series))
            own += made
            figures = [
                pair for pair in zip(result.results, made, strict=False) if pair[1].criterion
            ]
            scores.append(Scored(manifest, result, figures))
        warnings += _drift_warning(own)
        opening = _entry(certificate, "certificate", certificate.issued, certificate.run, "pass")
        # One that was validated again, and kept its baseline, began before its own run.
        began = min([certificate.run, *(entry.run for entry in own)])
        time = certificate.issued if began == certificate.run else certificate.baseline.recorded
        placed.append((began, updated(opening, time=time, judge_change=change)))
        placed += [(entry.run, entry) for entry in own]
    if any("model" in (each.result.labelled_by, each.result.certified_by) for each in scores):
        message = (
            "Some scores rest on model-labelled items, and estimate what that model would say."
        )
        warnings.append(Finding.warning("model_labelled", message))
    entries = tuple(entry for _, entry in sorted(placed, key=lambda pair: pair[0]))
    scores.sort(key=lambda each: each.manifest.run)
    points = one_series(list(score_points(scores)), monitored.points, scores)
    reason, command = what_is_due(lineage[-1], path, entries) or (None, None)
    return HistoryResult(
        reason=reason,
        next_command=command,
        certificate=str(path),
        entries=entries,
        points=points,
        movements=movements(points, monitored.latest),
        alarms=monitored.latest.alarms if monitored.latest else (),
        findings=tuple(warnings),
    )


def check_out(out: Path, force: bool) -> Path:
    """Refuse to replace anything but a history. Not even `force` writes over a certificate."""
    try:
        read_certificate(out)
    except InputError:
        is_page = out.suffix.lower() == ".html"
        if not is_page:
            check_target(out)
        if not force:
            is_own = _is_own_page if is_page else partial(is_own_table, is_own_row=_is_own_row)
            check_replaceable(out, "history", is_own)
        return out
    raise InputError(f"--out {out} would overwrite a certificate. Choose a new name.")


def _is_own_page(path: Path) -> bool:
    text = path.read_text(encoding="utf-8")
    return "<b>judgekit history</b>" in text and not is_edited(text)


def _is_own_row(row: Row) -> bool:
    figures = (f"{name}_{part}" for name in ("raw", "corrected") for part in Estimate.model_fields)
    required = (name for name, field in HistoryEntry.model_fields.items() if field.is_required())
    is_known = row.keys() <= {*HistoryEntry.model_fields, *figures}
    return is_known and all(is_filled(row.get(name)) for name in required)


def history_page(certificate: Path) -> Path:
    """The page's path. It lies in the home folder, since that of a certificate is committed."""
    return home() / "history" / f"{certificate.stem}.html"


def _lineage(path: Path, warnings: list[Finding]) -> list[Certificate]:
    """This certificate and those that it replaced, from the first to the latest."""
    lineage, kept = [read_certificate(path)], {}
    if is_superseded(path):  # it lies among its predecessors
        path = path.parent.with_name(f"{path.stem.rpartition('--')[0] or path.stem}.json")
    for file in sorted(superseded_path(path, "").parent.glob("*.json")):
        try:
            certificate = read_certificate(file)
            kept[certificate.run] = certificate
        except InputError as error:
            if file.name.startswith(f"{path.stem}--"):
                warnings.append(
                    Finding.warning("damaged_certificate", f"Left out, with its scores: {error}")
                )
    while (replaced := lineage[-1].replaces) in kept:
        lineage.append(kept.pop(replaced))
    if replaced:
        message = (
            f"{superseded_path(path, replaced)} is missing, so the scores under that "
            "certificate are left out. Keep superseded/ together with the certificates."
        )
        warnings.append(Finding.warning("missing_certificate", message, run=replaced))
    return lineage[::-1]


def _runs_under(
    lineage: Sequence[Certificate], path: Path, warnings: list[Finding]
) -> dict[str, list[_Run]]:
    """The stored scores and monitors under each certificate, by the run that issued it."""
    found: dict[str, list[_Run]] = {each.run: [] for each in lineage}
    fingerprints = {each.run: each.fingerprint for each in lineage}
    for run in reversed([*find_runs(ScoreResult, MonitorResult, damaged=warnings)]):
        manifest, result = run.manifest, run.result
        assert isinstance(result, ScoreResult | MonitorResult)
        judges = result.each_judge if isinstance(result, ScoreResult) else result.judges
        for judge, place in zip(judges, manifest.certificates, strict=False):
            if not (issuer := judge.certificate_run):
                continue
            places = (place, judge.certificate)
            is_here = any(at and Path(at).resolve() == path.resolve() for at in places)
            if issuer not in found and is_here:
                # Validating an unchanged judge again rewrites its certificate, and keeps no copy.
                heirs = (
                    each.run
                    for each in lineage
                    if each.baseline.recorded <= manifest.started and issuer < each.run
                )
                issuer = next(heirs, issuer)
            # One validation may have certified several judges.
            if issuer in found and (is_here or fingerprints[issuer] == judge.fingerprint):
                found[issuer].append((manifest, _part_of(result, judge)))
    return found


def _part_of(
    result: ScoreResult | MonitorResult, judge: ScoringJudge
) -> ScoreResult | MonitorResult:
    """What one of several certificates had to do with a run. The decision is that of all."""
    rows = tuple(row for row in result.results if row.criterion in judge.criteria)
    if isinstance(result, MonitorResult):
        alarms = tuple(each for each in result.alarms if each.criterion in (None, *judge.criteria))
        return updated(result, results=rows, alarms=alarms, judges=(judge,))
    return updated(result, results=rows, judge=judge.judge, certified_by=judge.certified_by)


def _judge_change(before: Certificate, after: Certificate) -> str | None:
    old, new = before.instrument, after.instrument
    if old.judge.model != new.judge.model:
        return "another model"
    if before.fingerprint != after.fingerprint:
        same_rubric = updated(old, rubric=new.rubric).fingerprint == before.fingerprint
        return "other prompts or settings" if same_rubric else "another rubric"
    if before.drifted or before.replies_since != after.replies_since:
        return "it had drifted"
    if before.baseline_of != after.baseline_of:
        return "another endpoint, code or verdict file"
    is_known = set(after.baseline.served.models) <= set(before.served_models)
    return None if is_known else "another served model"


def _entry(
    certificate: Certificate, event: str, time: datetime, run: str, decision: str, **more: object
) -> HistoryEntry:
    known = {"judge": certificate.instrument.judge.title, "certificate_run": certificate.run}
    happened = {"event": event, "time": time, "run": run, "decision": decision}
    return HistoryEntry.model_validate(known | happened | more)


def _checks(certificate: Certificate) -> Iterator[HistoryEntry]:
    for audit in certificate.audits:
        yield _entry(
            certificate, "audit", audit.time, audit.run, audit.decision, reason=audit.reason
        )
    if end := certificate.withdrawn:
        decision = "drift" if end.changed else "fail"
        yield _entry(certificate, "withdrawal", end.time, end.run, decision, reason=end.reason)


@dataclass
class _Series:
    """Numbers each figure's series from 1, as they first appear."""

    numbers: dict[Hashable, dict[Hashable, int]] = field(default_factory=dict)

    def __call__(self, figure: Hashable, *rests_on: Hashable) -> int:
        known = self.numbers.setdefault(figure, {})
        return known.setdefault(rests_on, len(known) + 1)


@dataclass
class _Monitored:
    """The periods of all runs of `monitor`, each once."""

    series: _Series
    latest: MonitorResult | None = None
    state: Hashable = None
    best: dict[Hashable, tuple[tuple[int, int, int], Point]] = field(default_factory=dict)

    @property
    def points(self) -> list[Point]:
        return [point for _, point in self.best.values()]

    def add(
        self, manifest: Manifest, result: MonitorResult, certificate: Certificate, judge_number: int
    ) -> list[HistoryEntry]:
        """Returns an entry where the decision has changed: daily runs would bury all else."""
        if result.is_concluded:
            self.latest = updated(result, alarms=(*result.alarms, *self._not_retested(result)))
            self._add_periods(manifest, result, judge_number)
        kinds = listed(dict.fromkeys(alarm.kind for alarm in result.alarms))
        before, self.state = self.state, (result.decision, kinds)
        if before == self.state:
            return []
        run = _entry(certificate, "monitor", manifest.started, manifest.run, result.decision)
        return [updated(run, dataset=result.dataset, reason=kinds or result.reason)]

    def _not_retested(self, result: MonitorResult) -> Iterator[Alarm]:
        """A traffic alarm stands until a run has the texts to test it, or restarts the series."""
        if any(w.kind == "traffic" and w.state in ("calm", "alarm") for w in result.watches):
            return
        if self.latest and self.latest.since == result.since:
            yield from (alarm for alarm in self.latest.alarms if alarm.kind == "traffic")

    def _add_periods(self, manifest: Manifest, result: MonitorResult, judge_number: int) -> None:
        for row in result.results:
            of, scale = (row.criterion, None), manifest.rubric.criterion(row.criterion).labels
            known = {
                "raw_series": self.series(("raw", *of), judge_number),
                "corrected_series": self.series(("corrected", *of), scale, "human", _BY_LABELS),
                "runs": (manifest.run,),
            }
            for period in (each for each in result.periods if each.criterion == row.criterion):
                if period.start > manifest.started.date():  # an item's clock was wrong
                    continue
                key = (row.criterion, period.start, period.days)
                # A later run that was given only a part of a day does not replace the whole.
                rank = (judge_number, period.labels, period.n)
                if (period.raw or period.corrected) and rank >= self.best.get(key, (rank,))[0]:
                    self.best[key] = rank, Point.of(period, row, **known)


def _score_entries(
    manifest: Manifest,
    result: ScoreResult,
    certificate: Certificate,
    judge_number: int,
    series: _Series,
) -> Iterator[HistoryEntry]:
    run = _entry(certificate, "score", manifest.started, manifest.run, result.decision)
    run = updated(run, judge=result.judge, dataset=result.dataset)
    if result.decision in ("refused", "incomplete"):
        yield updated(run, reason=result.reason)
        return
    rubric = manifest.rubric
    for row in result.results:
        of, scale = (row.criterion, row.system), rubric.criterion(row.criterion).labels
        # Labels of the run itself correct the score of any judge, certified or not.
        raters = result.labelled_by if row.method == _BY_LABELS else result.certified_by
        is_joined = row.raw is not None and result.calibrated
        # Error rates miss what the judge cannot see, so a line from them to labels would jump.
        rests_on = (scale, raters, row.method)
        yield updated(
            run,
            **{name: getattr(row, name) for name in _SCORE_FIELDS},
            raw_series=series(("raw", *of), judge_number) if is_joined else None,
            corrected_series=row.corrected and series(("corrected", *of), *rests_on),
            reason=row.reason if result.calibrated else "The judge was not calibrated.",
        )


def _drift_warning(entries: Sequence[HistoryEntry]) -> Iterator[Finding]:
    """A drift may have begun at any time since the last stable audit."""
    doubted: dict[str, None] = {}
    for entry in sorted(entries, key=lambda entry: entry.run):
        if (entry.event, entry.decision) == ("audit", "stable"):
            doubted.clear()
        elif entry.raw_series:
            doubted[entry.run] = None
        elif entry.decision == "drift" and doubted:
            yield Finding.warning(
                "scores_before_drift",
                f"The judge may already have drifted in {count(len(doubted), 'score')} before "
                f"{entry.run} found it: {listed(doubted, 3)}.",
                runs=list(doubted),
            )
            return
