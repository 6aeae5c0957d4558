"""The result of `validate`."""

from collections.abc import Callable, Iterator
from typing import Literal, Self

from judgekit.schema.assessment import BEST_FIRST, Attempts, CriterionResult
from judgekit.schema.base import Model, updated
from judgekit.schema.calling import Usage
from judgekit.schema.choices import Sampling
from judgekit.schema.dataset import LabelledBy
from judgekit.schema.estimate import Difference, Estimate
from judgekit.schema.findings import Finding, GateDecision
from judgekit.schema.paraphrases import ParaphraseProbe
from judgekit.schema.results import Result


class AltTest(Model):
    """The alternative annotator test of Calderon et al. (2025), with all criteria pooled."""

    epsilon: float
    raters: int
    winning_rate: float
    advantage_probability: Estimate
    passed: bool


class JudgeResult(Model):
    """One judge over all criteria."""

    judge: str
    rubric: str
    fingerprint: str
    decision: GateDecision | Literal["incomplete"]
    certificate: str | None = None
    recorded: bool = False
    """Known only from a file of verdicts."""
    needs_trust: bool = False
    """Whether using its certificate takes `--trust`."""
    look: int = 1
    """1 for the first look at this judge on these items; one more with each top-up of labels."""
    stopped_early_at: int | None = None
    usage: Usage
    masked: dict[str, int] = {}
    alt_test: AltTest | None = None


class ItemVerdict(Model):
    """An item to learn from."""

    id: str
    judge: str
    criterion: str
    reference: str
    verdict: str
    before: str | None = None
    """The verdict of the run that this one is compared with."""
    reasoning: str | None = None
    """It may quote the item, so it is stored apart, in `reasons.jsonl`."""


class Edit(Model):
    """One judge on one criterion, against an earlier run on the same items."""

    run: str
    judge: str
    earlier_judge: str
    criterion: str
    n: int
    fixed: tuple[ItemVerdict, ...]
    broke: tuple[ItemVerdict, ...]
    difference: Difference
    """In kappa: this run less the earlier."""


class ValidationResult(Result):
    command: Literal["validate"] = "validate"
    decision: GateDecision | Literal["incomplete", "dry-run"]
    dataset: str
    unlabelled: int = 0
    """Items that `labels sample` could still draw."""
    has_texts: bool = True
    """Whether the items have anything to show a rater."""
    labelled_by: LabelledBy = "human"
    sampling: Sampling = "random"
    split: Literal["dev", "test"] | None = None
    """A run on `dev` is exploratory, and never certifies."""
    results: tuple[CriterionResult, ...] = ()
    judges: tuple[JudgeResult, ...] = ()
    differences: tuple[Difference, ...] = ()
    calls_made: int = 0
    paid: float | None = None
    """US dollars for `calls_made`: every judge's, probes and baselines too. `None` if unknown."""
    cheapest_passing: str | None = None
    certifiable: dict[str, tuple[str, ...]] = {}
    """Where no judge passes: by judge, the criteria on which `--criterion` would certify it."""
    left_out_criteria: tuple[str, ...] = ()
    """Those that `--criterion` did not name."""
    attempts: Attempts = Attempts()
    groups: int | None = None
    """How many the labelled items fall in, where some share one."""
    unlabelled_groups: int | None = None
    """How many more groups the unlabelled items have."""
    left_out: int = 0
    """Items that a judge was tuned on, and the others of their groups."""
    errors: tuple[ItemVerdict, ...] = ()
    """On dev: the first of the best judge's disagreements."""
    against: tuple[Edit, ...] = ()
    paraphrases: tuple[ParaphraseProbe, ...] = ()
    paraphraser_usage: Usage | None = None

    def ranked(self) -> list[JudgeResult]:
        """Best first: by decision, then by each judge's weakest criterion."""
        weakest = {
            row.judge: row.weakness for row in sorted(self.results, key=lambda r: r.weakness)
        }
        found = (judge for judge in self.judges if judge.judge in weakest)
        return sorted(found, key=lambda j: (BEST_FIRST.index(j.decision), weakest[j.judge]))

    @property
    def best(self) -> str | None:
        """The judge to go on with: the cheapest that passes, else the first in rank."""
        return self.cheapest_passing or next((judge.judge for judge in self.ranked()), None)

    @property
    def criterion_findings(self) -> Iterator[Finding]:
        """The findings in the rows of the best judge and any certified one, with their subjects."""
        best, seen = self.best, set()
        certified = (each.judge for each in self.judges if each.certificate)
        for judge in dict.fromkeys([best, *certified]):
            rows = [row for row in self.results if row.judge == judge]
            for name, finding in ((row.criterion, each) for row in rows for each in row.findings):
                is_general = all(finding in other.findings for other in rows)
                criterion = None if is_general else name
                if (key := (finding.message, criterion)) not in seen:
                    seen.add(key)
                    yield updated(
                        finding, judge=None if judge == best else judge, criterion=criterion
                    )

    @property
    def listed_items(self) -> list[ItemVerdict]:
        return [*self.errors, *(item for edit in self.against for item in edit.fixed + edit.broke)]

    def with_listed_items(self, change: Callable[[ItemVerdict], ItemVerdict]) -> Self:
        def each(items: tuple[ItemVerdict, ...]) -> tuple[ItemVerdict, ...]:
            return tuple(map(change, items))

        edits = (updated(e, fixed=each(e.fixed), broke=each(e.broke)) for e in self.against)
        return updated(self, errors=each(self.errors), against=tuple(edits))

    def without_reasoning(self) -> Self:
        return self.with_listed_items(lambda item: updated(item, reasoning=None))


class TunedValidation(Result):
    """The part of an `improve` result that makes its run usable as a validation."""

    command: Literal["improve"] = "improve"
    judge_file: str | None = None
    rubric_file: str | None = None
    """`None` where the rubric is as it was."""
    validation: ValidationResult | None = None
    """The chosen judge against the gate, on the test split."""
