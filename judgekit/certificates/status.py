"""Whether a certificate holds and, if not, why and what fixes it. It needs no dataset."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

from judgekit.certificates.baseline import code_of, endpoint_of
from judgekit.certificates.drift.anchors import is_whole
from judgekit.data.settings import load_rubric, read_judge
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.schema.base import now, updated
from judgekit.schema.certificate import ALLOWED_AUDITS, AuditDecision, Certificate
from judgekit.schema.errors import InputError, name_some
from judgekit.store.certificates import beside_certificate
from judgekit.store.ledger import read_ledger

RENEW = "Run `judgekit validate` again"
NEWER_LABELS = "Scoring is refused until a judge passes the gate on labels like those."
OWN_CERTIFICATE = "Use the certified endpoint, or validate this one under a name of its own."
_MOST_DAYS = 100_000  # any more could pass the last date that there is


@dataclass(frozen=True)
class Invalidity:
    reason: str
    """Why the certificate does not hold, and the way out, in sentences."""
    remedy: Literal["validate", "audit"] | None
    """The command that fixes it, where one can."""


@dataclass(frozen=True)
class CertificateStatus:
    certificate: Certificate
    path: Path
    runner: JudgeRunner
    """The judge that is about to be used under it."""

    def invalidity(self) -> Invalidity | None:
        """Why its verdicts may not be called calibrated now. `None`: the certificate holds."""
        certificate, path, runner = self.certificate, self.path, self.runner
        certified = certificate.instrument.judge
        if not runner.traits.live and certificate.identity == "measured":
            return Invalidity(
                f"{path} certifies {certified.title} as judgekit calls it, and nothing shows that "
                "recorded verdicts are that judge's. Give the outputs without verdicts.",
                None,
            )
        if void := self.why_void():
            # Another recorded judge has verdicts on these items, which are not the labelled ones.
            is_stranger = (
                not runner.traits.live and runner.instrument.judge.model != certified.model
            )
            return Invalidity(
                f"The fingerprint no longer matches: {void}. Go back to what was certified "
                f"({certified.title}), or run `judgekit validate` on the change.",
                None if is_stranger else "validate",
            )
        if settled := self.why_set_aside():
            # The certified labels would only pass again, and `validate` refuses them.
            needs_labels = certificate.withdrawn and certificate.withdrawn.on_other_items
            return Invalidity(settled, None if needs_labels else "validate")
        if failed := next((each.time for each in certificate.audits if each.failed_labels), None):
            return Invalidity(
                f"An audit found drift on {failed:%Y-%m-%d}: the judge failed its gate on fresh "
                f"labels, so {path} no longer holds. {NEWER_LABELS}",
                None,
            )
        if drifted := certificate.drifted or self._drifted_elsewhere():
            return Invalidity(
                f"{'An audit' if certificate.drifted else 'Another run'} found drift on "
                f"{drifted:%Y-%m-%d}, so {path} no longer describes this judge. {RENEW}.",
                "validate",
            )
        if uncovered := self._uncovered_endpoint() or self._uncovered_code():
            return uncovered
        if now() > self.audit_due:
            age, allowed = (time - self.here.last_checked for time in (now(), self.audit_due))
            return Invalidity(
                f"The audit is overdue: the judge was last checked {age.days:,} days ago, and the "
                f"certificate allows {allowed.days}. Run `judgekit audit` on {path}.",
                "audit",
            )
        return None

    @cached_property
    def other_endpoint(self) -> str | None:
        """The digest of the servers that the judge is reached at, unless the baseline's."""
        certificate, runner = self.certificate, self.runner
        if not (runner.traits.live and self.is_same_judge):
            return None
        endpoint = endpoint_of(runner)
        if certificate.baseline.endpoint:
            return None if endpoint == certificate.baseline.endpoint else endpoint
        then, today = (
            [(leaf.api_base or "").rstrip("/") for leaf in each.instrument.judge.leaves]
            for each in (certificate, runner)
        )
        return None if today == then else endpoint

    @cached_property
    def here(self) -> Certificate:
        """The certificate with the audits of the endpoint that the judge is reached at."""
        return self.certificate.at(self.other_endpoint)

    @property
    def addresses(self) -> str:
        """Where the judge is reached, in words."""
        named = dict.fromkeys(filter(None, (leaf.endpoint for leaf in self.runner.leaves)))
        return name_some(list(named)) or "its provider's own address"

    def _uncovered_endpoint(self) -> Invalidity | None:
        if not self.other_endpoint:
            return None
        if drifted := self.here.drifted:
            return Invalidity(
                f"An audit found drift at {self.addresses} on {drifted:%Y-%m-%d}, so {self.path} "
                f"does not cover that endpoint. {OWN_CERTIFICATE}",
                "validate",
            )
        if any(audit.decision == "stable" for audit in self.here.audits):
            return None
        return Invalidity(
            f"{self.path} has not seen this judge at {self.addresses}, where another model may "
            "have the same name. Run `judgekit audit` there: if that is stable, it covers this "
            "endpoint too.",
            "audit",
        )

    def _uncovered_code(self) -> Invalidity | None:
        certificate, runner = self.certificate, self.runner
        if not runner.traits.live:
            return None
        known = [each.code for each in self.here.covering if each.code]
        edited = [
            leaf.title
            for place, leaf in enumerate(runner.leaves)
            if leaf.code and not any(leaf.code in code[place : place + 1] for code in known)
        ]
        if not edited:
            return None
        if certificate.baseline.code:
            fault = f"The code or weights of {name_some(edited)} are not those that {self.path} saw"
        elif runner.traits.reads_files or runner.version() != certificate.baseline_of:
            fault = f"{self.path} does not show that the code of {name_some(edited)} is unchanged"
        else:
            return None
        return Invalidity(
            f"{fault}. Run `judgekit audit` on it: if that is stable, it covers this version too.",
            "audit",
        )

    @property
    def lacks_anchors(self) -> bool:
        """Whether the baseline leaves out the judge's repeats, or the members of a cascade."""
        baseline, runner = self.certificate.baseline, self.runner
        return runner.traits.live and (
            baseline.repeats != runner.instrument.repeats
            or baseline.runs[0].members.keys() != runner.anchored_members.keys()
        )

    @property
    def audit_due(self) -> datetime:
        """A rubric that is named later may bring the audit forward, but not put it off."""
        rubrics = (self.certificate.instrument.rubric, self.runner.instrument.rubric)
        days = min(rubric.audit_every_days for rubric in rubrics)
        return self.here.last_checked + timedelta(days=min(days, _MOST_DAYS))

    def uncovered_models(
        self, served_models: Iterable[str], member: str | None = None
    ) -> Invalidity | None:
        """Why replies from these served models are not covered. `None`: they are.

        `member` is the title of the leaf that they answered for: a model that is covered for one
        member is not thereby covered for another.
        """
        own = self._served_by_member.get(member or "")
        known = self.here.served_models if own is None else own
        unseen = sorted({model for model in served_models if model} - set(known))
        # A verdict file that named no model says nothing against one that does.
        if not unseen or (not known and self.certificate.identity == "declared"):
            return None
        whose = "" if own is None else f" for {member}"
        return Invalidity(
            f"The replies{whose} come from {name_some(unseen)}, and {self.path} has only seen "
            f"{name_some(known) or 'replies that name no model'}. Run `judgekit audit` on it: if "
            "that is stable, it covers this model too.",
            "audit",
        )

    @cached_property
    def coverage(self) -> Hashable:
        """Changes when the judge runs other code, or an audit covers another served model."""
        return code_of(self.runner), self.here.served_models, *self._served_by_member.items()

    @cached_property
    def _served_by_member(self) -> dict[str, tuple[str, ...]]:
        seen = [each.served.members for each in self.here.covering if each.served.members]
        known: dict[str, tuple[str, ...]] = {}
        for members in seen:
            for leaf, models in zip(self.runner.leaves, members, strict=False):
                known[leaf.title] = tuple(dict.fromkeys([*known.get(leaf.title, ()), *models]))
        # An audit that skips a cascade's member says nothing against the models seen before it.
        return {
            title: models
            for title, models in known.items()
            if models or self.certificate.baseline.served.members
        }

    @property
    def is_same_judge(self) -> bool:
        return self.runner.instrument.fingerprint == self.certificate.fingerprint

    def why_void(self) -> str | None:
        """What no longer matches the certificate's fingerprint, if anything."""
        certificate, path = self.certificate, self.path
        certified = certificate.instrument
        if _is_edited(certificate):
            return f"{path} was edited after it was issued"
        if not self.is_same_judge:
            with_judge = updated(certified, judge=self.runner.instrument.judge)
            part = "rubric" if with_judge.fingerprint == certificate.fingerprint else "judge"
            return f"the {part} is not the one that {path} certifies"
        sources = (
            (
                "rubric",
                certificate.rubric_file,
                lambda file: load_rubric(file).narrowed_like(certified.rubric),
            ),
            (
                "judge",
                certificate.judge_file,
                lambda file: read_judge(file).capped_like(certified.judge),
            ),
        )
        for part, relative, load in sources:
            file = beside_certificate(relative, path) if relative else None
            if not (file and file.is_file()):
                continue
            if updated(certified, **{part: load(file)}).fingerprint != certificate.fingerprint:
                return f"{file} has changed since {path} was issued"
        return None

    def why_no_audit(self) -> tuple[AuditDecision, str] | None:
        """An audit's decision and reason, where the history settles it without any call."""
        for audit in self.certificate.audits:
            if audit.decision == "drift":
                found = (
                    f"Drift was found on {audit.time:%Y-%m-%d}, and stands. {audit.reason or ''}"
                )
                advice = NEWER_LABELS if audit.failed_labels else f"{RENEW}."
                return "drift", f"{found.strip()} {advice}"
        if settled := self.why_set_aside():
            return ("drift" if self.certificate.drifted else "inconclusive"), settled
        if self.here.drifted and (uncovered := self._uncovered_endpoint()):
            return "drift", uncovered.reason
        if len(self.here.audits) >= ALLOWED_AUDITS:
            return "inconclusive", (
                f"The {ALLOWED_AUDITS} audits that share this certificate's error budget are "
                f"spent. {RENEW}, which starts a new baseline."
            )
        return None

    def can_continue(self, version: str) -> bool:
        """Whether its baseline and audits still describe the judge, which answers as `version`.

        A judge keeps its fingerprint from one version to the next, but an old baseline would read
        as drift.
        """
        certificate, withdrawn = self.certificate, self.certificate.withdrawn
        # One of its own audits withdraws it only when judgekit no longer asks as it did then.
        is_outdated = withdrawn and any(audit.run == withdrawn.run for audit in certificate.audits)
        return (
            self.is_same_judge
            and not (certificate.drifted or certificate.dated_ahead or is_outdated)
            and len(certificate.audits) < ALLOWED_AUDITS
            and not (self.other_endpoint or self.lacks_anchors or self._uncovered_code())
            and self.runner.replies_since == certificate.replies_since
            # Recorded verdicts speak for themselves, whatever else in their file has changed.
            and (certificate.baseline_of == version or not self.runner.traits.live)
        )

    def why_set_aside(self) -> str | None:
        """What only a new validation fixes, other than a drift that an audit of it found."""
        if withdrawn := self.certificate.withdrawn:
            labels = ", on newer labels" if withdrawn.on_other_items else ""
            return (
                f"{self.path} was withdrawn on {withdrawn.time:%Y-%m-%d}, as {withdrawn.reason} "
                f"(run {withdrawn.run}). {RENEW}{labels}."
            )
        if ahead := self.certificate.dated_ahead:
            return (
                f"{self.path} is dated {ahead:%Y-%m-%d}, which lies ahead, so nothing shows when "
                f"the judge was last checked. Check this machine's clock. {RENEW} if that is right."
            )
        return None

    def _drifted_elsewhere(self) -> datetime | None:
        """Under another certificate of this judge or of a member, or another copy of this one."""
        certificate = self.certificate
        if certificate.identity != "measured":
            return None
        covered = [code_of(self.runner), *(each.code for each in self.here.covering)]
        known = last_drift(self.runner, {code for leaves in covered for code in leaves if code})
        fresh_since = max(certificate.issued, certificate.replies_since or certificate.issued)
        return known if known and known > fresh_since else None


def last_drift(runner: JudgeRunner, code: Collection[str] | None = None) -> datetime | None:
    """That this home knows of, in a live judge or in one of its live members."""
    if not runner.traits.live:
        return None
    ledger = read_ledger()
    own, *members = (each for each in runner.walk() if each.traits.live)
    of_members = (drift_in(ledger.new_drifts, each, code) for each in members)
    return max(filter(None, (drift_in(ledger.drifts, own, code), *of_members)), default=None)


def drift_key(runner: JudgeRunner) -> str:
    """What the ledger knows a drift by: the judge, its endpoint, and the code that drifted."""
    code = filter(None, code_of(runner))
    return " ".join([runner.instrument.fingerprint, endpoint_of(runner), *code])


def drift_in(
    drifts: Mapping[str, datetime], runner: JudgeRunner, code: Collection[str] | None = None
) -> datetime | None:
    """The judge's latest at its endpoint. What a key does not name, it holds for all of.

    With `code`, only a drift of those versions counts. Cached replies are distrusted after any,
    since the cause may be a member that the versions share.
    """
    if not drifts:
        return None
    judge = [runner.instrument.fingerprint, endpoint_of(runner)]
    times = (
        time
        for key, time in drifts.items()
        if (parts := key.split())[:2] in (judge, judge[:1])
        and (code is None or all(each in code for each in parts[2:]))
    )
    return max(times, default=None)


def check_intact(certificate: Certificate, path: Path) -> None:
    runs = [run for each in (None, *certificate.endpoints) for run in certificate.at(each).runs]
    if _is_edited(certificate):
        fault = "its judge or rubric was edited after it was issued"
    elif not is_whole(certificate.baseline, runs, certificate.instrument.rubric):
        fault = "its anchor verdicts are damaged"
    else:
        return
    raise InputError(f"{path}: {fault}. Restore the file, or run `judgekit validate` again.")


def _is_edited(certificate: Certificate) -> bool:
    return certificate.instrument.fingerprint != certificate.fingerprint
