"""A certificate covers the code, the endpoints and the served models that it has seen."""

import importlib
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

import judgekit
from judgekit.schema.errors import CertificateError
from judgekit.store.certificates import read_certificate
from tests.support.changing import edit
from tests.support.direct import DirectEndpoint
from tests.support.endpoint import Answer
from tests.support.prebuilt import prebuilt
from tests.support.project import over_http, right, sums, write_sums

PATH = Path("certificates/judge.json")
ITEM = {"input": "1 + 1", "output": "It is 2."}
RULE = """\
def is_right(item):
    return f"is {int(item['input'].split()[0]) + 1}." in item["output"]
"""
HOUSE = "python:house:grade"


# So that a judge over HTTP passes on few items.
FEW, LOW_GATE = 15, {"min": {"kappa": 0.3}, "max": {"unanswered_rate": 0.3}}


@pytest.fixture(autouse=True)
def project(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write_sums(count=FEW)
    yield
    forget_modules()


def forget_modules():
    for name in [name for name in sys.modules if name.partition(".")[0] in ("house", "rules")]:
        del sys.modules[name]


def wrong(item):
    return not right(item)


def certify(judge, **options):
    options |= {"judge": judge, "name": "judge", "baseline_runs": 2, "report": False} | LOW_GATE
    assert judgekit.validate("sums", **options).decision == "pass"


def audit(**options):
    return judgekit.audit(PATH, trust=True, report=False, **options)


def score(first=100, **options):
    outputs = sums(2, first).drop(columns="human")
    return judgekit.score(outputs, trust=True, report=False, **{"certificate": PATH} | options)


@prebuilt
def certify_house():
    write_sums(count=FEW)
    Path("rules").mkdir()
    Path("rules/adding.py").write_text(RULE)
    Path("house.py").write_text(
        "def grade(item):\n    from rules.adding import is_right\n    return is_right(item)\n"
    )
    Path("app.py").write_text("import house\n")
    with patch.object(sys, "path", list(sys.path)):
        certify(HOUSE)
    forget_modules()


class TestCode:
    @pytest.fixture(autouse=True)
    def certified(self, project):
        certify_house()

    @pytest.mark.parametrize("file", ["house.py", "rules/adding.py"])
    def test_an_edit_is_refused_until_a_stable_audit(self, file):
        with judgekit.load_judge(PATH, trust=True) as running:
            assert running(ITEM).label == "pass"
            Path(file).write_text(Path(file).read_text() + "UNUSED = 1\n")
            refused = score()
            assert refused.decision == "refused"
            assert refused.next_command == f"judgekit audit {PATH} --trust"
            for use in (lambda: running(ITEM), lambda: judgekit.load_judge(PATH, trust=True)):
                with pytest.raises(CertificateError, match=r"code or weights of .*house"):
                    use()
            assert audit().decision == "stable"
            assert (score().calibrated, running(ITEM).label) == (True, "pass")

    def test_the_audit_runs_the_edited_code(self):
        Path("rules/adding.py").write_text(RULE.replace("return", "return not"))
        assert (audit().decision, score().decision) == ("drift", "refused")

    @pytest.mark.parametrize("was_covered", [False, True])
    def test_drift_of_an_edit_counts_only_against_a_certificate_that_covers_it(self, was_covered):
        Path("rules/adding.py").write_text(
            "import os\n"
            + RULE.replace("return", "return os.path.exists('wrong') != (").replace("]\n", "])\n")
        )
        if was_covered:
            assert audit().decision == "stable"
        committed = PATH.read_text()
        Path("wrong").touch()
        assert audit().decision == "drift"
        PATH.write_text(committed)
        assert "Another run found drift" in score().reason
        Path("rules/adding.py").write_text(RULE)
        assert score().calibrated != was_covered

    def test_code_that_it_does_not_import_and_line_ends_do_not_count(self):
        Path("app.py").write_text("import house\nRELEASE = 2\n")
        Path("rules/other.py").write_text("")
        Path("house.py").write_bytes(Path("house.py").read_bytes().replace(b"\n", b"\r\n"))
        assert score().calibrated

    def test_the_function_passed_whole_is_the_same_code(self):
        sys.path.insert(0, str(Path.cwd()))
        assert score(judge=importlib.import_module("house").grade).calibrated

    def test_a_certificate_without_digests_of_code_holds_while_nothing_is_edited(self):
        edit(PATH, lambda fields: [fields["baseline"].pop(key) for key in ("code", "endpoint")])
        assert score().calibrated
        Path("rules/adding.py").write_text(f"{RULE}UNUSED = 1\n")
        assert (score().decision, audit().decision) == ("refused", "stable")
        Path("app.py").write_text("")
        assert score().calibrated


def test_an_audit_in_a_notebook_covers_the_code_that_ran_and_not_a_later_edit():
    Path("house.py").write_text(RULE)
    sys.path.insert(0, str(Path.cwd()))
    module = importlib.import_module("house")
    certify(module.is_right)
    Path("house.py").write_text("def is_right(item):\n    return True\n")
    assert audit(judge=module.is_right).decision == "stable"
    assert score(judge=importlib.reload(module).is_right).decision == "refused"


def test_a_function_in_a_script_counts_with_what_it_calls_and_nothing_else():
    def script(rule, more=""):
        Path("run.py").write_text(f"{rule}def grade(item):\n    return is_right(item)\n{more}")
        exec(Path("run.py").read_text(), scope := {"__name__": "__main__"})
        return scope["grade"]

    certify(script(RULE))
    assert score(judge=script(RULE, "def other(): ...\n")).calibrated
    assert score(judge=script(RULE.replace("+ 1", "+ 2"))).decision == "refused"


class TestEndpoints:
    @pytest.fixture(autouse=True)
    def servers(self, project):
        with (
            DirectEndpoint(over_http(right)) as self.first,
            DirectEndpoint(over_http(right)) as self.second,
        ):
            self.there = {"api_base": self.second.url}
            yield

    def test_another_is_refused_until_a_stable_audit_of_it(self):
        certify("openai/j", api_base=self.first.url)
        assert score(api_base=f"{self.first.url}/").calibrated
        refused = score(**self.there)
        assert (refused.decision, self.second.requests) == ("refused", [])
        assert f"audit {PATH} --api-base {self.second.url}" in refused.next_command
        with pytest.raises(CertificateError, match="has not seen this judge at"):
            judgekit.load_judge(PATH, **self.there)
        assert (audit().decision, score(**self.there).decision) == ("stable", "refused")

        edit(PATH, lambda fields: fields.update(issued="2020-01-01T00:00:00Z", audits=[]))
        assert audit(**self.there).decision == "stable"
        assert score(**self.there).calibrated
        assert "overdue" in score().reason, "it says nothing of the first endpoint"

    @pytest.mark.parametrize("was_added", [False, True])
    def test_drift_at_another_never_withdraws_the_first(self, was_added):
        certify("openai/j", api_base=self.first.url)
        Path("candidate.yaml").write_text(f"model: openai/j\napi_base: {self.second.url}\n")
        if was_added:
            assert audit(judge="candidate.yaml").decision == "stable"
        self.second.script = over_http(wrong)
        result = audit(judge="candidate.yaml")
        assert (result.decision, result.endpoint) == ("drift", self.second.url)
        assert "--name certificates/judge--" in result.next_command
        assert read_certificate(PATH).drifted is None
        assert (score().calibrated, audit().decision) == (True, "stable")
        self.second.script = over_http(right)
        assert (audit(**self.there).decision, score(**self.there).decision) == ("drift", "refused")

    def test_a_validation_that_fails_at_another_leaves_the_first_alone(self):
        certify("openai/j", api_base=self.first.url)
        self.second.script = over_http(wrong)
        failed = judgekit.validate(
            "sums", judge="openai/j", name="judge", report=False, **self.there, **LOW_GATE
        )
        assert (failed.decision, score().calibrated) == ("fail", True)

    def test_drift_under_one_certificate_leaves_that_of_another_endpoint_standing(self):
        certify("openai/j", **self.there)
        other = PATH.rename(PATH.with_stem("other"))
        certify("openai/j", api_base=self.first.url)
        self.second.script = over_http(wrong)
        assert judgekit.audit(other, report=False).decision == "drift"
        assert (score().decision, score(certificate=other).decision) == ("scored", "refused")

    def test_one_from_the_environment_counts(self, monkeypatch):
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv("OPENAI_API_BASE", self.first.url)
        certify("openai/j")
        assert score().calibrated
        monkeypatch.setenv("OPENAI_API_BASE", self.second.url)
        assert score().decision == "refused"


def test_a_model_that_is_covered_for_one_member_is_not_for_another():
    routes = {"big": "big", "small": "small"}

    def gateway(seen):
        return Answer(over_http(right)(seen), model=routes[seen.body["model"]])

    with DirectEndpoint(gateway) as endpoint:
        panel = {"model": "panel/majority", "members": ["openai/big", "openai/small"]}
        certify(panel, api_base=endpoint.url)
        assert score().calibrated
        routes["big"] = "small"
        refused = score(200)
        assert (refused.decision, refused.unseen_models) == ("refused", ("small",))
        assert "replies for openai/big come from small" in refused.reason
        with judgekit.load_judge(PATH, trust=True) as running:
            with pytest.raises(CertificateError, match="for openai/big come from small"):
                running(input="300 + 1", output="It is 301.")
            assert audit().decision == "stable"
            assert running(input="300 + 1", output="It is 301.").label == "pass"
        assert score(200).calibrated
