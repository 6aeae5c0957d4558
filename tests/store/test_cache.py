import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from judgekit.schema.calling import Reply
from judgekit.schema.errors import IncompleteError, InputError
from judgekit.store.cache import ReplyCache

PATH = Path("home/cache.sqlite")
REPLY = Reply(
    content="Oui, c'est ça \0",
    probabilities={"pass": 0.25, "fail": 0.75},
    cost=0.1,
    sent={"temperature": 0.0},
    left_out=("seed",),
)


@pytest.fixture
def cache():
    with closing(ReplyCache(PATH)) as opened:
        yield opened


def on_disk():
    return b"".join(path.read_bytes() for path in PATH.parent.iterdir())


@pytest.mark.parametrize("reply", [REPLY, Reply(content=None, finish_reason="too_long")])
def test_a_reply_is_there_for_others_as_soon_as_it_is_put(cache, reply):
    cache.scoped("a").put("key", reply, ["1"])
    with closing(ReplyCache(PATH)) as other:
        assert other.scoped("a").get("key", "1") == reply
        assert other.scoped("a").get("other key", "1") is None
        assert other.scoped("b").get("key", "1") is None


def test_a_fresh_scope_is_resumed_until_it_is_finished_or_a_day_old(cache, monkeypatch):
    first = cache.fresh_scope("audit")
    cache.close()
    assert cache.fresh_scope("audit") == first != cache.fresh_scope("baseline")
    cache.finish_scope("audit")
    second = cache.fresh_scope("audit")
    tomorrow = time.time() + 24 * 3600 + 1
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert len({first, second, cache.fresh_scope("audit")}) == 3


def test_forgetting_removes_the_bytes_in_every_scope(cache):
    for number in range(300):
        cache.scoped("").put(f"key {number}", Reply(content="ordinary " * 50), [str(number)])
    cache.scoped("").put("shared", Reply(content="private " * 2000), ["twin"])
    cache.scoped("").get("shared", "patient-7")
    cache.scoped("audit").put("own", Reply(content="private"), ["patient-7"])
    assert b"private" in on_disk()
    with closing(ReplyCache(PATH)) as other:  # while the first stays open, and so keeps the log
        assert other.forget(["patient-7", "unknown"]) == 2
    assert b"private" not in on_disk()
    assert b"patient-7" not in on_disk()
    assert cache.scoped("").get("key 7", "7").content.startswith("ordinary")


def test_forgetting_makes_no_cache(cache):
    assert cache.forget(["1"]) == 0
    assert not PATH.parent.exists()


def test_writers_that_start_at_once_lose_nothing(cache):
    def write(writer):
        with closing(ReplyCache(PATH)) as own:
            for number in range(50):
                own.scoped("").put(f"{writer} {number}", REPLY, ["1"])
                own.scoped("").put(f"everyone's {number}", REPLY, ["1"])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    assert cache.forget(["1"]) == 7 * 50


def test_a_newer_format_is_refused_and_left_alone(cache):
    cache.scoped("").put("key", REPLY, ["1"])
    cache.close()
    with closing(sqlite3.connect(PATH)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute("PRAGMA user_version = 2")
    before = on_disk()
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        cache.scoped("").get("key", "1")
    assert on_disk() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"not a database" * 100,
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole.replace(b'{"content"', b"\0" * 10),
    ],
    ids=["foreign", "torn", "overwritten reply"],
)
def test_a_damaged_cache_says_what_to_do(cache, damage):
    cache.scoped("").put("key", REPLY, ["1"])
    cache.close()
    PATH.write_bytes(damage(PATH.read_bytes()))
    with pytest.raises(InputError, match=r"cache.sqlite: the reply cache is damaged.*move it away"):
        cache.scoped("").get("key", "1")


def test_a_full_disk_is_incomplete_and_keeps_what_was_stored(cache):
    cache.scoped("").put("first", REPLY, ["1"])
    with cache.transaction() as database:
        database.execute("PRAGMA max_page_count = 1")  # SQLite's own way to run out of room
    with pytest.raises(IncompleteError, match="disk is full"):
        cache.scoped("").put("second", Reply(content="long " * 5000), ["2"])
    assert cache.scoped("").get("first", "1") == REPLY
    assert cache.scoped("").get("second", "2") is None


def test_a_home_that_is_no_folder_is_bad_input(cache):
    PATH.parent.write_text("a file")
    with pytest.raises(InputError, match="JUDGEKIT_HOME"):
        cache.scoped("").get("key", "1")
