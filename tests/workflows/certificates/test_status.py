"""Whether a certificate holds, asked without a dataset."""

from pathlib import Path

import judgekit
from judgekit.schema.calling import CallOptions
from judgekit.store.certificates import read_certificate, superseded_path
from judgekit.workflows.certificates.status import CertificateStatus
from judgekit.workflows.judges import certified_grader
from tests.support.project import sums

PATH = Path("certificates/judge.json")


def status():
    certificate = read_certificate(PATH)
    return CertificateStatus(certificate, PATH, certified_grader(certificate, PATH, CallOptions()))


def verdicts(model, count=60):
    rows = sums(count)
    return rows[["id"]].assign(label=rows["human"], served_model=model)


def validate(count=60):
    return judgekit.validate(
        sums(count), verdicts=verdicts("v1", count), name="judge", report=False
    )


def test_a_served_model_is_covered_once_a_stable_audit_has_seen_it():
    validate()
    assert status().served_lapse(["v1"]) is None
    assert status().served_lapse(["v1", "v2"]).remedy == "audit"
    assert judgekit.audit(PATH, verdicts=verdicts("v2"), report=False).decision == "stable"
    assert judgekit.audit(PATH, verdicts=verdicts("v3", 2), report=False).decision != "stable"
    assert status().served_lapse(["v1", "v2"]) is None
    assert "v3" in status().served_lapse(["v3"]).reason


def test_a_certificate_names_the_one_that_it_replaced():
    first = validate()
    validate(count=70)
    assert read_certificate(PATH).replaces == first.run
    assert read_certificate(superseded_path(PATH, first.run)).replaces is None
