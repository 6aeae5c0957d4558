"""What a certificate was made from, and the commands that renew it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from judgekit.calibration.gate.thresholds import resolve_gate
from judgekit.data.locating import locate
from judgekit.data.settings import built_in_rubrics, load_rubric
from judgekit.data.tidy.scales import spell_scale
from judgekit.judging.judges.protocol import Grader
from judgekit.judging.judges.registry import grader_for
from judgekit.schema.auditing import AuditResult
from judgekit.schema.calling import CallOptions
from judgekit.schema.certificate import Certificate
from judgekit.schema.commands import FRESH_VERDICTS, command, option_words
from judgekit.schema.dataset import Sampling, Sources, Table
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Judge, JudgeLike
from judgekit.schema.metrics import Gate
from judgekit.store.certificates import beside_certificate
from judgekit.store.files import from_here
from judgekit.store.runs import Run
from judgekit.workflows.certificates.status import CertificateStatus, Lapse

_Options = dict[str, object]


def certified_paths(certificate: Certificate, path: Path) -> list[tuple[str, Path]]:
    """Each file's role, and where the certificate expects it."""
    certified = certificate.dataset
    places = [("dataset", certified.folder), *((file.role, file.path) for file in certified.files)]
    return [(role, beside_certificate(place, path)) for role, place in places if place]


def certified_sources(certificate: Certificate, path: Path, named: Sources) -> Sources:
    """What is still there of the certified dataset, with any part that the user names instead.

    The labels are the certified ones, never those named.
    """
    certified = certificate.dataset
    names_a_part = named.dataset is not None or named.items is not None or named.verdicts
    # With only fresh labels named, `--column` can only be about them.
    columns = {**certified.columns, **(named.columns if names_a_part or not named.human else {})}
    sources = replace(named, human=(), rubric=certificate.instrument.rubric, columns=columns)
    sources = replace(sources, encoding=named.encoding or certified.encoding)
    if named.dataset is not None:
        return sources
    paths = certified_paths(certificate, path)

    def found(role: str) -> list[Path]:
        return [file for its_role, file in paths if its_role == role and file.exists()]

    return replace(
        sources,
        dataset=certified.name if certified.built_in else next(iter(found("dataset")), None),
        items=next(iter(found("items")), None) if named.items is None else named.items,
        human=found("human"),
        verdicts=named.verdicts or found("verdicts"),
    )


def validate_command(
    certificate: Certificate,
    path: Path,
    grader: Grader,
    named: Sources,
    renews: bool = True,
    just_read: bool = False,
) -> str | None:
    """Validate the candidate as the certified judge was. `renews`: write to the same file.

    `just_read`: an audit found the verdicts that these sources lead to changed, so they are new.
    `None` where a part is lost, or was passed in Python and so has no name.
    """
    sources = certified_sources(certificate, path, named)
    if renews and grader.traits.reads_files and not (named.verdicts or just_read):
        sources = replace(sources, verdicts=[FRESH_VERDICTS])
    if named.dataset is None and not _is_all_there(certificate, path):
        return None
    words = _as_certified(certificate, path, grader, sources, named, certificate.sampling)
    return command("validate", *words, name=_as_name(path) if renews else None) if words else None


def improve_command(
    certificate: Certificate, path: Path, grader: Grader, fresh: Sources, sampling: Sampling | None
) -> str | None:
    """Tune the judge on fresh labels, for a certificate in this one's place."""
    words = _as_certified(certificate, path, grader, fresh, Sources(), sampling)
    out = f"{certificate.dataset.name}-improved"
    return command("improve", *words, name=_as_name(path), out=out) if words else None


def advised_on_drift(certificate: Certificate, path: Path) -> str | None:
    """The command of the audit that found drift, which knew its files, if it still runs here."""
    for audit in (each for each in certificate.audits if each.decision == "drift"):
        with suppress(InputError):  # it may have run elsewhere
            run = Run.find(audit.run)
            result, files = run.read_result(), run.read_manifest().files
            if (
                isinstance(result, AuditResult)
                and Path(result.certificate).resolve() == path.resolve()
                and all(file.path and Path(file.path).exists() for file in files)
            ):
                return result.next_command
    return None


def _as_name(path: Path) -> str:
    """A bare file name would be taken to lie in the certificates' folder."""
    return str(path) if path.parent.name else f"./{path}"


def _as_certified(
    certificate: Certificate,
    path: Path,
    grader: Grader,
    sources: Sources,
    named: Sources,
    sampling: Sampling | None,
) -> tuple[str, ...] | None:
    """The words for this judge on these data, under the certificate's rubric and gate."""
    tables = [sources.dataset, sources.items, *sources.human, *sources.verdicts]
    judge = _judge_options(certificate, path, grader)
    rubric = _rubric_options(certificate, path, named)
    if (
        judge is None
        or rubric is None
        or not all(table is None or isinstance(table, str | Path) for table in tables)
    ):
        return None
    return _shortest(sources).arguments() + option_words(
        **rubric,
        **judge,
        sampling=None if sampling == "random" else sampling,
        orders=grader.instrument.orders,
        repeats=grader.instrument.repeats,
        threshold=grader.instrument.threshold,
        **_gate_overrides(certificate),
    )


def successor_advice(certificate: Certificate, path: Path, grader: Grader) -> str:
    """The way out for a certified model that no longer exists."""
    successor = replace(grader.changed(judge=Judge(model="SUCCESSOR")), file=None)
    validate = validate_command(certificate, path, successor, Sources())
    return (
        "If the model has been retired, validate a successor under the same name. Corrected scores "
        f"then carry on in `{command('history', path)}`:\n"
        f"  {validate or command('validate', 'DATASET', judge='SUCCESSOR', name=path)}"
    )


def audit_command(
    certificate: Certificate, path: Path, judge: JudgeLike | None, options: CallOptions
) -> str:
    """An audit that reaches the judge in this way."""
    traits = grader_for(certificate.instrument).traits
    verdicts = FRESH_VERDICTS if traits.reads_files else None
    if not traits.live:
        return command("audit", path, verdicts=verdicts)
    reach = options.model_dump(include={"api_base", "api_key_env", "trust"})
    return command("audit", path, judge=judge, verdicts=verdicts, **reach)


def mending_command(
    status: CertificateStatus,
    lapse: Lapse,
    judge: JudgeLike | None,
    options: CallOptions,
    named: Sources,
) -> str | None:
    """The lapse's remedy, for one who reaches the judge in this way."""
    if lapse.remedy == "audit":
        return audit_command(status.certificate, status.path, judge, options)
    certificate, path = status.certificate, status.path
    if not status.why_void() and (advised := advised_on_drift(certificate, path)):
        return advised
    return lapse.remedy and validate_command(certificate, path, status.grader, named)


def _is_all_there(certificate: Certificate, path: Path) -> bool:
    certified = certificate.dataset
    were_files = certified.built_in or all(file.path for file in certified.files)
    needed = (file for role, file in certified_paths(certificate, path) if role != "verdicts")
    return were_files and all(file.exists() for file in needed)


def _shortest(sources: Sources) -> Sources:
    """Paths from here, and none for the tables that the dataset's folder supplies by itself."""
    folder, own = sources.dataset, set()
    if isinstance(folder, Path) and folder.is_dir():
        own = {str(table) for _, table in locate(Sources(folder), []).tables}

    def short(*tables: "Table | None") -> list[str]:
        if all(table is None or str(table) in own for table in tables):
            return []
        return [from_here(table) if isinstance(table, Path) else str(table) for table in tables]

    return Sources(
        dataset=next(iter(short(folder)), None),
        items=next(iter(short(sources.items)), None),
        human=short(*sources.human),
        verdicts=short(*sources.verdicts),
        columns=sources.columns,
        encoding=sources.encoding,
    )


def _file(relative: str | None, certificate: Path) -> str | None:
    file = beside_certificate(relative, certificate) if relative else None
    return from_here(file) if file and file.is_file() else None


def _rubric_options(certificate: Certificate, path: Path, named: Sources) -> _Options | None:
    rubric = certificate.instrument.rubric
    if given := named.rubric or _file(certificate.rubric_file, path):
        return {"rubric": given} if isinstance(given, str | Path) else None
    if rubric.name in built_in_rubrics() and load_rubric(rubric.name) == rubric:
        return {"rubric": rubric.name}
    if any(criterion.question for criterion in rubric.criteria):
        return None
    # It was inferred. Labels need not reach a scale's ends, so that a scale may have been given.
    first, *others = rubric.criteria
    scale = spell_scale(first)
    if scale in ("binary", "pairwise") or any(one.labels != first.labels for one in others):
        return {}
    return {"scale": scale}


def _judge_options(certificate: Certificate, path: Path, grader: Grader) -> _Options | None:
    judge, certified = grader.instrument.judge, certificate.instrument.judge
    deciding = {"model", "decoding", "threshold", "members", "fits", "escalate"}
    is_certified = judge.model_dump(include=deciding) == certified.model_dump(include=deciding)
    file = grader.file or (_file(certificate.judge_file, path) if is_certified else None)
    if grader.function or not (file or judge.is_plain):
        return None
    return {"judge": file or judge.model, **judge.model_dump(include={"api_base", "api_key_env"})}


def _gate_overrides(certificate: Certificate) -> dict[str, dict[str, float]]:
    """By side, the thresholds that the rubric would not set by itself."""
    rubric = certificate.instrument.rubric
    overrides: dict[str, dict[str, float]] = {"min": {}, "max": {}}
    for name, gate in certificate.gates.items():
        usual = resolve_gate(rubric.gate, rubric.criterion(name), certificate.sampling, Gate())
        for side, thresholds in overrides.items():
            own, default = (getattr(each, side) or {} for each in (gate, usual))
            thresholds |= {key: value for key, value in own.items() if default.get(key) != value}
    return overrides
