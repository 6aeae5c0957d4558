"""What an audit needs before its first call: the anchors and the judge."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import ABSENT
from judgekit.calibration.slices import slice_columns
from judgekit.certificates.drift.anchors import anchor_ids, match_anchors, run_codes
from judgekit.certificates.drift.baseline_checks import anchor_places
from judgekit.certificates.renewal import certified_paths, certified_sources
from judgekit.certificates.status import RENEW, CertificateStatus
from judgekit.commands import spell
from judgekit.data.dataset import load_dataset
from judgekit.jobs.audit.own_changes import change_in_masking, change_in_texts
from judgekit.jobs.judges import certified_runner
from judgekit.judging.call_plan import in_fixed_orders
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.judges.recorded import name_in_files, naming_verdicts, recorded_judges
from judgekit.options import AuditOptions, several
from judgekit.schema.base import updated
from judgekit.schema.certificate import MOST_ADDED_RUNS, Certificate
from judgekit.schema.dataset import Dataset, Sources, names_traces
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.findings import Finding
from judgekit.schema.judge import JudgeLike
from judgekit.schema.rubric import Rubric


@dataclass(frozen=True)
class AuditInputs:
    options: AuditOptions
    stored: Certificate
    sources: Sources
    dataset: Dataset
    runner: JudgeRunner
    anchors: pd.DataFrame
    """A row for each of the baseline's ids, in their order."""
    slices: pd.DataFrame
    findings: tuple[Finding, ...]
    own_change: str | None = None
    """Why the anchors cannot be audited, where judgekit now reads their files differently."""
    masking_doubt: str | None = None
    """Why changed verdicts would not be drift, where the anchors may be masked differently."""
    with_traffic: AuditOptions | None = None
    """The options as given, where their tables hold freshly labelled items and no anchor."""

    @property
    def names_new_verdicts(self) -> bool:
        """Whether the user gave a file of verdicts, other than the one that was certified."""
        certified = {file for _, file in certified_paths(self.certificate, self.options.path)}
        return any(
            not isinstance(table, str | Path) or Path(table).resolve() not in certified
            for table in self.options.sources.verdicts
        )

    @cached_property
    def status(self) -> CertificateStatus:
        return CertificateStatus(self.stored, self.options.path, self.runner)

    @property
    def certificate(self) -> Certificate:
        """With the audits of the endpoint that this one calls."""
        return self.status.here

    @property
    def can_withdraw(self) -> bool:
        """Whether it asks the judge that was certified, at the endpoint that was."""
        return not (self.is_replacement or self.status.other_endpoint)

    @property
    def is_replacement(self) -> bool:
        return not self.status.is_same_judge


def read_inputs(
    options: AuditOptions, certificate: Certificate, criteria: Iterable[str] = ()
) -> AuditInputs:
    """`criteria` are those of all the certificates in this audit, which its files may hold."""
    rubric = certificate.instrument.rubric
    others = dict.fromkeys(
        name for name in (*rubric.left_out, *criteria) if name not in rubric.names
    )
    rubric, given = updated(rubric, left_out=tuple(others)), options
    if _names_traffic(options, certificate, rubric):
        options = replace(options, dataset=None, items=None, verdicts=None)
    sources = replace(_find_sources(options, certificate), rubric=rubric)
    dataset = load_dataset(sources)
    if not options.judge:
        dataset = naming_verdicts(dataset, name_in_files(certificate.instrument.judge))
    judge = _pick_judge(options, certificate, dataset)
    runner = certified_runner(
        certificate, options.path, options, judge, threshold=sources.threshold
    )
    anchors, warnings, own_change = _find_anchors(options, certificate, dataset, runner)
    certified_slices = [column for column in certificate.scope.slices if column in anchors]
    slices = slice_columns(anchors, options.slices or certified_slices)
    inputs = AuditInputs(
        options, certificate, sources, dataset, runner, anchors, slices, warnings, own_change
    )
    inputs = replace(inputs, with_traffic=None if options is given else given)
    if runner.traits.live and not (own_change or inputs.is_replacement):
        own_change, doubt = change_in_masking(certificate, dataset, options.sources, anchors)
        inputs = replace(inputs, own_change=own_change, masking_doubt=doubt)
    if options.baseline:
        _check_addition(inputs)
    return replace(inputs, findings=(*warnings, *_gaps_in_cover(inputs)))


def _gaps_in_cover(inputs: AuditInputs) -> Iterator[Finding]:
    if inputs.is_replacement:
        return
    if why := inputs.status.why_void():
        warning = f"This audit used the certified judge and rubric, but {why}. Validate again."
        yield Finding.warning("files_edited", warning)
    if inputs.status.lacks_anchors:
        yield Finding.warning(
            "baseline_partial",
            "The baseline was recorded without the judge's repeats, or without anchors for each "
            f"member of its cascade, and this audit asked likewise. {RENEW} for one that has them.",
        )


def _names_traffic(options: AuditOptions, certificate: Certificate, rubric: Rubric) -> bool:
    """Whether the tables beside `--human` are of the labelled items alone, and not the anchors'."""
    named = replace(options.sources, rubric=rubric)
    if not named.human or (named.dataset is None and named.items is None and not named.verdicts):
        return False
    try:
        items = load_dataset(named).items
    except InputError:  # they cannot stand alone; read with the dataset, any fault is named
        return False
    return bool((anchor_places(certificate.baseline, items, rubric) == ABSENT).all())


def _find_sources(options: AuditOptions, certificate: Certificate) -> Sources:
    named, path = options.sources, options.path
    sources = certified_sources(certificate, path, named)
    # A judge that is not called needs no texts, so its verdicts are enough.
    has_verdicts = named.verdicts or (sources.verdicts and certificate.identity == "declared")
    if sources.dataset is None and sources.items is None and not has_verdicts:
        paths = certified_paths(certificate, path)
        lost = next((file for _, file in paths if not file.exists()), None)
        raise InputError(
            f"{path}: its dataset, {certificate.dataset.name}, "
            f"{f'is not at {lost}' if lost else 'was not read from a file'}. "
            f"Name it: {spell(AuditOptions(path, 'DATASET'))}"
        )
    if named.since and not named.human:
        raise InputError(
            "--since picks the fresh labels of an audit, and none were given. Add --human, or "
            "leave it out: the certificate knows its anchors."
        )
    # The window only spares fetching a platform's other traces. A file may have lost its times.
    is_live = names_traces(sources.dataset) or names_traces(sources.items)
    return sources if is_live else replace(sources, since=None, until=None)


def _pick_judge(
    options: AuditOptions, certificate: Certificate, dataset: Dataset
) -> JudgeLike | None:
    """Whose verdicts `--verdicts` means. A file that names another judge holds a replacement."""
    certified = certificate.instrument.judge
    files, known = options.sources.verdicts, recorded_judges(dataset.verdicts)
    if options.judge or not files or name_in_files(certified) in known:
        return next(iter(several(options.judge)), None)
    if len(known) == 1:
        return known[0]
    raise InputError(
        f"The verdicts are those of {name_some(known) or 'no judge'}, and {options.path} "
        f"certifies {certified.model}. Pick one with --judge to try it as a replacement."
    )


def _find_anchors(
    options: AuditOptions, certificate: Certificate, dataset: Dataset, runner: JudgeRunner
) -> tuple[pd.DataFrame, tuple[Finding, ...], str | None]:
    baseline, rubric = certificate.baseline, certificate.instrument.rubric
    ids = anchor_ids(baseline, dataset.items)
    place, changed = match_anchors(baseline, dataset.items, rubric)
    lost = place == ABSENT
    differing = ids[lost if changed is None else lost | changed]
    own_change = change_in_texts(certificate, dataset, options.sources, differing)
    if own_change and changed is not None:
        changed[:] = False
    if not runner.traits.live:  # recorded verdicts do not depend on how judgekit reads the texts
        own_change = None
    remedy = "Restore the certified dataset, or run `judgekit validate` on this one."
    if not own_change and (lost.all() or (lost.any() and runner.traits.live)):
        raise InputError(
            f"{dataset.name} lacks {lost.sum():,} of the {len(ids):,} anchors of "
            f"{options.path}: {name_some(ids[lost])}. {remedy}"
        )
    if changed is not None and changed.any():
        raise InputError(
            f"{dataset.name}: the text of {changed.sum():,} of the {len(ids):,} anchors has "
            f"changed since {options.path} was issued: {name_some(ids[changed])}. {remedy}"
        )
    warnings: tuple[Finding, ...] = ()
    if changed is None and (baseline.checksums or runner.traits.live):
        message = "The anchors' texts could not be compared with those that were certified."
        warnings = (Finding.warning("anchors_unchecked", message),)
    anchors = dataset.items.reindex(place).reset_index(drop=True).assign(id=ids)
    first_orders = [run_codes(baseline.runs, each)[:, 0] for each in rubric.criteria]
    swapped = (np.concatenate(first_orders) == ABSENT).all(axis=0)
    return in_fixed_orders(anchors, runner.instrument, swapped), warnings, own_change


def _check_addition(inputs: AuditInputs) -> None:
    path, certificate = inputs.options.path, inputs.certificate
    if inputs.is_replacement:
        raise InputError(
            f"{inputs.runner.title} is not the judge that {path} certifies, so its verdicts "
            "cannot join that baseline. Leave out --baseline, or validate this judge."
        )
    if sum(audit.joins_baseline for audit in certificate.audits) >= MOST_ADDED_RUNS:
        raise InputError(
            f"{path}: {MOST_ADDED_RUNS} runs have been added to its baseline, and more could hide "
            "a slow drift. Leave out --baseline."
        )
