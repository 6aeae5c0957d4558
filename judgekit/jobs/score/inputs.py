"""What a score needs before its first call: the dataset, and the judge of each criterion."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Self

import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.gate.thresholds import DEFAULT_MAX
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.certificates.renewal import remedy_command
from judgekit.certificates.status import CertificateStatus, Invalidity
from judgekit.data.dataset import load_dataset
from judgekit.data.settings import load_rubric, rubric_file
from judgekit.data.tidy.direction import fixed_words, is_turned, say_direction
from judgekit.jobs.judges import certified_runner, judge_for_each, named_runner
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.judges.recorded import (
    every_recorded_judge,
    name_in_files,
    naming_verdicts,
    recorded_judges,
)
from judgekit.options import ScoreOptions
from judgekit.schema.certificate import Certificate
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.judge import JudgeLike
from judgekit.schema.rubric import Criterion, Rubric, join_rubrics
from judgekit.store.certificates import read_certificate


@dataclass(frozen=True)
class Scorer:
    """A judge, and any certificate that it scores under."""

    dataset: Dataset
    """Under the judge's own rubric."""
    runner: JudgeRunner
    named: JudgeLike | None = None
    """The judge, where the user named it."""
    path: Path | None = None
    certificate: Certificate | None = None
    invalidity: str | None = None
    """Why the certificate no longer holds, and what would fix that."""
    next_command: str | None = None
    calibrated: bool = False

    @property
    def criteria(self) -> tuple[str, ...]:
        return self.dataset.rubric.names

    @property
    def holding(self) -> Certificate | None:
        """The certificate, where it stands behind the verdicts."""
        return self.certificate if self.calibrated else None

    def is_turned(self, criterion: Criterion) -> bool:
        """Whether `--scale` has made a fail of what the certificate read as a pass."""
        certified = self.certificate.instrument.rubric.criteria if self.certificate else ()
        return any(is_turned(each, criterion) for each in certified if each.name == criterion.name)

    def unanswered_cap(self, criterion: str) -> float:
        """The share of the items that the certificate's gate lets go without a verdict."""
        gate = self.certificate.gates.get(criterion) if self.certificate else None
        return ((gate.max or {}) if gate else DEFAULT_MAX).get("unanswered_rate", 1.0)

    def blank_cap(self, criterion: str) -> float:
        """The same for blank outputs, which a gate that lets the judge abstain does not excuse."""
        cap = self.unanswered_cap(criterion)
        return cap if cap < 1 else DEFAULT_MAX["unanswered_rate"]

    def on(self, dataset: Dataset) -> Self:
        own, judge = dataset.under(self.dataset.rubric), self.runner.instrument.judge
        return replace(self, dataset=naming_verdicts(own, name_in_files(judge)))

    def uncovered_models(
        self, models: Iterable[str], member: str | None = None
    ) -> Invalidity | None:
        """Why replies of these served models cannot be called calibrated, where these are."""
        if not (self.calibrated and self.certificate and self.path):
            return None
        status = CertificateStatus(self.certificate, self.path, self.runner)
        return status.uncovered_models(models, member)


@dataclass(frozen=True)
class ScoreInputs:
    dataset: Dataset
    """Under one rubric with the criteria of all the scorers."""
    scorers: tuple[Scorer, ...]
    """Each criterion has exactly one."""

    def of(self, criterion: str) -> Scorer:
        return next(each for each in self.scorers if criterion in each.criteria)

    def on(self, dataset: Dataset) -> "ScoreInputs":
        """The same judges on other outputs."""
        return ScoreInputs(dataset, tuple(each.on(dataset) for each in self.scorers))

    def compare(self, labelled: LabelledItems, calls: pd.DataFrame) -> list[Comparison]:
        """The calls of all the scorers beside the references, for each criterion."""
        found = labelled.compare("", calls)
        return [replace(each, judge=self.of(each.criterion.name).runner.title) for each in found]

    @property
    def calibrated(self) -> bool:
        return all(each.calibrated for each in self.scorers)

    @property
    def fixed_words(self) -> set[str]:
        """The criteria on which only a new validation can exchange pass and fail."""
        certified = (each.certificate.instrument for each in self.scorers if each.certificate)
        return {name for each in certified for name in fixed_words(each)}


def read_inputs(
    options: ScoreOptions, load: Callable[[Sources], Dataset] = load_dataset
) -> ScoreInputs:
    """The items are read once, whatever the number of certificates."""
    paths = options.certificates
    judges = judge_for_each(options.judges, paths)
    if not paths:
        return _without_certificate(options, judges[0])
    certificates = list(map(read_certificate, paths))
    rubrics = _rubrics(options, certificates)
    _check_fit_together(paths, rubrics)
    sources = options.sources
    if options.scale and not options.rubric:
        instruments = [each.instrument for each in certificates]
        rubrics, sources = say_direction(instruments, options.scale), replace(sources, scale=None)
    dataset = load(replace(sources, rubric=join_rubrics(rubrics)))
    if options.rubric:
        dataset = replace(dataset, rubric_path=rubric_file(options.rubric))
    scorers = (
        _certified(options, dataset.under(rubric), judge, path, certificate)
        for rubric, judge, path, certificate in zip(
            rubrics, judges, paths, certificates, strict=True
        )
    )
    return ScoreInputs(dataset, tuple(scorers))


def _rubrics(options: ScoreOptions, certificates: Sequence[Certificate]) -> list[Rubric]:
    """Among several certificates, `--rubric` stands for those whose criteria it has."""
    certified = [each.instrument.rubric for each in certificates]
    if not options.rubric:
        return certified
    named = load_rubric(options.rubric)
    if len(certified) == 1:
        return [named.narrowed_like(certified[0])]
    fits = [{*each.names} <= {*named.names} for each in certified]
    if not any(fits):
        raise InputError(
            f"--rubric: {named.name} has the criteria of none of the certificates. Leave it out."
        )
    return [named.only(own.names) if fit else own for own, fit in zip(certified, fits, strict=True)]


def _check_fit_together(paths: Sequence[Path], rubrics: Sequence[Rubric]) -> None:
    for (path, rubric), (other, its) in combinations(zip(paths, rubrics, strict=True), 2):
        if path.resolve() == other.resolve():
            raise InputError(f"--certificate {path} is given twice. Keep one.")
        if shared := [name for name in rubric.names if name in its.names]:
            raise InputError(
                f"{path} and {other} both certify {name_some(shared)}, and a criterion has one "
                "judge. Keep one of them, or certify each on its own criteria with `judgekit "
                "validate --criterion NAME`. If the questions differ, name them apart."
            )
        if rubric.mode != its.mode:
            raise InputError(
                f"Of {path} and {other}, one judges pairs and the other single outputs, so they "
                "cannot score one file. Run `judgekit score` for each."
            )


def _certified(
    options: ScoreOptions,
    dataset: Dataset,
    named: JudgeLike | None,
    path: Path,
    certificate: Certificate,
) -> Scorer:
    judge, sources, certified = named, options.sources, name_in_files(certificate.instrument.judge)
    if judge is None:
        dataset = naming_verdicts(dataset, certified)
    # Among several, the files may be there for another certificate's judge.
    has_files = sources.verdicts and len(options.certificates) == 1
    if judge is None and (has_files or certificate.identity == "declared"):
        known = recorded_judges(dataset.verdicts)
        # Verdicts of another judge are not scored under the certified one's name.
        if known and certified not in known:
            judge = _only_recorded_judge(dataset)
    is_read = any(each.kind == "binary" for each in dataset.rubric.criteria)
    threshold = sources.threshold if is_read or len(options.certificates) == 1 else None
    runner = certified_runner(certificate, path, options, judge, dataset.rubric, threshold)
    asked = {"orders": options.orders, "repeats": options.repeats}
    runner = runner.changed(**{name: value for name, value in asked.items() if value is not None})
    scorer = Scorer(dataset, runner, named, path, certificate)
    status = CertificateStatus(certificate, path, runner)
    if (invalidity := status.invalidity()) is None:
        return replace(scorer, calibrated=not options.uncalibrated)
    is_renamed = options.rubric and dataset.rubric != certificate.instrument.rubric
    rubric = options.rubric if is_renamed or len(options.certificates) == 1 else None
    remedy = remedy_command(status, invalidity, named, options, rubric)
    return replace(scorer, invalidity=invalidity.reason, next_command=remedy)


def _without_certificate(options: ScoreOptions, named: JudgeLike | None) -> ScoreInputs:
    if not options.uncalibrated:
        raise InputError(
            "Scoring needs a certificate: give --certificate FILE, which `judgekit validate` "
            "writes. To score with a judge that nobody has checked, add --uncalibrated."
        )
    dataset = load_dataset(options.sources)
    judge = named or _only_recorded_judge(dataset)
    orders, repeats = options.orders or "both", options.repeats or 1
    runner = named_runner(judge, dataset.rubric, options, orders, repeats, None, options.threshold)
    return ScoreInputs(dataset, (Scorer(dataset, runner, named),))


def _only_recorded_judge(dataset: Dataset) -> JudgeLike:
    known = every_recorded_judge(dataset)
    if len(known) > 1:
        raise InputError(
            f"{dataset.name} has verdicts of {name_some(known, 12)}. Pick one with --judge."
        )
    return known[0]
