"""What a score needs before its first call: the judge, its certificate, and the dataset."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from judgekit.certificates.renewal import remedy_command
from judgekit.certificates.status import CertificateStatus, Invalidity
from judgekit.data.dataset import load_dataset
from judgekit.jobs.judges import certified_runner, named_runner
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.judges.recorded import (
    every_recorded_judge,
    name_in_files,
    naming_verdicts,
    recorded_judges,
)
from judgekit.options import ScoreOptions
from judgekit.schema.certificate import Certificate
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.judge import JudgeLike
from judgekit.store.certificates import read_certificate


@dataclass(frozen=True)
class ScoreInputs:
    dataset: Dataset
    runner: JudgeRunner
    path: Path | None = None
    certificate: Certificate | None = None
    invalidity: str | None = None
    """Why the certificate no longer holds, and what would fix that."""
    next_command: str | None = None
    calibrated: bool = False

    def uncovered_models(
        self, models: Iterable[str], member: str | None = None
    ) -> Invalidity | None:
        """Why replies of these served models cannot be called calibrated, where these are."""
        if not (self.calibrated and self.certificate and self.path):
            return None
        status = CertificateStatus(self.certificate, self.path, self.runner)
        return status.uncovered_models(models, member)


def read_inputs(options: ScoreOptions) -> ScoreInputs:
    if options.certificate is None:
        return _without_certificate(options)
    path, sources = Path(options.certificate), options.sources
    certificate = read_certificate(path)
    dataset = load_dataset(replace(sources, rubric=sources.rubric or certificate.instrument.rubric))
    judge = options.judge
    if judge is None:
        dataset = naming_verdicts(dataset, name_in_files(certificate.instrument.judge))
    if judge is None and (sources.verdicts or certificate.identity == "declared"):
        known = recorded_judges(dataset.verdicts)
        # Verdicts of another judge are not scored under the certified one's name.
        if known and name_in_files(certificate.instrument.judge) not in known:
            judge = _only_recorded_judge(dataset)
    runner = certified_runner(certificate, path, options, judge, dataset.rubric, sources.threshold)
    asked = {"orders": options.orders, "repeats": options.repeats}
    changes = {name: value for name, value in asked.items() if value is not None}
    runner = runner.changed(**changes)
    inputs = ScoreInputs(dataset, runner, path, certificate)
    status = CertificateStatus(certificate, path, runner)
    if (invalidity := status.invalidity()) is None:
        return replace(inputs, calibrated=not options.uncalibrated)
    remedy = remedy_command(status, invalidity, options.judge, options, sources.rubric)
    return replace(inputs, invalidity=invalidity.reason, next_command=remedy)


def _without_certificate(options: ScoreOptions) -> ScoreInputs:
    if not options.uncalibrated:
        raise InputError(
            "Scoring needs a certificate: give --certificate FILE, which `judgekit validate` "
            "writes. To score with a judge that nobody has checked, add --uncalibrated."
        )
    dataset = load_dataset(options.sources)
    judge = options.judge or _only_recorded_judge(dataset)
    orders, repeats = options.orders or "both", options.repeats or 1
    return ScoreInputs(
        dataset,
        named_runner(
            judge,
            dataset.rubric,
            options,
            orders,
            repeats,
            threshold=options.sources.threshold,
        ),
    )


def _only_recorded_judge(dataset: Dataset) -> JudgeLike:
    known = every_recorded_judge(dataset)
    if len(known) > 1:
        raise InputError(
            f"{dataset.name} has verdicts of {name_some(known, 12)}. Pick one with --judge."
        )
    return known[0]
