"""The ledger: every attempt to validate a judge, and every drift. Deleting a run leaves it be."""

from judgekit.schema.base import Model, Stored, Time
from judgekit.schema.choices import Sampling


class TriedCriterion(Model):
    """An attempt's digests for one criterion alone, which are the same among any others."""

    fingerprint: str
    verdicts: str | None
    gate: str
    labelled: str


class Attempt(Model):
    """One judge, tried once on one set of labels."""

    run: str
    time: Time
    judge: str
    fingerprint: str
    verdicts: str | None
    """A digest of them, which tells apart judges that share a name. `None` if calls failed."""
    decision: str
    look: int
    gate: str
    """A digest of the thresholds."""
    labelled: str
    """A digest of which items were labelled."""
    sketch: dict[int, int]
    """Hashes of a few ids and of their content: enough to know the set again once it has grown."""
    tuned: bool = False
    """Whether `improve` wrote the judge."""
    labels: dict[str, dict[int, int]] = {}
    """For each criterion, hashes of a few ids and the codes of their labels."""
    sampling: Sampling | None = None
    """How the items were picked, where the user said so."""
    models: tuple[str, ...] = ()
    """The hosted models in the judge, whose retirement ends it."""
    criteria: dict[str, TriedCriterion] = {}
    test: str | None = None
    """The last sample of the betting test that was replayed."""
    pool: str | None = None
    """A digest of that test's pool, by which it is known even if all its labels are deleted."""
    open_test: bool = False
    """The test had not decided, so nothing else could have let the judge pass."""


class Ledger(Stored):
    attempts: tuple[Attempt, ...] = ()
    drifts: dict[str, Time] = {}
    """By `drift_key`: when a judge was last found to have drifted, or then still not to pass."""
    new_drifts: dict[str, Time] = {}
    """Only the former, which is all that tells against a judge that it is a member of."""


class DevItems(Model):
    """Items that were on the dev side of a split."""

    digests: str
    sketch: dict[int, int] | None = None
    """Where they have no text: ids recur in unrelated sets, so this tells which set they are of."""


class DevHistory(Stored):
    sets: tuple[DevItems, ...] = ()
