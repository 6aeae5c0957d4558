"""No score is calibrated under a judge that the latest evidence shows to be bad or changed.

The machines keep their own account of what each command was shown, and never ask a certificate.
"""

import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import judgekit
from judgekit.certificates.status import CertificateStatus
from judgekit.jobs.judges import certified_runner
from judgekit.judging.backends.function import PythonFunction
from judgekit.judging.judges.function import FunctionRunner
from judgekit.options import CallOptions
from judgekit.schema import base
from judgekit.schema.errors import InputError
from judgekit.store.certificates import read_certificate
from tests.support.changing import serve
from tests.support.project import RUBRIC, sums

COUNT = 45
JUDGE = "python:promised:grade"
OUTPUTS = sums(4, first=900).drop(columns="human")
MONTH = timedelta(days=30, minutes=1)
GATE = {"min": {"kappa": 0.1}, "max": {"unanswered_rate": 0.5}, "report": False}
NAMES = st.sampled_from(["one", "two"])
KINDS = st.sampled_from(["right", "other", "lenient", "reversed"])
# Which models the raters agree with, by whether they have reversed their labels.
GOOD = {False: ("right", "other"), True: ("reversed",)}


@dataclass
class Vouched:
    """What the evidence behind one certificate has shown."""

    kind: str
    checked: datetime
    served: set
    against: str | None = None
    code: set = field(default_factory=set)
    elsewhere: "Vouched | None" = None
    """What audits of the second endpoint have shown."""


class World(RuleBasedStateMachine):
    count = COUNT

    def __init__(self):
        super().__init__()
        self.patch, self.ahead = pytest.MonkeyPatch(), timedelta()
        self.patch.chdir(tempfile.mkdtemp(dir="."))
        self.patch.setenv("JUDGEKIT_HOME", "first")
        clock = type("Clock", (), {"now": lambda zone: datetime.now(zone) + self.ahead})
        self.patch.setattr(base, "datetime", clock)
        self.model = serve(self.patch)
        self.model.one_in = 4
        self.items, self.reversed, self.vouched = sums(self.count), False, {}
        Path("rubric.yaml").write_text(RUBRIC)
        self.save()

    def teardown(self):
        self.patch.undo()

    def labels(self, reversed_):
        labels = self.items["human"].map({"pass": "fail", "fail": "pass"} if reversed_ else str)
        return self.items[["id"]].assign(label=labels)

    def save(self):
        self.items.drop(columns="human").to_csv("items.csv", index=False)
        self.labels(self.reversed).to_csv("human.csv", index=False)

    def run(self, job, *arguments, **options):
        """The result, or `None` where the input is refused."""
        self.ahead += timedelta(seconds=2)
        try:
            return job(*arguments, **options)
        except InputError:
            return None

    def validated(self, name, **options):
        files = {"items": "items.csv", "human": "human.csv", "rubric": "rubric.yaml"}
        return self.run(judgekit.validate, name=name, **files, **GATE, **options)

    def holds(self, name):
        path = Path(f"certificates/{name}.json")
        certificate = read_certificate(path)
        runner = certified_runner(certificate, path, CallOptions(trust=True))
        return CertificateStatus(certificate, path, runner).invalidity() is None

    @rule(kind=KINDS)
    def change_the_model(self, kind):
        self.model.kind = kind

    @rule()
    def correct_the_labels(self):
        self.reversed = not self.reversed
        self.save()

    @rule()
    def move_home(self):
        other = "second" if os.environ["JUDGEKIT_HOME"] == "first" else "first"
        self.patch.setenv("JUDGEKIT_HOME", other)

    @rule()
    def clone(self):
        """Only what is committed goes along: no cache, no runs and no ledger of the home's."""
        for home in ("first", "second"):
            shutil.rmtree(home, ignore_errors=True)

    @rule(days=st.sampled_from([20, 40]))
    def let_time_pass(self, days):
        self.ahead += timedelta(days=days)

    @invariant()
    def a_certificate_holds_only_on_the_latest_evidence(self):
        for name, vouched in self.vouched.items():
            if self.holds(name):
                assert vouched.against is None
                assert base.now() - vouched.checked <= MONTH


class CalledJudge(World):
    """Its code is in a file, and it is reached at the first endpoint unless a rule says not."""

    failed_labels = frozenset()

    def __init__(self):
        super().__init__()
        self.second_kind, self.endpoint = "right", None
        self.scored, self.began = [], {}
        self.patch.setattr(sys, "path", list(sys.path))
        self.patch.setattr(FunctionRunner, "endpoint", property(lambda _: self.endpoint))
        self.edit_the_code(0)

    @contextmanager
    def at_the_second_endpoint(self):
        first, self.model.kind = self.model.kind, self.second_kind
        self.endpoint = "http://second.invalid"  # only a name: the judge is a function
        try:
            with self.patch.context() as patch:
                patch.setattr(PythonFunction, "identity", "second")  # its own cached replies
                yield
        finally:
            self.model.kind, self.endpoint = first, None

    @initialize()
    def begin(self):
        self.validate("one")

    def saw_the_model(self, calls_before):
        """A whole pass of fresh calls speaks against every certificate of another model."""
        if self.model.calls - calls_before < COUNT:
            return False
        for vouched in self.vouched.values():
            if vouched.kind != self.model.kind:
                vouched.against = f"fresh calls came from {self.model.kind}"
        return True

    @rule(name=NAMES)
    def validate(self, name):
        before, began = self.model.calls, base.instant()
        result = self.validated(name, judge=JUDGE, baseline_runs=2)
        if result is None:
            assert self.reversed in self.failed_labels
            return
        self.saw_the_model(before)
        if result.decision == "fail":
            for vouched in self.vouched.values():
                vouched.against = "a validation failed"
        if result.decision != "pass":
            return
        assert self.reversed not in self.failed_labels
        if self.model.calls - before >= 2 * COUNT:
            self.vouched[name] = Vouched(self.model.kind, base.now(), {self.model.name})
            self.vouched[name].code.add(self.code)
            self.began[name] = began
            assert self.holds(name)
        vouched = self.vouched[name]
        if vouched.against == "a validation failed":
            vouched.against = None
        vouched.served |= set(result.verdicts().get("served_model", ()))
        assert vouched.kind in GOOD[self.reversed]
        agreement = result.results[0].metrics["agreement"].value
        assert (agreement == 1) == (vouched.kind != "other"), "the figures are of that model"

    @rule(name=NAMES, with_labels=st.sampled_from([False, False, True]))
    def audit(self, name, with_labels):
        if name not in self.vouched:
            return
        before, path = self.model.calls, f"certificates/{name}.json"
        human = self.labels(self.reversed) if with_labels else None
        result = self.run(judgekit.audit, path, human=human, trust=True, report=False)
        if result is None or not self.saw_the_model(before):
            assert result is None or result.decision != "stable"
            return
        vouched = self.vouched[name]
        if result.gate_decision == "fail":
            self.failed_labels |= {vouched.kind == "reversed"}
            vouched.against = "fresh labels failed"
        elif result.decision == "stable":
            assert vouched.kind == self.model.kind
            vouched.checked = base.now()
            vouched.served.add(self.model.name)
            vouched.code.add(self.code)

    @rule(name=NAMES)
    def score(self, name):
        if name not in self.vouched:
            return
        outputs = sums(2, first=1000 + self.model.calls).drop(columns="human")
        options = {"certificate": f"certificates/{name}.json", "trust": True, "report": False}
        result = judgekit.score(outputs, **options)
        covered = self.model.name in {None, *self.vouched[name].served}
        assert result.calibrated == (self.holds(name) and covered)

    @rule()
    def score_uncalibrated(self):
        """Each model's replies on these outputs stay in the cache."""
        judged = {"judge": JUDGE, "rubric": "rubric.yaml", "uncalibrated": True, "report": False}
        assert not self.run(judgekit.score, OUTPUTS, **judged).calibrated
        self.scored.append((base.instant(), self.model.kind))

    @rule(name=NAMES)
    def gate_the_outputs(self, name):
        """Their verdicts are those of a model that answered since this certificate's baseline."""
        if name not in self.vouched:
            return
        options = {"certificate": f"certificates/{name}.json", "trust": True, "report": False}
        result = self.run(judgekit.score, OUTPUTS, **options)
        self.scored.append((base.instant(), self.model.kind))
        if result.calibrated:
            kinds = {kind for time, kind in self.scored if time > self.began[name]}
            items = OUTPUTS.to_dict("records")
            models = [replace(self.model, kind=kind) for kind in kinds]
            possible = [[each.passes(item) for item in items] for each in models]
            assert (result.scores()["label"] == "pass").tolist() in possible

    @rule(code=st.integers(0, 2))
    def edit_the_code(self, code):
        self.code = code
        Path("promised.py").write_text(f"from tests.support.changing import grade\nEDIT = {code}\n")

    @rule()
    def edit_code_that_the_judge_does_not_import(self):
        held = [self.holds(name) for name in self.vouched]
        Path("app.py").write_text(f"import promised\nCALLS = {self.model.calls}\n")
        assert [self.holds(name) for name in self.vouched] == held

    @rule(kind=KINDS)
    def change_the_second_endpoint(self, kind):
        self.second_kind = kind

    @rule(name=NAMES)
    def audit_the_second_endpoint(self, name):
        if name not in self.vouched:
            return
        vouched, held = self.vouched[name], [self.holds(each) for each in self.vouched]
        with self.at_the_second_endpoint():
            result = self.run(judgekit.audit, f"certificates/{name}.json", trust=True, report=False)
            if result and result.results:
                there = vouched.elsewhere or Vouched(vouched.kind, base.now(), set())
                vouched.elsewhere = there
                assert (result.decision == "stable") == (self.second_kind == vouched.kind)
                if result.decision == "stable":
                    there.checked = base.now()
                    there.code.add(self.code)
                else:
                    there.against = "it judged differently"
        assert [self.holds(each) for each in self.vouched] == held

    @invariant()
    def it_holds_only_for_code_and_endpoints_that_were_checked(self):
        for name, vouched in self.vouched.items():
            assert self.code in vouched.code or not self.holds(name)
            with self.at_the_second_endpoint():
                if self.holds(name):
                    there = vouched.elsewhere
                    assert there and there.against is None and vouched.against is None
                    assert self.code in there.code | vouched.code
                    assert base.now() - there.checked <= MONTH

    @rule(name=st.sampled_from(["v1", "v2"]))
    def rename_the_model(self, name):
        self.model.name = name

    @rule(row=st.integers(0, COUNT - 1))
    def mend_a_typo(self, row):
        self.items.loc[row, "output"] += " Sure."
        self.save()


class RecordedRunner(World):
    count = 2 * COUNT  # a single baseline run needs more anchors to tell every two models apart

    def __init__(self):
        super().__init__()
        self.files, self.shown, self.overtaken = [], {}, set()

    @initialize()
    def begin(self):
        self.validate("one", None)

    def judge_now(self):
        """No two files are the same: each gets one more item of its own wrong."""
        passes = [self.model.passes(item) for item in self.items.to_dict("records")]
        passes[len(self.files)] ^= True
        file = f"{len(self.files)}.csv"
        verdicts = self.items[["id"]].assign(label=["pass" if each else "fail" for each in passes])
        verdicts.to_csv(file, index=False)
        self.files.append(Vouched(self.model.kind, base.now(), set()))
        return len(self.files) - 1

    @rule(name=NAMES, again=st.none() | st.integers(0, 3))
    def validate(self, name, again):
        """On new verdicts, or on a file that was certified before and has gained a blank line."""
        old = sorted(self.shown)
        number = self.judge_now() if again is None else old[again % len(old)]
        with Path(f"{number}.csv").open("a") as file:
            file.write("\n")
        result = self.validated(name, verdicts=f"{number}.csv")
        if result is None:
            assert number in self.overtaken
        elif result.decision == "pass":
            given = self.files[number]
            assert number not in self.overtaken and given.kind in GOOD[self.reversed]
            checked = self.shown.setdefault(number, given.checked)
            self.vouched[name] = Vouched(given.kind, checked, {number})
            assert self.holds(name) or again is not None
        elif name in self.vouched:
            self.spoke_against(name, number, result.decision == "fail")

    def spoke_against(self, name, number, failed):
        vouched = self.vouched[name]
        if failed:
            vouched.against = "its verdicts failed or drifted"
        if self.files[number].kind != vouched.kind:
            self.overtaken |= vouched.served

    @precondition(lambda self: self.vouched)
    @rule(name=NAMES, fresh=st.booleans())
    def audit(self, name, fresh):
        name = name if name in self.vouched else "one"
        vouched, number = self.vouched[name], self.judge_now() if fresh else None
        verdicts = f"{number}.csv" if fresh else None
        path = f"certificates/{name}.json"
        result = self.run(judgekit.audit, path, verdicts=verdicts, report=False)
        if fresh and result.decision == "stable":
            vouched.checked = base.now()
            self.shown |= dict.fromkeys(vouched.served, vouched.checked)
        elif fresh and result.results:
            self.spoke_against(name, number, result.decision == "drift")

    @rule(name=NAMES)
    def score(self, name):
        if name in self.vouched:
            options = {"certificate": f"certificates/{name}.json", "report": False}
            assert judgekit.score(verdicts="0.csv", **options).calibrated == self.holds(name)


@pytest.mark.parametrize("machine", [CalledJudge, RecordedRunner])
@pytest.mark.parametrize(
    ("examples", "steps"), [(2, 12), pytest.param(30, 30, marks=pytest.mark.slow)]
)
def test_no_score_is_calibrated_against_the_latest_evidence(machine, examples, steps):
    chosen = settings(
        max_examples=examples,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(0)(lambda: machine()), settings=chosen)
