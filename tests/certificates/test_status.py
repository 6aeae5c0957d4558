"""Whether a certificate holds, asked without a dataset."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import judgekit
from judgekit.certificates.status import CertificateStatus
from judgekit.jobs.judges import certified_runner
from judgekit.options import CallOptions
from judgekit.schema.base import now, updated
from judgekit.store.certificates import read_certificate, superseded_path
from tests.support.project import sums

PATH = Path("certificates/judge.json")


def status():
    certificate = read_certificate(PATH)
    return CertificateStatus(certificate, PATH, certified_runner(certificate, PATH, CallOptions()))


def verdicts(model, count=60):
    rows = sums(count)
    return rows[["id"]].assign(label=rows["human"], served_model=model)


def validate(count=60):
    return judgekit.validate(
        sums(count), verdicts=verdicts("v1", count), name="judge", report=False
    )


def test_a_served_model_is_covered_once_a_stable_audit_has_seen_it():
    validate()
    assert status().uncovered_models(["v1"]) is None
    assert status().uncovered_models(["v1", "v2"]).remedy == "audit"
    assert judgekit.audit(PATH, verdicts=verdicts("v2"), report=False).decision == "stable"
    assert judgekit.audit(PATH, verdicts=verdicts("v3", 2), report=False).decision != "stable"
    assert status().uncovered_models(["v1", "v2"]) is None
    assert "v3" in status().uncovered_models(["v3"]).reason


def test_a_certificate_names_the_one_that_it_replaced():
    first = validate()
    validate(count=70)
    assert read_certificate(PATH).replaces == first.run
    assert read_certificate(superseded_path(PATH, first.run)).replaces is None


def edit(**fields):
    PATH.write_text(json.dumps(json.loads(PATH.read_text()) | fields))


def test_a_rubric_that_is_named_later_cannot_put_off_the_audit():
    validate()
    edit(issued=(now() - timedelta(days=40)).isoformat())
    rubric = updated(read_certificate(PATH).instrument.rubric, audit_every_days=999)
    scores = judgekit.score(verdicts=verdicts("v1"), certificate=PATH, rubric=rubric, report=False)
    assert (scores.decision, "allows 30" in scores.reason) == ("refused", True)
    assert scores.next_command.startswith("judgekit audit")


def test_a_certificate_dated_ahead_holds_only_after_a_new_validation():
    validate()
    edit(issued=(now() + timedelta(days=3650)).isoformat())
    assert (status().invalidity().remedy, "clock" in status().invalidity().reason) == (
        "validate",
        True,
    )
    assert judgekit.audit(PATH, verdicts=verdicts("v1"), report=False).decision == "inconclusive"
    validate()
    assert status().invalidity() is None
    assert read_certificate(PATH).issued <= now()


def test_a_time_without_a_zone_is_in_utc():
    validate()
    edit(issued="2020-01-02T03:04:05")
    assert read_certificate(PATH).issued == datetime(2020, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert status().invalidity().remedy == "audit"


def test_conflict_markers_are_named_with_the_side_to_keep(cli):
    validate()
    conflict = '<<<<<<< HEAD\n"audits": [],\n=======\n"audits": [{}],\n>>>>>>> main\n'
    PATH.write_text(PATH.read_text().replace('  "audits": [],\n', conflict))
    refused = cli("audit", PATH)
    assert refused.code == 2
    assert all(words in " ".join(refused.err.split()) for words in ("conflict markers", '"drift"'))
