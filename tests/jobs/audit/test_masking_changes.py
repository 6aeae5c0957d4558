"""Anchors that an upgrade masks differently need a new validation, and are not drift."""

import json
from pathlib import Path

import pytest

import judgekit
from judgekit.judging.blinding import masking
from tests.support.prebuilt import prebuilt
from tests.support.project import lenient, right, sums
from tests.support.serving import certify

answering = []


def write_dataset():
    items = sums(45)
    items.assign(output=items["output"] + " Call 402-555-1234.").to_csv("sums.csv", index=False)
    return "sums.csv"


def without_digest(certificate):
    stored = json.loads(Path(certificate).read_text())
    del stored["baseline"]["masking"]
    Path(certificate).write_text(json.dumps(stored))


def likes_placeholders(item):
    return "[PHONE_1]" in item["output"] or right(item)


def judge(item):
    return answering[0](item)


@prebuilt
def certified(grade, finds_phones):
    answering[:] = [grade]
    with pytest.MonkeyPatch.context() as earlier:
        if not finds_phones:
            earlier.setattr(masking, "find_phones", lambda texts: [[] for _ in texts])
        return certify(judge, write_dataset())


@pytest.mark.parametrize("has_digest", [True, False])
@pytest.mark.parametrize("is_audited_first", [True, False])
def test_other_masks_are_not_drift(has_digest, is_audited_first):
    certificate, answering[:] = certified(likes_placeholders, False), [likes_placeholders]
    if not has_digest:
        without_digest(certificate)
    if is_audited_first:
        audit = judgekit.audit(certificate, judge=judge, report=False)
        assert audit.decision == "inconclusive" and "validate" in audit.reason
        assert "now masks its anchors differently" in audit.reason and "not drift" in audit.reason
    answering[0] = right
    assert (
        judgekit.audit(certify(judge, "sums.csv"), judge=judge, report=False).decision == "stable"
    )


@pytest.mark.parametrize(("has_digest", "decision"), [(True, "drift"), (False, "inconclusive")])
def test_changed_verdicts_are_drift_only_under_masks_known_to_be_the_same(has_digest, decision):
    certificate, answering[:] = certified(right, True), [right]
    if not has_digest:
        without_digest(certificate)
    assert judgekit.audit(certificate, judge=judge, report=False).decision == "stable"
    answering[0] = lenient
    assert judgekit.audit(certificate, judge=judge, report=False).decision == decision
    with pytest.raises(judgekit.CertificateError):
        judgekit.load_judge(certificate, judge=judge)
