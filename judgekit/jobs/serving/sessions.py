"""The session of a loaded judge, which is replaced at a renewal and in a forked process."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from judgekit.certificates.status import CertificateStatus
from judgekit.jobs.judges import open_session
from judgekit.judging.backends.budget import Budget
from judgekit.judging.session import Session
from judgekit.options import LoadOptions


@dataclass
class SharedSession:
    """Open until its last user has released it. The caller holds a lock around each method."""

    session: Session
    _covers: object
    _resources: ExitStack
    _users: int = 1

    @classmethod
    def open(cls, status: CertificateStatus, options: LoadOptions, budget: Budget) -> Self:
        with ExitStack() as resources:
            session = replace(resources.enter_context(open_session(options)), budget=budget)
            status.runner.check(pd.DataFrame({"id": []}), session)
            return cls(session, _covered(status), resources.pop_all())

    def serves(self, status: CertificateStatus) -> bool:
        """False once the certificate covers other code or models."""
        return self._covers == _covered(status)

    def acquire(self) -> Self:
        self._users += 1
        return self

    def release(self) -> None:
        self._users -= 1
        if not self._users:
            self._resources.close()


def _covered(status: CertificateStatus) -> object:
    return status.certificate.run, status.coverage
