"""What a certificate was made from, and the commands that renew it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgekit.calibration.gate.thresholds import resolve_gate
from judgekit.certificates.status import CertificateStatus, Invalidity
from judgekit.commands import FRESH_VERDICTS, has_name, record, spell
from judgekit.data.locating import locate
from judgekit.data.settings import built_in_file
from judgekit.data.tidy.scales import join_scales, spell_scale
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.judges.registry import runner_for
from judgekit.options import (
    AuditOptions,
    CallOptions,
    DatasetOptions,
    GateOptions,
    HistoryOptions,
    ImproveOptions,
    ServeOptions,
    ValidateOptions,
    shared,
)
from judgekit.schema.certificate import Certificate
from judgekit.schema.choices import Sampling
from judgekit.schema.dataset import Sources, Table, names_traces
from judgekit.schema.errors import InputError
from judgekit.schema.gate import Gate
from judgekit.schema.judge import Judge, JudgeLike
from judgekit.schema.results import ResultWithCommand
from judgekit.schema.rubric import Rubric
from judgekit.store.certificates import beside_certificate
from judgekit.store.files import from_here
from judgekit.store.runs import Run

_HELD_APART = {"judge", "name", "min", "max", "sampling", "orders", "repeats"}
"""Options that a certificate holds in fields of their own, like the data's."""


def renewed_options(recorded: Mapping[str, Any]) -> dict[str, Any]:
    """The options that a certificate keeps for its renewal, where they are not the defaults.

    A certificate may be a stranger's, so it never supplies trust, an endpoint or a key's variable.
    """
    defaults = record(GateOptions())
    for name in {*_HELD_APART, *record(DatasetOptions()), *record(CallOptions())} - {"seed"}:
        del defaults[name]
    return {
        name: recorded[name]
        for name, usual in defaults.items()
        if recorded.get(name, usual) != usual
    }


def certified_paths(certificate: Certificate, path: Path) -> list[tuple[str, Path]]:
    """Each file's role, and where the certificate expects it."""
    certified = certificate.dataset
    places = [("dataset", certified.folder), *((file.role, file.path) for file in certified.files)]
    return [
        (role, beside_certificate(place, path))
        for role, place in places
        if place and not names_traces(place)
    ]


def certified_sources(certificate: Certificate, path: Path, named: Sources) -> Sources:
    """What is still there of the certified dataset, with any part that the user names instead.

    The labels are the certified ones, never those named.
    """
    certified = certificate.dataset
    names_a_part = named.dataset is not None or named.items is not None or named.verdicts
    # With only fresh labels named, `--column` can only be about them.
    columns = {**certified.columns, **(named.columns if names_a_part or not named.human else {})}
    sources = replace(named, human=(), rubric=certificate.instrument.rubric, columns=columns)
    sources = replace(sources, encoding=named.encoding or certified.encoding, is_certified=True)
    if named.dataset is not None:
        return replace(sources, since=None)
    paths = certified_paths(certificate, path)

    def found(role: str) -> list[Table]:
        traces = (file.path for file in certified.files if file.role == role)
        files = (file for its_role, file in paths if its_role == role and file.exists())
        return [*filter(names_traces, traces), *files]

    return replace(
        sources,
        dataset=certified.name if certified.built_in else next(iter(found("dataset")), None),
        items=next(iter(found("items")), None) if named.items is None else named.items,
        human=found("human"),
        verdicts=named.verdicts or found("verdicts"),
        since=certified.since,
        until=certified.until if named.items is None else None,
    )


def validate_command(
    certificate: Certificate,
    path: Path,
    runner: JudgeRunner,
    named: Sources,
    renews: bool = True,
    just_read: bool = False,
) -> str | None:
    """The command that validates this judge as the certified one was validated.

    `renews` writes to the same file. `just_read` says that an audit has found the verdicts in these
    sources changed, so that they are new. `None` where a part is lost, or has no name.
    """
    sources = certified_sources(certificate, path, named)
    if renews and runner.traits.reads_files and not (named.verdicts or just_read):
        sources = replace(sources, verdicts=[FRESH_VERDICTS])
    if named.dataset is None and not _is_all_there(certificate, path):
        return None
    options = _as_certified(certificate, path, runner, replace(sources, rubric=named.rubric))
    return spell(replace(options, name=options.name if renews else None))


def endpoint_command(status: CertificateStatus, named: Sources) -> str | None:
    """The command that gives another endpoint a certificate of its own, beside this one."""
    path = status.path
    beside = path.with_stem(f"{path.stem}--{(status.other_endpoint or '')[:6]}")
    return validate_command(status.certificate, beside, status.runner, named)


def improve_command(
    certificate: Certificate,
    path: Path,
    runner: JudgeRunner,
    fresh: Sources,
    sampling: Sampling | None,
) -> str | None:
    """Tune the judge on fresh labels, for a certificate in this one's place."""
    options = _as_certified(certificate, path, runner, replace(fresh, rubric=None))
    options = replace(options, sampling=sampling, by=None)
    out = f"{certificate.dataset.name}-improved"
    return spell(ImproveOptions(**shared(options, GateOptions), out=out))


def relabel_command(
    certificate: Certificate, path: Path, runner: JudgeRunner, fresh: Sources
) -> str | None:
    """Label fresh items until the gate is decided, for a certificate in this one's place."""
    options = replace(_as_certified(certificate, path, runner, fresh), sampling=None)
    return spell(ServeOptions(**shared(options, GateOptions)))


class _Audit(ResultWithCommand):
    """The part of an audit's result that says how to renew its certificate."""

    command: str = "audit"
    certificate: str


def advised_on_drift(certificate: Certificate, path: Path) -> str | None:
    """The command of the audit that found drift, which knew its files, if it still runs here."""
    for audit in (each for each in certificate.audits if each.decision == "drift"):
        with suppress(InputError):  # it may have run elsewhere
            run = Run.find(audit.run)
            result, files = run.read_result(_Audit), run.read_manifest().files
            is_of_this = Path(result.certificate).resolve() == path.resolve()
            if is_of_this and all(_is_there(file.path) for file in files):
                return result.next_command
    return None


def _is_there(path: str | None) -> bool:
    return path is not None and (names_traces(path) or Path(path).exists())


def _as_name(path: Path) -> str:
    """A bare file name would be taken to lie in the certificates' folder."""
    return str(path) if path.parent.name else f"./{path}"


def _as_certified(
    certificate: Certificate, path: Path, runner: JudgeRunner, sources: Sources
) -> ValidateOptions:
    """This judge on these data, under the certificate's gate and, unless one is named, rubric."""
    instrument = runner.instrument
    rubric, scale = (sources.rubric, None) if sources.rubric else _named_rubric(certificate, path)
    overrides = _gate_overrides(certificate)
    return ValidateOptions(
        **renewed_options(certificate.options),
        **_shortest_tables(sources),
        columns=sources.columns,
        encoding=sources.encoding,
        since=sources.since,
        until=sources.until,
        rubric=rubric,
        scale=scale,
        judge=_named_judge(certificate, path, runner),
        # Those of the judge that is running, which the user has named or trusted.
        api_base=instrument.judge.api_base,
        api_key_env=instrument.judge.api_key_env,
        sampling=None if certificate.sampling == "random" else certificate.sampling,
        orders=instrument.orders,
        repeats=instrument.repeats,
        threshold=instrument.threshold,
        min=overrides["min"],
        max=overrides["max"],
        name=_as_name(path),
    )


def successor_advice(certificate: Certificate, path: Path, runner: JudgeRunner) -> str:
    """The way out for a certified model that no longer exists."""
    successor = replace(runner.changed(judge=Judge(model="SUCCESSOR")), file=None)
    validate = validate_command(certificate, path, successor, Sources())
    validate = validate or spell(ValidateOptions("DATASET", judge="SUCCESSOR", name=path))
    return (
        "If the model has been retired, validate a successor under the same name. Corrected scores "
        f"then carry on in `{spell(HistoryOptions(path))}`:\n  {validate}"
    )


def audit_command(
    certificate: Certificate, path: Path, judge: JudgeLike | None, options: CallOptions
) -> str | None:
    """The command for an audit that reaches the judge as these options do."""
    traits = runner_for(certificate.instrument).traits
    audit = AuditOptions(path, verdicts=FRESH_VERDICTS if traits.reads_files else None)
    if traits.live:
        named = judge if has_name(judge) else None
        audit = replace(
            audit,
            judge=named,
            api_base=options.api_base,
            api_key_env=options.api_key_env,
            trust=options.trust,
        )
    return spell(audit)


def remedy_command(
    status: CertificateStatus,
    invalidity: Invalidity,
    judge: JudgeLike | None,
    options: CallOptions,
    rubric: str | Path | Rubric | None = None,
) -> str | None:
    """The command that makes the certificate valid again, reaching the judge as `options` do."""
    if invalidity.remedy == "audit":
        return audit_command(status.certificate, status.path, judge, options)
    certificate, path = status.certificate, status.path
    if status.other_endpoint and status.here.drifted:
        return endpoint_command(status, Sources(rubric=rubric))
    if not status.why_void() and (advised := advised_on_drift(certificate, path)):
        return advised
    return invalidity.remedy and validate_command(
        certificate, path, status.runner, Sources(rubric=rubric)
    )


def _is_all_there(certificate: Certificate, path: Path) -> bool:
    certified = certificate.dataset
    were_files = certified.built_in or all(file.path for file in certified.files)
    needed = (file for role, file in certified_paths(certificate, path) if role != "verdicts")
    return were_files and all(file.exists() for file in needed)


def _shortest_tables(sources: Sources) -> dict[str, Any]:
    """The tables by paths from here, less those that the dataset's folder supplies by itself."""
    folder, own = sources.dataset, set()
    if isinstance(folder, Path) and folder.is_dir():
        own = {str(table) for _, table in locate(Sources(folder), []).tables}

    def short(*tables: "Table | None") -> list["Table | None"]:
        if all(table is None or (has_name(table) and str(table) in own) for table in tables):
            return []
        return [from_here(table) if isinstance(table, Path) else table for table in tables]

    return {
        "dataset": next(iter(short(folder)), None),
        "items": next(iter(short(sources.items)), None),
        "human": short(*sources.human),
        "verdicts": short(*sources.verdicts),
    }


def _file(relative: str | None, certificate: Path) -> str | None:
    file = beside_certificate(relative, certificate) if relative else None
    return from_here(file) if file and file.is_file() else None


def _named_rubric(certificate: Certificate, path: Path) -> tuple[str | Rubric | None, str | None]:
    """The `rubric` and the `scale` that give the certified rubric."""
    rubric = certificate.instrument.rubric
    if file := _file(certificate.rubric_file, path):
        return file, None
    if built_in_file(rubric):
        return rubric.name, None
    if any(criterion.question for criterion in rubric.criteria):
        return rubric, None
    # It was inferred. Labels need not reach a scale's ends, so that a scale may have been given.
    scales = {each.name: spell_scale(each) for each in rubric.criteria}
    # Which yes is good would be lost without it.
    is_usual = all(
        scales[each.name] in ("pairwise", "binary,better=unknown")
        or (scales[each.name] == "binary" and not each.pass_words)
        for each in rubric.criteria
    )
    return None, None if is_usual else join_scales(scales, rubric.names)


def _named_judge(certificate: Certificate, path: Path, runner: JudgeRunner) -> JudgeLike:
    judge, certified = runner.instrument.judge, certificate.instrument.judge
    deciding = {"model", "decoding", "threshold", "members", "fits", "escalate"}
    is_certified = judge.model_dump(include=deciding) == certified.model_dump(include=deciding)
    file = runner.file or (_file(certificate.judge_file, path) if is_certified else None)
    return runner.function or file or (judge.model if judge.is_plain else judge)


def _gate_overrides(certificate: Certificate) -> dict[str, dict[str, float]]:
    """The certified thresholds that the rubric would not set by itself, under `min` and `max`."""
    rubric = certificate.instrument.rubric
    overrides: dict[str, dict[str, float]] = {"min": {}, "max": {}}
    for name, gate in certificate.gates.items():
        usual = resolve_gate(rubric.gate, rubric.criterion(name), certificate.sampling, Gate())
        for side, thresholds in overrides.items():
            own, default = (getattr(each, side) or {} for each in (gate, usual))
            thresholds |= {key: value for key, value in own.items() if default.get(key) != value}
    return overrides
