"""What earlier attempts on the same labels mean for this one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from judgekit.calibration.evaluation import Evaluation, Gates
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.certificates.issue import Candidate
from judgekit.certificates.status import drift_key
from judgekit.judging.backends.hosted.cost import listing
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.schema.assessment import Attempts
from judgekit.schema.base import digest, instant
from judgekit.schema.findings import Finding
from judgekit.schema.ledger import Attempt
from judgekit.store.certificates import certificates_of
from judgekit.store.ledger import (
    known_attempts,
    read_ledger,
    record_attempts,
    record_drift,
    share_attempts,
)


@dataclass(frozen=True)
class EarlierAttempts:
    labelled: LabelledItems
    subject: str
    """Names what this run looks at."""
    earlier: Sequence[Attempt]
    rivals: Sequence[Attempt]
    """Those whose judges share the chance of a false pass with this run's."""
    certificate: Path
    """Beside which the attempts are shared."""

    def judges(self, candidates: Sequence[Candidate], tried: Sequence[Evaluation] = ()) -> int:
        """How many judges have had a chance on these labels, these included.

        One that was tried before counts again if its verdicts, once `tried`, prove to be others.
        """
        versions = [(each.fingerprint, each.labelled, each.verdicts) for each in self.rivals]
        versions += [
            (each.runner.instrument.fingerprint, self.subject, None) for each in candidates
        ]
        versions += [
            (each.runner.instrument.fingerprint, self.subject, self._digest(each)) for each in tried
        ]
        return max(_count_judges(versions), len(candidates))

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
        sketches = self.labelled.fingerprint.label_sketches
        attempts = [
            Attempt(
                run=run,
                time=instant(),
                judge=evaluation.runner.title,
                fingerprint=evaluation.runner.instrument.fingerprint,
                verdicts=self._digest(evaluation),
                decision=evaluation.decision,
                look=evaluation.look,
                gate=_gate_digest(evaluation.gates),
                labelled=self.subject,
                sketch=self.labelled.fingerprint.sketch,
                tuned=bool(evaluation.runner.instrument.judge.fitted_on),
                labels=dict(zip(self.labelled.references, sketches, strict=True)),
                sampling=self.labelled.sampling if self.labelled.is_declared else None,
                models=tuple(
                    each.instrument.judge.model
                    for each in evaluation.runner.leaves
                    if each.traits.billed
                ),
            )
            for evaluation in tried
        ]
        record_attempts(attempts)
        if self.labelled.split != "dev":
            share_attempts([*self.earlier, *attempts], self.certificate)
        for tested, evaluation in zip(candidates, tried, strict=True):
            earlier = tested.earlier
            has_drifted = earlier and earlier.is_same_judge and earlier.certificate.drifted
            # The provider may yet roll back, which these replies would hide from the next attempt.
            if has_drifted and evaluation.decision in ("fail", "inconclusive"):
                record_drift(drift_key(evaluation.runner), is_new=False)
        judges_tried = self.judges(candidates, tried)
        return Attempts(judges_tried=judges_tried, gate_changed=self.is_gate_changed(candidates))

    def forgotten_sampling(self) -> Iterator[Finding]:
        """A blocker, if these items are taken to be random and were last said not to be."""
        said = [each.sampling for each in self.earlier if each.sampling]
        if not self.labelled.is_declared and said and said[-1] != self.labelled.sampling:
            yield Finding.blocker(
                "sampling_forgotten",
                f"An earlier run said that these items were picked {said[-1]}. Give --sampling "
                f"{said[-1]} again, or --sampling random if that was wrong.",
            )

    def is_gate_changed(self, candidates: Sequence[Candidate]) -> bool:
        """Whether a gate differs from those of the first run on these labels."""
        first = {each.gate for each in self.earlier if each.run == self.earlier[0].run}
        return bool(first) and any(_gate_digest(each.gates) not in first for each in candidates)

    def _digest(self, evaluation: Evaluation) -> str | None:
        if evaluation.incomplete:
            return None
        rows = self.labelled.rows
        codes = b"".join(each.verdicts.code[rows].tobytes() for each in evaluation.comparisons)
        return sha256(codes).hexdigest()[:16]


def _count_judges(versions: Sequence[tuple[str, str, str | None]]) -> int:
    """From each attempt's fingerprint, labelled items and verdicts.

    Other verdicts on the same items are another judge's, as from an edited file or function.
    """
    counts = Counter((judge, items) for judge, items, verdicts in set(versions) if verdicts)
    return sum(
        max((count for (judge, _), count in counts.items() if judge == fingerprint), default=1)
        for fingerprint in {judge for judge, _, _ in versions}
    )


def read_attempts(
    labelled: LabelledItems, stop_early: bool, seed: int, certificate: Path
) -> EarlierAttempts:
    # Stopping early looks at other subsets, which each seed draws anew: that is another look.
    subject = labelled.fingerprint.digest + (f" in stages, seed {seed}" if stop_early else "")
    related = [each for each in known_attempts(certificate) if _is_on(labelled, each)]
    since = max(_endings(related, certificate), default=None)
    rivals = [
        each
        for each in related
        if each.verdicts and labelled.split != "dev" and not (since and each.time <= since)
    ]
    return EarlierAttempts(labelled, subject, related, rivals, certificate)


def _is_on(labelled: LabelledItems, attempt: Attempt) -> bool:
    """Whether it was on these items and one of these criteria, by its name or by its labels."""
    known = labelled.fingerprint
    same_labels = any(map(known.has_labels, attempt.labels.values()))
    if known.includes(attempt.sketch):
        return same_labels or not attempt.labels or bool({*attempt.labels} & {*labelled.references})
    return same_labels and not known.has_text


def _endings(attempts: Sequence[Attempt], certificate: Path) -> Iterator[datetime]:
    """When a judge that had passed drifted or was retired, and a successor had to be sought."""
    drifts = read_ledger().new_drifts
    passed = {each.fingerprint: each for each in attempts if each.decision == "pass"}
    for fingerprint, attempt in passed.items():
        certified = certificates_of(fingerprint, certificate).values()
        days = filter(None, (listing(model).get("deprecation_date") for model in attempt.models))
        times = (
            *(time for key, time in drifts.items() if key.startswith(fingerprint)),
            *(each.drifted for each in certified),
            *(datetime.fromisoformat(day).replace(tzinfo=UTC) for day in days),
        )
        yield from (time for time in times if time and time <= instant())


def _gate_digest(gates: Gates) -> str:
    return digest([gate.model_dump() for gate in gates.values()])[:16]
