"""What earlier attempts on the same labels mean for this one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from judgekit.schema.base import digest, now
from judgekit.schema.ledger import Attempt
from judgekit.schema.validation import Attempts
from judgekit.store.ledger import read_ledger, record_attempts, record_drift
from judgekit.workflows.evaluation import Evaluation
from judgekit.workflows.labelled import Study
from judgekit.workflows.validate.lineup import JudgeUnderTest


@dataclass(frozen=True)
class History:
    study: Study
    labelled: str
    """Names what this run looks at."""
    earlier: Sequence[Attempt]

    def look(self, tested: JudgeUnderTest) -> int:
        """Looking again at the same labelled items is the same look; each top-up is the next."""
        fingerprint = tested.candidate.instrument.fingerprint
        own = [attempt for attempt in self.earlier if attempt.fingerprint == fingerprint]
        same = [attempt.look for attempt in own if attempt.labelled == self.labelled]
        known = same[0] if same else 1 + max((attempt.look for attempt in own), default=0)
        return max(known, 1 + self.study.top_ups)

    def record(self, run: str, tried: Sequence[Evaluation]) -> Attempts:
        """Add this run's attempts to the ledger, and count them together with the earlier."""
        attempts = [
            Attempt(
                run=run,
                time=now(),
                judge=evaluation.tested.candidate.title,
                fingerprint=evaluation.tested.candidate.instrument.fingerprint,
                verdicts=None if evaluation.trial.incomplete else self._digest(evaluation),
                decision=evaluation.decision,
                look=evaluation.look,
                gate=digest([gate.model_dump() for gate in evaluation.tested.gates.values()])[:16],
                labelled=self.labelled,
                sketch=self.study.labelled.sketch,
            )
            for evaluation in tried
        ]
        record_attempts(attempts)
        for evaluation in tried:
            earlier = evaluation.tested.earlier
            # The provider may yet roll back, which these replies would hide from the next attempt.
            if earlier and earlier.drifted and evaluation.decision in ("fail", "inconclusive"):
                fingerprint = evaluation.tested.candidate.instrument.fingerprint
                if fingerprint == earlier.fingerprint:
                    record_drift(fingerprint)
        everything = [*self.earlier, *attempts]
        first_gates = {each.gate for each in everything if each.run == everything[0].run}
        return Attempts(
            judges_tried=_count_judges(everything),
            gate_changed=any(attempt.gate not in first_gates for attempt in attempts),
        )

    def _digest(self, evaluation: Evaluation) -> str:
        rows = self.study.labelled.rows
        codes = b"".join(
            each.verdicts.code[rows].tobytes() for each in evaluation.trial.comparisons
        )
        return sha256(codes).hexdigest()[:16]


def _count_judges(attempts: Sequence[Attempt]) -> int:
    """Other verdicts on the same items are another judge's, as from an edited file or function."""
    versions = {(each.fingerprint, each.labelled, each.verdicts) for each in attempts}
    counts = Counter((judge, items) for judge, items, verdicts in versions if verdicts)
    return sum(
        max((count for (judge, _), count in counts.items() if judge == fingerprint), default=1)
        for fingerprint in {attempt.fingerprint for attempt in attempts}
    )


def read_history(study: Study, stop_early: bool, seed: int) -> History:
    # Stopping early looks at other subsets, which each seed draws anew: that is another look.
    labelled = study.labelled.digest + (f" in stages, seed {seed}" if stop_early else "")
    related = [each for each in read_ledger().attempts if study.labelled.includes(each.sketch)]
    return History(study, labelled, related)
