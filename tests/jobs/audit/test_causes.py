"""An audit tells a changed judge from gaps, upgrades and a model that is gone."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.schema.errors import ModelNotFoundError
from judgekit.store.certificates import read_certificate
from tests.support.changing import JUDGE, edit, serve
from tests.support.direct import DirectEndpoint
from tests.support.endpoint import Error
from tests.support.pasting import paste
from tests.support.prebuilt import prebuilt
from tests.support.project import over_http, right, write_sums

PATH = Path("certificates/judge.json")


def audit(**options):
    return judgekit.audit(PATH, **{"trust": True, "report": False, **options})


def certify_recorded(labels, verdicts):
    ids = pd.DataFrame({"id": range(len(labels))})
    ids.assign(label=labels).to_csv("human.csv", index=False)
    given = ids.assign(label=verdicts)
    assert judgekit.validate(
        human="human.csv", verdicts=given, name="judge", report=False
    ).certificate
    return given


def recorded_by_another_version():
    edit(PATH, lambda f: f["baseline"]["versions"].update({"judgekit-calibration": "0.0.1"}))


def needs_a_new_validation(result, cli):
    assert (result.decision, result.drifted) == ("inconclusive", None)
    assert "This is not drift" in result.reason
    score = ["score", "sums/items.csv", "--certificate", PATH, "--trust", "--no-report"]
    assert cli(*score).code == 1
    assert paste(cli, result)["decision"] == "pass"
    assert (audit().decision, cli(*score).code) == ("stable", 0)


@pytest.fixture
def model(monkeypatch):
    model = serve(monkeypatch)
    certify_called()
    return model


@prebuilt
def certify_called():
    judgekit.validate(
        write_sums(count=45), judge=JUDGE, name="judge", baseline_runs=2, report=False
    )


def certify_hosted(endpoint):
    asked = {"judge": "openai/j", "api_base": endpoint.url, "baseline_runs": 1}
    gate = {"min": {"kappa": 0.2}, "max": {"unanswered_rate": 0.5}}
    judgekit.validate(write_sums(count=18), name="judge", report=False, **asked, **gate)


def test_errors_on_every_bad_anchor_renew_nothing():
    given = certify_recorded(*[["pass", "pass", "fail"] * 30] * 2)
    is_bad = given["label"] == "fail"
    gappy = given.assign(label=given["label"].mask(is_bad), status=np.where(is_bad, "error", "ok"))
    result = audit(verdicts=gappy)
    assert (result.decision, result.renews) == ("inconclusive", False)
    assert '30 of the 30 anchors labelled "fail"' in result.reason
    assert audit(verdicts=given[:60]).decision == "stable"


def test_the_detectable_change_is_measured_from_the_baseline():
    rng = np.random.default_rng(0)
    truth = rng.random(1490) < 0.55
    said = truth != (rng.random(1490) < 0.15)
    given = certify_recorded(*(np.where(each, "pass", "fail") for each in (truth, said)))
    flips = np.isin(
        np.arange(1490), [*np.flatnonzero(said == truth)[:22], *np.flatnonzero(said != truth)[:6]]
    )
    unchanged = audit(verdicts=given).results[0].detectable
    result = audit(verdicts=given.assign(label=np.where(said != flips, "pass", "fail")))
    assert result.decision == "stable"
    assert result.results[0].detectable == unchanged > 28 / 1490


def test_other_requests_and_versions_are_named_and_are_not_drift(monkeypatch):
    script = over_http(right)
    with DirectEndpoint(script) as endpoint:
        certify_hosted(endpoint)
        baseline = read_certificate(PATH).baseline
        assert baseline.delivery.sent["temperature"] == 0
        edit(PATH, lambda fields: fields["baseline"]["versions"].update(litellm="1.0"))
        refusal = Error(400, "Unsupported parameter: 'temperature' is not supported.")
        endpoint.script = lambda seen: refusal if "temperature" in seen.body else script(seen)
        result = audit()
        assert result.decision == "stable"
        assert result.sent_changes == ("temperature was 0.0, and is now refused by the model",)
        assert result.version_changes == (
            f"litellm was 1.0, and is now {baseline.versions['litellm']}",
        )
        assert "temperature was" in " ".join(result.warnings)

        endpoint.script = Error(404, "The model `j` does not exist.")
        with pytest.raises(ModelNotFoundError) as gone:
            audit()
    assert re.search(f"--judge SUCCESSOR .* --name {PATH}", str(gone.value))
    assert f"judgekit history {PATH}" in str(gone.value)


def test_replies_that_an_upgrade_can_now_read_need_a_new_validation(model, cli):
    def unread(fields):
        for run in fields["baseline"]["runs"]:
            (line,) = run["verdicts"]["correct"]
            run["verdicts"]["correct"] = ["3" * 12 + line[12:]]

    edit(PATH, unread)
    before = PATH.read_text()
    assert "fewer invalid replies" in audit().reason
    PATH.write_text(before)
    recorded_by_another_version()
    needs_a_new_validation(audit(), cli)
    recorded_by_another_version()
    model.kind = "lenient"
    assert audit().decision == "drift"


def test_an_unchanged_file_that_now_reads_differently_needs_a_new_validation(model, cli):
    edit(PATH, lambda f: f["baseline"].update(checksums="0" * 16 + f["baseline"]["checksums"][16:]))
    model.calls = 0
    result = audit()
    assert model.calls == 0
    assert "reads 2 of its 45 anchors differently" in result.reason
    needs_a_new_validation(result, cli)


def test_other_verdicts_on_parameters_that_we_now_send_otherwise_need_a_new_validation(cli):
    with DirectEndpoint(over_http(right)) as endpoint:
        certify_hosted(endpoint)
        edit(PATH, lambda f: f["baseline"]["delivery"]["sent"].update(think=True))
        assert audit().decision == "stable"
        endpoint.script = over_http(lambda item: not right(item))
        result = audit()
        assert "think was true, and is now not sent" in result.reason
        endpoint.script = over_http(right)
        needs_a_new_validation(result, cli)
