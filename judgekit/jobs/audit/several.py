"""An audit of several certificates: what of its options is for each, and the one result."""

from collections.abc import Sequence
from dataclasses import replace

from judgekit.data.dataset import load_dataset
from judgekit.jobs.audit.result import GRAVEST_FIRST, AuditResult
from judgekit.jobs.judges import judge_for_each
from judgekit.judging.judges.recorded import recorded_judges, recorded_members
from judgekit.options import AuditOptions, several
from judgekit.schema.base import updated
from judgekit.schema.certificate import Certificate
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import join_rubrics


def options_for_each(
    options: AuditOptions, certificates: Sequence[Certificate]
) -> list[AuditOptions]:
    """Fresh labels go to the certificates whose criteria they are on, and verdicts likewise."""
    paths = options.certificates
    places = [path.resolve() for path in paths]
    if twice := [path for path in paths if places.count(path.resolve()) > 1]:
        raise InputError(f"{twice[0]} is given twice. Keep one.")
    judges = judge_for_each(several(options.judge), paths)
    each = [replace(options, certificate=p, judge=j) for p, j in zip(paths, judges, strict=True)]
    if len(each) == 1:
        return each
    named, pairs = options.sources, list(zip(each, certificates, strict=True))
    if named.human:
        labels = _read_alone(replace(named, verdicts=()), certificates).labels
        pairs = [
            (own if labels["criterion"].isin([*one.gates]).any() else replace(own, human=None), one)
            for own, one in pairs
        ]
    recorded = [one for one in certificates if recorded_members(one.instrument.judge)]
    if named.verdicts and recorded:
        _check_whose(_read_alone(replace(named, human=()), recorded), recorded)
        pairs = [
            (own if one in recorded else replace(own, verdicts=None), one) for own, one in pairs
        ]
    return [own for own, _ in pairs]


def _read_alone(sources: Sources, certificates: Sequence[Certificate]) -> Dataset:
    """Under all their criteria at once, so that a file must say which one it is about."""
    rubrics = [each.instrument.rubric for each in certificates]
    if len({rubric.mode for rubric in rubrics}) > 1:
        raise InputError(
            "These certificates judge both pairs and single outputs, so they cannot share a file "
            "of labels or verdicts. Run `judgekit audit` for each kind."
        )
    return load_dataset(replace(sources, rubric=join_rubrics(rubrics)))


def _check_whose(dataset: Dataset, certificates: Sequence[Certificate]) -> None:
    """One judge's verdicts would read as drift in another."""
    if recorded_judges(dataset.verdicts) != ["recorded/judge"]:
        return
    whose: dict[str, str] = {}
    for certificate in certificates:
        title = certificate.instrument.judge.title
        for name in certificate.gates:
            if whose.setdefault(name, title) != title:
                raise InputError(
                    f'--verdicts does not say whether those on "{name}" are by {whose[name]} or '
                    f'{title}. Add a "judge" column, or audit each with its own file.'
                )


def combined(audits: Sequence[AuditResult]) -> AuditResult:
    """The gravest audit decides."""
    if len(audits) == 1:
        return audits[0]
    gravest = min(audits, key=lambda each: GRAVEST_FIRST.index(each.decision))
    findings = (
        finding if finding.level == "note" else updated(finding, judge=each.name)
        for each in audits
        for finding in each.findings
    )
    previews = (updated(preview, judge=each.name) for each in audits for preview in each.previews)
    result = updated(
        gravest,
        audits=tuple(audits),
        findings=(),
        previews=tuple(previews),
        results=tuple(row for each in audits for row in each.results),
        gate=tuple(row for each in audits for row in each.gate),
    )
    result = updated(result, reason=None) if result.previews else result
    return result.with_findings(*findings)
