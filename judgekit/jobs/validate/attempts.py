"""What earlier attempts on the same labels mean for this one."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from judgekit.calibration.evaluation import Evaluation, Gates
from judgekit.calibration.gate.sequential import Looks
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.fingerprint import LabelFingerprint, fingerprint_labels
from judgekit.certificates.issue import Candidate
from judgekit.certificates.status import drift_key
from judgekit.judging.backends.hosted.cost import listing
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.schema.assessment import Attempts
from judgekit.schema.base import digest, instant
from judgekit.schema.findings import Finding
from judgekit.schema.ledger import Attempt, TriedCriterion
from judgekit.store.certificates import FOLDER, certificates_of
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
    left_out: Collection[str] = ()
    """The rubric's criteria that this run does not test."""
    stages: str = ""
    """The end of `subject`, which says how the run stops early."""

    @property
    def other_criteria(self) -> int:
        """How many criteria might have been picked in place of these: now, or after a look."""
        seen = (len(each.labels) - len(self.labelled.references) for each in self.rivals)
        return max([len(self.left_out), *seen])

    def chances(self, candidates: Sequence[Candidate], tried: Sequence[Evaluation] = ()) -> int:
        """Among how many the chance of a false pass is shared.

        The criteria that are tested must all pass, so they are one chance, and each other criterion
        is one more. That is the step-up rule of Hochberg (1988).
        """
        return self.judges(candidates, tried) * (1 + self.other_criteria)

    def judges(self, candidates: Sequence[Candidate], tried: Sequence[Evaluation] = ()) -> int:
        """How many judges have had a chance on these labels, these included.

        One that was tried before counts again if its verdicts, once `tried`, prove to be others.
        """
        today = [self._trial(each.runner, each.gates) for each in candidates]
        today += [self._trial(each.runner, each.gates, each) for each in tried]
        trials = [*map(_Trial.of, self.rivals), *today]
        return max(_count_judges(trials), len(candidates))

    def looks(self, tested: Candidate) -> Looks:
        """Looking again at the same labelled items is the same look; each top-up is the next."""
        today = self._trial(tested.runner, tested.gates)
        own = [attempt for attempt in self.earlier if today.is_same_judge(_Trial.of(attempt))]
        same = [attempt for attempt in own if today.has_items_of(_Trial.of(attempt))]
        return Looks(self.labelled, tested.runner.title, own, same)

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
                criteria=self._trial(evaluation.runner, evaluation.gates, evaluation).criteria,
                **evaluation.test_entry,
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
                sampling=said[-1],
            )

    def is_gate_changed(self, candidates: Sequence[Candidate]) -> bool:
        """Whether a gate differs from those of the first run on these labels."""
        first = [each for each in self.earlier if each.run == self.earlier[0].run]

        def had(attempt: Attempt, gates: Gates) -> bool:
            shared = attempt.criteria.keys() & gates.keys()
            alike = [attempt.criteria[c].gate == _gate_digest({c: gates[c]}) for c in shared]
            return attempt.gate == _gate_digest(gates) or (bool(alike) and all(alike))

        return bool(first) and not all(any(had(a, c.gates) for a in first) for c in candidates)

    def _trial(
        self, runner: JudgeRunner, gates: Gates, evaluation: Evaluation | None = None
    ) -> "_Trial":
        decided = evaluation.comparisons if evaluation and not evaluation.incomplete else ()
        codes = {each.criterion.name: each.verdicts.code for each in decided}
        criteria = {
            name: TriedCriterion(
                fingerprint=runner.instrument.fingerprint_on(name)[:16],
                verdicts=_checksum(codes[name][labels.rows].tobytes()) if codes else None,
                gate=_gate_digest({name: gates[name]}),
                labelled=labels.digest + self.stages,
            )
            for name, labels in self._labels.items()
        }
        verdicts = self._digest(evaluation) if evaluation else None
        return _Trial(runner.instrument.fingerprint, self.subject, verdicts, criteria)

    @cached_property
    def _labels(self) -> dict[str, LabelFingerprint]:
        items, references = self.labelled.items, self.labelled.references
        if len(references) == 1:
            return dict.fromkeys(references, self.labelled.fingerprint)
        return {name: fingerprint_labels(items, [each]) for name, each in references.items()}

    def _digest(self, evaluation: Evaluation) -> str | None:
        if evaluation.incomplete:
            return None
        rows = self.labelled.rows
        codes = b"".join(each.verdicts.code[rows].tobytes() for each in evaluation.comparisons)
        return _checksum(codes)


class _Trial(NamedTuple):
    """What tells one try from another. The fields are those of an `Attempt`."""

    fingerprint: str
    labelled: str
    verdicts: str | None
    criteria: dict[str, TriedCriterion]

    @classmethod
    def of(cls, attempt: Attempt) -> "_Trial":
        return cls(attempt.fingerprint, attempt.labelled, attempt.verdicts, attempt.criteria)

    @property
    def asked(self) -> frozenset[str]:
        return frozenset(each.fingerprint for each in self.criteria.values())

    def is_same_judge(self, other: "_Trial") -> bool:
        """Also where one was asked only some of the other's criteria."""
        fewer, more = sorted((self.asked, other.asked), key=len)
        return self.fingerprint == other.fingerprint or (bool(fewer) and fewer <= more)

    def has_items_of(self, other: "_Trial") -> bool:
        mine, its = ({(c, t.labelled) for c, t in one.criteria.items()} for one in (self, other))
        return self.labelled == other.labelled or mine <= its


def _count_judges(trials: Sequence[_Trial]) -> int:
    """Other verdicts on the same items are another judge's, as from an edited file or function."""
    by_fingerprint = {each.fingerprint: each for each in sorted(trials, key=lambda t: len(t.asked))}
    widest = sorted(by_fingerprint.values(), key=lambda each: -len(each.asked))
    seen: dict[str, dict[object, set[str | None]]] = {}
    for trial in trials:
        known = by_fingerprint[trial.fingerprint]
        judge = next(each.fingerprint for each in widest if each.is_same_judge(known))
        versions = seen.setdefault(judge, {})
        versions.setdefault((trial.fingerprint, trial.labelled), set()).add(trial.verdicts)
        for each in trial.criteria.values():
            versions.setdefault((each.fingerprint, each.labelled), set()).add(each.verdicts)
    return sum(max(len(each - {None}) or 1 for each in own.values()) for own in seen.values())


def _checksum(codes: bytes) -> str:
    return sha256(codes).hexdigest()[:16]


def read_attempts(
    labelled: LabelledItems, stop_early: bool, seed: int, tested: Candidate, pool: str = ""
) -> EarlierAttempts:
    # Stopping early looks at other subsets, which each seed draws anew: that is another look.
    stages = f" in stages, seed {seed}" if stop_early else ""
    subject, certificate = labelled.fingerprint.digest + stages, tested.path
    left_out = tested.runner.instrument.rubric.left_out
    related = attempts_on(labelled, pool, certificate, left_out)
    since = max(_endings(related, certificate), default=None)
    rivals = [
        each
        for each in related
        if each.verdicts and labelled.split != "dev" and not (since and each.time <= since)
    ]
    return EarlierAttempts(labelled, subject, related, rivals, certificate, left_out, stages)


def attempts_on(
    labelled: LabelledItems,
    pool: str = "",
    certificate: Path = FOLDER / "any.json",
    left_out: Collection[str] = (),
) -> list[Attempt]:
    """Those on these labels, and those that replayed a test on their pool or on this `pool`."""
    pools = {pool, *(each.part.pool for each in labelled.tests)}
    known = known_attempts(certificate)
    return [each for each in known if each.pool in pools or _is_on(labelled, each, left_out)]


def _is_on(labelled: LabelledItems, attempt: Attempt, left_out: Collection[str]) -> bool:
    """Whether it was on these items and one of these criteria, by its name or by its labels."""
    if attempt.labels and attempt.labels.keys() <= {*left_out}:
        return False  # however alike their labels are, those criteria have their own share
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
