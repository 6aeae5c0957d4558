"""Every reply that was paid for, in one SQLite file that several processes may share."""

import errno
import json
import secrets
import sqlite3
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from weakref import WeakSet

from filelock import FileLock

from judgekit.schema.base import FORMAT
from judgekit.schema.calling import Reply, Ticket
from judgekit.schema.errors import IncompleteError, InputError, JudgekitError
from judgekit.store.files import make_folder
from judgekit.store.forks import before_fork, no_fork
from judgekit.store.migrations import upgrade_cache

_RESUMABLE_SECONDS = 24 * 3600
_RESUMABLE_BATCH_SECONDS = 7 * 24 * 3600  # older replies no longer tell how the judge is today
_LOCK_WAIT_SECONDS = 60
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE replies (
    scope TEXT NOT NULL, key TEXT NOT NULL, reply TEXT NOT NULL, PRIMARY KEY (scope, key)
);
CREATE TABLE uses (
    item TEXT NOT NULL, scope TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (scope, key, item)
) WITHOUT ROWID;
CREATE TABLE unfinished (purpose TEXT PRIMARY KEY, scope TEXT NOT NULL, started REAL NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_END_TICKET = "DELETE FROM tickets WHERE scope = ? AND key = ?"
_NOTE_USE = "INSERT OR IGNORE INTO uses VALUES (?, ?, ?)"
_OF_FILE = "\x1f"  # between a row number and its file's checksum


def _of_file(sha256: str) -> str:
    return _OF_FILE + sha256[:12]


class ReplyCache:
    """The file is opened, and made, on first use. Its `user_version` is its format."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._connection: sqlite3.Connection | None = None
        self._in_use = threading.RLock()
        self.disowned: frozenset[str] = frozenset()

    def disown(self, served_models: Iterable[str]) -> None:
        """From now on, a reply of these models is dropped when it is asked for."""
        self.disowned |= set(served_models)

    def scoped(self, name: str, rows_of: str | None = None) -> "ScopedCache":
        """The replies stored under `name`, which never mix with those of another scope."""
        return ScopedCache(self, name, _of_file(rows_of) if rows_of else "")

    def fresh_scope(self, purpose: str) -> str:
        """A scope that no finished run has used.

        An interrupted run gets its own back for a day, or a week if it has a batch out.
        """
        with self.transaction() as database:
            database.execute(
                """DELETE FROM unfinished WHERE started < ? OR (started < ? AND NOT EXISTS (
                SELECT 1 FROM tickets WHERE instr(tickets.scope, unfinished.scope)))""",
                (time.time() - _RESUMABLE_BATCH_SECONDS, time.time() - _RESUMABLE_SECONDS),
            )
            database.execute(
                "INSERT OR IGNORE INTO unfinished VALUES (?, ?, ?)",
                (purpose, secrets.token_hex(8), time.time()),
            )
            found = database.execute("SELECT scope FROM unfinished WHERE purpose = ?", (purpose,))
            return str(found.fetchone()[0])

    def finish_scope(self, purpose: str) -> None:
        """The next `fresh_scope` for this purpose starts anew."""
        with self.transaction() as database:
            database.execute("DELETE FROM unfinished WHERE purpose = ?", (purpose,))

    def forget(self, item_ids: Iterable[str], spared: Iterable[str] = ()) -> int:
        """Erase from the disk every reply that these items used. Returns how many there were.

        `spared` has the checksums of files whose rows of these numbers are other items.
        """
        if not self.path.exists():
            return 0
        ids = {
            "ids": json.dumps(list(item_ids)),
            "spared": json.dumps(list(map(_of_file, spared))),
            "mark": _OF_FILE,
        }
        theirs = """(scope, key) IN (SELECT scope, key FROM uses
            WHERE substr(item, 1, instr(item || :mark, :mark) - 1) IN (
                SELECT value FROM json_each(:ids))
            AND substr(item, instr(item || :mark, :mark)) NOT IN (
                SELECT value FROM json_each(:spared)))"""
        with self.transaction() as database:
            erased = database.execute(f"DELETE FROM replies WHERE {theirs}", ids).rowcount
            database.execute(f"DELETE FROM uses WHERE {theirs}", ids)
            database.commit()
            # Deleted rows linger in free pages and in the write-ahead log.
            database.execute("VACUUM")
            busy, _, _ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if busy:
            raise IncompleteError(
                f"{self.path}: another process is reading the reply cache, so forgotten text "
                "is still on the disk. Run the same command again when it has ended."
            )
        return erased

    def close(self) -> None:
        with no_fork(), self._in_use:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Commits on leaving, and rewords whatever goes wrong with the file."""
        try:
            with no_fork(), self._in_use:
                if self._connection is None:
                    self._connection = self._open()
                    _opened.add(self)
                with self._connection:
                    yield self._connection
        except (sqlite3.Error, OSError, ValueError) as error:
            raise self._explain(error) from error

    def _open(self) -> sqlite3.Connection:
        make_folder(self.path.parent)
        database = sqlite3.connect(
            self.path, _LOCK_WAIT_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False
        )
        try:
            # SQLite does not wait its turn when two processes switch on the log at once.
            with FileLock(f"{self.path}.lock"):
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT:
                    raise InputError(
                        f"{self.path}: this reply cache has format {version}, and this judgekit "
                        f"reads format {FORMAT}. Upgrade judgekit, or set JUDGEKIT_HOME to "
                        "another folder."
                    )
                database.execute("PRAGMA journal_mode = WAL")
                database.execute("PRAGMA synchronous = NORMAL")  # a commit outlives kill -9
                if version == 0:
                    database.executescript(_TABLES)
                upgrade_cache(database)
        except BaseException:
            database.close()
            raise
        return database

    def _explain(self, error: Exception) -> JudgekitError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        if full or code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return IncompleteError(
                f"{self.path}: cannot store replies ({error}). If the disk is full, free some "
                "space; the same command then resumes with the replies stored so far."
            )
        if code == sqlite3.SQLITE_BUSY:
            return IncompleteError(
                f"{self.path}: another process keeps the reply cache locked. "
                "The same command resumes when it has ended."
            )
        if isinstance(error, OSError) or code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
            return InputError(
                f"{self.path}: cannot open the reply cache for writing ({error}). "
                "Set JUDGEKIT_HOME to a folder that you may write to."
            )
        cause = "a stored reply is unreadable" if isinstance(error, ValueError) else error
        return InputError(
            f"{self.path}: the reply cache is damaged ({cause}). Restore it, or move it away to "
            "start an empty one; its calls will then be made again. Runs and certificates stay."
        )


_opened: WeakSet[ReplyCache] = WeakSet()


def _close_all() -> None:
    """SQLite's file locks do not survive a fork. Each cache opens again at its next use."""
    for opened in list(_opened):
        opened.close()


before_fork(_close_all)


@dataclass(frozen=True)
class ScopedCache:
    """One scope of a `ReplyCache`: replies by the digest of their request."""

    cache: ReplyCache
    scope: str
    of_file: str = ""
    """Follows each item's id, where that is only a row number."""

    def get(self, key: str, item: str) -> Reply | None:
        """The stored reply, if any; notes that `item` uses it, so that it can be forgotten."""
        use = (item + self.of_file, self.scope, key)
        with self.cache.transaction() as database:
            rows = database.execute(
                """SELECT reply, item FROM replies LEFT JOIN uses
                ON item = ? AND uses.scope = replies.scope AND uses.key = replies.key
                WHERE replies.scope = ? AND replies.key = ?""",
                use,
            ).fetchall()
            if not rows:
                return None
            stored, known_use = rows[0]
            if known_use is None:
                database.execute(_NOTE_USE, use)
            reply = Reply.model_validate(json.loads(stored))
        if reply.served_model in self.cache.disowned:
            self.drop(key)
            return None
        return reply

    def put(self, key: str, reply: Reply, items: Sequence[str]) -> None:
        """Store a reply so that it outlives the process. The first one stored for a key stays."""
        row = (self.scope, key, json.dumps(reply.model_dump(exclude_unset=True)))
        with self.cache.transaction() as database:
            database.execute("INSERT OR IGNORE INTO replies VALUES (?, ?, ?)", row)
            uses = [(item + self.of_file, self.scope, key) for item in items]
            database.executemany(_NOTE_USE, uses)

    def drop(self, key: str) -> None:
        """Make way for a new reply."""
        with self.cache.transaction() as database:
            database.execute("DELETE FROM replies WHERE scope = ? AND key = ?", (self.scope, key))

    def confirm(self, keys: Collection[str], time: float) -> None:
        """Note that the judge still answered like these replies at this time."""
        with self.cache.transaction() as database:
            database.executemany(
                """UPDATE replies SET reply = json_set(reply, '$.time', json(?))
                WHERE scope = ? AND key = ?""",
                ((repr(time), self.scope, key) for key in keys),
            )

    def tickets(self) -> dict[str, Ticket]:
        """By key, the calls that are out in a batch."""
        read = cache(Ticket.model_validate_json)
        with self.cache.transaction() as database:
            rows = database.execute(
                """SELECT key, ticket, reply IS NOT NULL FROM tickets
                LEFT JOIN replies USING (scope, key) WHERE scope = ?""",
                (self.scope,),
            ).fetchall()
            if ended := [(self.scope, key) for key, _, answered in rows if answered]:
                database.executemany(_END_TICKET, ended)
            return {key: read(ticket) for key, ticket, answered in rows if not answered}

    def keep_ticket(self, keys: Sequence[str], ticket: Ticket | None) -> None:
        """Note that these calls are in this batch, or no longer in any."""
        with self.cache.transaction() as database:
            if ticket:
                stored = ticket.model_dump_json()
                rows = ((self.scope, key, stored) for key in keys)
                database.executemany("INSERT OR REPLACE INTO tickets VALUES (?, ?, ?)", rows)
                return
            database.executemany(_END_TICKET, ((self.scope, key) for key in keys))
            # The day in which a run resumes starts when its batch has ended.
            resumed = (time.time(), self.scope)
            database.execute("UPDATE unfinished SET started = ? WHERE instr(?, scope)", resumed)

    def keys_stamped(self, stamp: str, most: int) -> set[str]:
        """The keys, in any scope, of the replies with this `Reply.stamp`."""
        with self.cache.transaction() as database:
            rows = database.execute(
                """SELECT DISTINCT key FROM replies
                WHERE json_valid(reply) AND json_extract(reply, '$.stamp') = ? LIMIT ?""",
                (stamp, most),
            )
            return {key for (key,) in rows}
