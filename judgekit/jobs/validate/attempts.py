"""What earlier attempts on the same labels mean for this one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from judgekit.calibration.evaluation import Evaluation, Gates
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.certificates.issue import Candidate
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.schema.assessment import Attempts
from judgekit.schema.base import digest, now
from judgekit.schema.ledger import Attempt
from judgekit.store.ledger import read_ledger, record_attempts, record_drift


@dataclass(frozen=True)
class EarlierAttempts:
    labelled: LabelledItems
    subject: str
    """Names what this run looks at."""
    earlier: Sequence[Attempt]

    def look(self, tested: Candidate) -> int:
        """Looking again at the same labelled items is the same look; each top-up is the next."""
        fingerprint = tested.runner.instrument.fingerprint
        own = [attempt for attempt in self.earlier if attempt.fingerprint == fingerprint]
        same = [attempt.look for attempt in own if attempt.labelled == self.subject]
        known = same[0] if same else 1 + max((attempt.look for attempt in own), default=0)
        return max(known, 1 + self.labelled.top_ups)

    def tuning_look(self, chosen: JudgeRunner, first: JudgeRunner) -> int:
        """Each tuned judge that is compared with the `first` on these labels is one more look."""
        this, base = (chosen.instrument.fingerprint, self.subject), first.instrument.fingerprint
        tuned = (each for each in self.earlier if each.tuned and each.fingerprint != base)
        looks = dict.fromkeys([*((each.fingerprint, each.labelled) for each in tuned), this])
        return 1 + list(looks).index(this)

    def record(
        self, run: str, candidates: Sequence[Candidate], tried: Sequence[Evaluation]
    ) -> Attempts:
        """Add this run's attempts to the ledger, and count them together with the earlier."""
        attempts = [
            Attempt(
                run=run,
                time=now(),
                judge=evaluation.runner.title,
                fingerprint=evaluation.runner.instrument.fingerprint,
                verdicts=None if evaluation.incomplete else self._digest(evaluation),
                decision=evaluation.decision,
                look=evaluation.look,
                gate=_gate_digest(evaluation.gates),
                labelled=self.subject,
                sketch=self.labelled.fingerprint.sketch,
                tuned=bool(evaluation.runner.instrument.judge.fitted_on),
            )
            for evaluation in tried
        ]
        record_attempts(attempts)
        for tested, evaluation in zip(candidates, tried, strict=True):
            earlier = tested.earlier
            has_drifted = earlier and earlier.is_same_judge and earlier.certificate.drifted
            # The provider may yet roll back, which these replies would hide from the next attempt.
            if has_drifted and evaluation.decision in ("fail", "inconclusive"):
                record_drift(evaluation.runner.instrument.fingerprint, is_new=False)
        judges_tried = _count_judges([*self.earlier, *attempts])
        return Attempts(judges_tried=judges_tried, gate_changed=self.is_gate_changed(candidates))

    def is_gate_changed(self, candidates: Sequence[Candidate]) -> bool:
        """Whether a gate differs from those of the first run on these labels."""
        first = {each.gate for each in self.earlier if each.run == self.earlier[0].run}
        return bool(first) and any(_gate_digest(each.gates) not in first for each in candidates)

    def _digest(self, evaluation: Evaluation) -> str:
        rows = self.labelled.rows
        codes = b"".join(each.verdicts.code[rows].tobytes() for each in evaluation.comparisons)
        return sha256(codes).hexdigest()[:16]


def _count_judges(attempts: Sequence[Attempt]) -> int:
    """Other verdicts on the same items are another judge's, as from an edited file or function."""
    versions = {(each.fingerprint, each.labelled, each.verdicts) for each in attempts}
    counts = Counter((judge, items) for judge, items, verdicts in versions if verdicts)
    return sum(
        max((count for (judge, _), count in counts.items() if judge == fingerprint), default=1)
        for fingerprint in {attempt.fingerprint for attempt in attempts}
    )


def read_attempts(labelled: LabelledItems, stop_early: bool, seed: int) -> EarlierAttempts:
    # Stopping early looks at other subsets, which each seed draws anew: that is another look.
    subject = labelled.fingerprint.digest + (f" in stages, seed {seed}" if stop_early else "")
    related = [
        each for each in read_ledger().attempts if labelled.fingerprint.includes(each.sketch)
    ]
    return EarlierAttempts(labelled, subject, related)


def _gate_digest(gates: Gates) -> str:
    return digest([gate.model_dump() for gate in gates.values()])[:16]
