"""What `git add -A` stages of the home folder, and of the user's own files."""

import shutil
import subprocess
from pathlib import Path

import pytest

from judgekit.store.cache import ReplyCache
from judgekit.store.files import cache_path
from tests.support.scoring import judged, score, table

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def staged():
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "-A"], check=True)
    return set(subprocess.check_output(["git", "ls-files"], text=True).split())


def run():
    score(table(*judged((20, "pass", None))))


def write(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")


@pytest.mark.parametrize("home", [".judgekit", "state/judges"])
def test_nothing_of_a_new_home_is_staged(home, monkeypatch):
    monkeypatch.setenv("JUDGEKIT_HOME", home)
    run()
    assert list(Path(home, "runs").iterdir()) and staged() == set()


def test_a_home_that_exists_is_ignored_from_its_next_run_on():
    write(".judgekit/cache.sqlite.lock", ".judgekit/history/judge.html")
    run()
    assert staged() == set()


@pytest.mark.parametrize("home", [".", "evals"])
def test_the_users_own_files_in_the_home_stay_visible(home, monkeypatch):
    monkeypatch.setenv("JUDGEKIT_HOME", home)
    run()
    own = {Path(home, name).as_posix() for name in ("app.py", "runs/best/log", "samples/a.json")}
    write(*own)
    assert staged() - {".gitignore"} == own


def test_the_users_own_rules_are_kept_and_added_to_once(monkeypatch):
    monkeypatch.setenv("JUDGEKIT_HOME", ".")
    write("app.py", "debug.log")
    Path(".gitignore").write_text("*.log")
    run()
    run()
    assert staged() == {"app.py", ".gitignore"}
    assert Path(".gitignore").read_text().count("/cache.sqlite") == 1


def test_a_home_that_only_a_cache_made_is_ignored():
    cache = ReplyCache(cache_path())
    cache.fresh_scope("service")
    assert cache_path().exists() and staged() == set()
    cache.close()
