"""Where an audit differs from its baseline for reasons that are judgekit's, and not the judge's.

An upgrade of judgekit or litellm can change what is sent, or how files and replies are read. The
baseline is then no measure of the judge, so the audit asks for a new validation and does not say
drift.
"""

import json
from collections.abc import Sequence

import pandas as pd

from judgekit.certificates.baseline import versions_behind
from judgekit.certificates.drift.masking import masks_as_before
from judgekit.jobs.audit.result import CriterionAudit
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.schema.calling import Delivery
from judgekit.schema.certificate import Baseline, Certificate
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import name_some
from judgekit.store.versions import PACKAGE, installed_versions

_NOT_SENT = "not sent"


def change_in_texts(
    certificate: Certificate, dataset: Dataset, named: Sources, differing: pd.Series
) -> str | None:
    """Why the anchors with these ids read otherwise, if their files and options are unchanged."""
    if differing.empty or not _is_certified_data(certificate, dataset, named):
        return None
    return (
        f"judgekit now reads {len(differing):,} of its {len(certificate.baseline.ids):,} anchors "
        f"differently ({name_some(differing, 3)}), though their files are unchanged"
    )


def change_in_masking(
    certificate: Certificate, dataset: Dataset, named: Sources, anchors: pd.DataFrame
) -> tuple[str | None, str | None]:
    """Why the anchors are sent otherwise; or else why they may be, should verdicts have changed."""
    is_same = masks_as_before(certificate.baseline, anchors, certificate.instrument)
    if is_same is None:
        return None, "judgekit may now mask its anchors differently than for the baseline"
    if is_same:
        return None, None
    if _is_certified_data(certificate, dataset, named):
        return "judgekit now masks its anchors differently, though their files are unchanged", None
    return None, "its anchors are now masked differently than for the baseline"


def _is_certified_data(certificate: Certificate, dataset: Dataset, named: Sources) -> bool:
    certified = {file.sha256 for file in certificate.dataset.files}
    holding = [file for file in dataset.files if file.role in ("dataset", "items")] or dataset.files
    is_read_alike = not (named.columns or named.encoding)
    return is_read_alike and all(file.sha256 in certified for file in holding)


def change_in_calls(
    baseline: Baseline, delivery: Delivery, results: Sequence[CriterionAudit]
) -> str | None:
    """What judgekit now sends or reads otherwise, where that could explain changed verdicts."""
    then = baseline.delivery or delivery
    if then.left_out == delivery.left_out and (sent := sent_changes(baseline, delivery)):
        return f"judgekit now sends other parameters: {'; '.join(sent)}"
    is_upgraded = baseline.versions.get(PACKAGE) != installed_versions([PACKAGE])[PACKAGE]
    changed = [each for each in results if each.signals]
    if is_upgraded and all(each.shifts["invalid_rate"].change.high < 0 for each in changed):
        return "judgekit was upgraded, and reads replies that were unreadable in the baseline"
    return None


def sent_changes(baseline: Baseline, delivery: Delivery) -> tuple[str, ...]:
    """Each parameter that differs from the baseline's, whether by our choice or a refusal."""
    then, now = (_as_sent(each) for each in (baseline.delivery or delivery, delivery))
    return tuple(
        f"{name} was {before}, and is now {after}"
        for name in sorted({*then, *now})
        if (before := then.get(name, _NOT_SENT)) != (after := now.get(name, _NOT_SENT))
    )


def version_changes(baseline: Baseline, runner: JudgeRunner) -> tuple[str, ...]:
    versions = versions_behind(runner)
    return tuple(
        f"{name} was {before}, and is now {versions[name]}"
        for name, before in baseline.versions.items()
        if versions.get(name, before) != before
    )


def _as_sent(delivery: Delivery) -> dict[str, str]:
    """A parameter that was left out of only some calls is among both."""
    sent = {name: json.dumps(value, sort_keys=True) for name, value in delivery.sent.items()}
    return sent | dict.fromkeys(delivery.left_out, "refused by the model")
