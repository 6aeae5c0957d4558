"""A certificate's status, kept current while a service runs without being read for every call."""

import threading
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from judgekit.certificates.renewal import remedy_command
from judgekit.certificates.status import CertificateStatus, Invalidity
from judgekit.jobs.judges import certified_runner
from judgekit.judging.judges.registry import runner_for
from judgekit.options import CallOptions
from judgekit.schema.base import now
from judgekit.schema.errors import CertificateError, InputError
from judgekit.schema.judge import JudgeLike
from judgekit.store.certificates import beside_certificate, read_certificate
from judgekit.store.ledger import ledger_path

_LONGEST_UNCHECKED = timedelta(minutes=1)  # for whatever a status rests on that is not watched


class _Snapshot(NamedTuple):
    status: CertificateStatus
    invalidity: Invalidity | None
    stamps: dict[Path, object]
    until: datetime


class CertificateWatch:
    """Looks again as soon as a file behind the status changes, or an audit falls due."""

    def __init__(self, path: Path, judge: JudgeLike | None, options: CallOptions) -> None:
        self.path = path.absolute()  # not resolved: a deployment may point a link at a new file
        self._judge, self._options = judge, options
        self._lock = threading.Lock()
        self._found = self._look()

    def holding(self) -> CertificateStatus:
        """Raises `CertificateError` unless the certificate holds."""
        with self._lock:
            found = self._found
            if now() >= found.until or any(
                _stamp(file) != was for file, was in found.stamps.items()
            ):
                try:
                    found = self._found = self._look()
                except InputError as error:
                    raise CertificateError(str(error)) from error
        if found.invalidity:
            raise self.refusal(found.status, found.invalidity)
        return found.status

    def refusal(self, status: CertificateStatus, invalidity: Invalidity) -> CertificateError:
        remedy = remedy_command(status, invalidity, self._judge, self._options)
        return CertificateError(f"{invalidity.reason}\n  {remedy}" if remedy else invalidity.reason)

    def _look(self) -> _Snapshot:
        # Each file is stamped before it is read, so that a change in between is seen next time.
        started, path = now(), self.path
        stamps = {file: _stamp(file) for file in (path, ledger_path())}
        certificate = read_certificate(path)
        for name in filter(None, (certificate.rubric_file, certificate.judge_file)):
            file = beside_certificate(name, path)
            stamps[file] = _stamp(file)
        if runner_for(certificate.instrument).traits.reads_files:
            raise InputError(
                f"{path} certifies recorded verdicts, so there is no judge to call. Validate the "
                "judge with --judge, or give its verdicts to `judgekit score`."
            )
        runner = certified_runner(certificate, path, self._options, self._judge)
        status = CertificateStatus(certificate, path, runner)
        for leaf in runner.leaves if status.is_same_judge else ():
            stamps |= {file: _stamp(file) for file in leaf.source_files.values()}
        until = started + _LONGEST_UNCHECKED
        if started <= status.audit_due:
            until = min(until, status.audit_due)
        return _Snapshot(status, status.invalidity(), stamps, until)


def _stamp(file: Path) -> object:
    with suppress(OSError):
        found = file.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns
    return None
