"""The certificate's thresholds on probes, held again: plain anchors do not show such a change."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.metrics import PROBE_METRICS
from judgekit.calibration.evaluation import Evaluation, Gates, evaluate, preview_evaluation
from judgekit.calibration.groups import find_groups
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.outcome_codes import ABSENT, outcomes
from judgekit.calibration.slices import check_slices
from judgekit.certificates.drift.anchors import decode
from judgekit.jobs.audit.inputs import AuditInputs
from judgekit.judging.session import Session
from judgekit.schema.assessment import GateCheck
from judgekit.schema.base import updated
from judgekit.schema.calling import Preview
from judgekit.schema.certificate import ALLOWED_AUDITS


@dataclass(frozen=True)
class GatedProbes:
    inputs: AuditInputs
    gates: Gates

    @classmethod
    def of(cls, inputs: AuditInputs) -> "GatedProbes | None":
        """`None` where no probe is gated, and for a replacement, which its validation probes."""

        def probed(side: dict[str, float] | None) -> dict[str, float]:
            return {key: value for key, value in (side or {}).items() if key in PROBE_METRICS}

        gates = {
            name: updated(gate, min=probed(gate.min), max=probed(gate.max))
            for name, gate in inputs.certificate.gates.items()
        }
        if inputs.is_replacement or not any(gate.min or gate.max for gate in gates.values()):
            return None
        check_slices(inputs.dataset.items, [name for one in gates.values() for name in one.slices])
        return cls(inputs, gates)

    def preview(self, session: Session) -> Preview | None:
        """The probes' calls on the anchors, which are certain."""
        return preview_evaluation(self.inputs.runner, self._anchors, self.gates, session)

    def run(self, session: Session) -> list[Evaluation]:
        """On the anchors and, where they are too few to tell, on every labelled item.

        The last one decides.
        """
        first, dataset = self._evaluate(self._anchors, session), self.inputs.dataset
        checks = [check for row in first.results for check in row.gate if is_probe(check)]
        is_told = any(check.decision == "fail" for check in checks) or all(map(_clears, checks))
        if (
            first.incomplete
            or is_told
            or dataset.labels["id"].nunique() <= len(self.inputs.anchors)
        ):
            return [first]
        return [first, self._evaluate(self._labelled(dataset.items, dataset.labels), session)]

    def _evaluate(self, labelled: LabelledItems, session: Session) -> Evaluation:
        # A false fail would withdraw the certificate, so all its audits share one error rate.
        return evaluate(self.inputs.runner, labelled, self.gates, session, judges=ALLOWED_AUDITS)

    @property
    def _anchors(self) -> LabelledItems:
        """With the references that the certificate keeps, since an audit needs no labels."""
        certificate, anchors = self.inputs.certificate, self.inputs.anchors
        labels = []
        for criterion in certificate.instrument.rubric.criteria:
            codes = decode(certificate.baseline.references[criterion.name], criterion)
            rows = anchors[["id"]].assign(
                criterion=criterion.name,
                rater="certified",
                label=np.take(outcomes(criterion), codes),
            )
            labels.append(rows[codes != ABSENT])
        return self._labelled(anchors, pd.concat(labels, ignore_index=True))

    def _labelled(self, items: pd.DataFrame, labels: pd.DataFrame) -> LabelledItems:
        rubric = self.inputs.certificate.instrument.rubric
        return LabelledItems.of(items, labels, rubric.criteria, find_groups(items, rubric.show))


def is_probe(check: GateCheck) -> bool:
    return check.metric in PROBE_METRICS


def _clears(check: GateCheck) -> bool:
    """Whether its 95% interval lies on the right side of the threshold."""
    if (estimate := check.estimate) is None:
        return False
    if check.side == "min":
        return estimate.low >= check.threshold
    return estimate.high <= check.threshold
