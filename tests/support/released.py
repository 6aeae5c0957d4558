"""The projects in `tests/fixtures/format-1-judges`, and the judge that answered them."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.endpoint import verdict

FOLDER = Path(__file__).parents[1] / "fixtures/format-1-judges"
# These differ from run to run, or from machine to machine.
_PASSING = {"run", "certificate_run", "time", "latency", "rows"}
# No page of the manual named these keys. What they held is in the manifest and `changed.jsonl`.
_REMOVED = {
    *("arguments", "options", "judge_options", "follows", "found_unasked", "has_verdicts"),
    *("is_own_folder", "from_files", "moved_items", "dear"),
}


def answer(seen):
    """Reads GOOD and POOR in the outputs, and gets item 7 wrong."""
    prompt = seen.body["messages"][-1]["content"]
    prompt = prompt if isinstance(prompt, str) else prompt[0]["text"]
    is_good = (re.search("GOOD|POOR", prompt)[0] == "GOOD") != ("Question 7?" in prompt)
    if "<output_a>" in prompt:
        return verdict("A" if is_good else "B")
    if "GRADE" in prompt:
        return f"It is plain to see.\nGRADE: {'C' if is_good else 'I'}"
    if "How clear" in seen.text:
        return verdict("3" if is_good else "1")
    return verdict("pass" if is_good else "fail")


def requests_of(endpoint):
    """The distinct requests, exactly, in an order that does not depend on timing."""
    return sorted({json.dumps([seen.path, seen.body]) for seen in endpoint.requests})


def cache_keys(home):
    if not Path(home, "cache.sqlite").exists():
        return []
    with closing(sqlite3.connect(Path(home, "cache.sqlite"))) as cache:
        return sorted(key for (key,) in cache.execute("SELECT DISTINCT key FROM replies"))


def lasting(value):
    """A result without its times, ids and places, and with numbers to six decimals."""
    if isinstance(value, dict):
        return {key: lasting(entry) for key, entry in value.items() if key not in _PASSING}
    if isinstance(value, list):
        return [lasting(entry) for entry in value]
    if isinstance(value, str):
        return value.replace(f"{Path.cwd()}/", "")
    return round(value, 6) if isinstance(value, float) else value


def losses(later, earlier, where=""):
    """Where `later` lacks or alters something of `earlier`. It may have gained keys."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        kept = (key for key in earlier if key not in _REMOVED)
        pairs = [(key, later.get(key, "(absent)"), earlier[key]) for key in kept]
    elif where.endswith((".warnings", ".notes")):  # it may say more
        return [f"{where}: {each!r} is gone" for each in earlier if each not in later]
    elif where == ".next_command" and earlier is None:  # and give a step where it had none
        return []
    elif isinstance(earlier, list) and isinstance(later, list) and len(later) == len(earlier):
        pairs = zip(range(len(earlier)), later, earlier, strict=True)
    else:
        return [] if later == earlier else [f"{where}: {earlier!r} became {later!r}"]
    return [loss for key, new, old in pairs for loss in losses(new, old, f"{where}.{key}")]


def is_removed(path):
    return bool(_REMOVED & set(path.split(".")))
