"""Imports point one way, and the quick paths import nothing slow."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import judgekit
import judgekit.cli
from judgekit.judging.judges.hosted import HostedRunner
from judgekit.judging.judges.registry import KINDS
from tests.support.project import sums

PACKAGE = Path(judgekit.__file__).parent
# In each folder, imports point down its list. Names on one line do not import one another.
LAYERS = {
    "": [
        "cli integrations",
        "api",
        "arguments",
        "results",
        "labeling",
        "jobs",
        "certificates",
        "report",
        "calibration",
        "judging data",
        "store",
        "stats commands",
        "options",
        "schema",
    ],
    "jobs": [
        "reports runs init",
        "labels improve history",
        "monitor",
        "validate audit score serving",
        "judges labelled_items run_writer write_back",
        "dev_items",
    ],
    "jobs.validate": ["report", "result"],
    "jobs.improve": ["report run", "fitting"],
    "jobs.labels": ["page sheets", "goals"],
    "jobs.audit": ["report run", "result"],
    "jobs.score": ["report run", "settling", "releases", "correction"],
    "certificates": ["issue", "drift"],
    "report": ["render", "blocks"],
    "calibration": ["evaluation", "diagnostics", "gate", "labels agreement"],
    "judging": ["judges", "prompts backends", "blinding"],
    "judging.backends": ["hosted"],
    "data": ["tidy public", "platforms", "importers", "spans", "traces", "formats"],
}


@pytest.fixture(scope="module")
def imports():
    return [
        (".".join(path.relative_to(PACKAGE).with_suffix("").parts), node.module[9:])
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("judgekit.")
    ]


@pytest.mark.parametrize("folder", LAYERS)
def test_imports_point_down_only(folder, imports):
    depth = {name: at for at, line in enumerate(LAYERS[folder]) for name in line.split()}
    prefix = f"{folder}." if folder else ""
    inside = [
        [module.removeprefix(prefix).split(".")[0] for module in pair] + [pair]
        for pair in imports
        if all(module.startswith(prefix) for module in pair)
    ]
    assert inside
    wrong = [
        pair
        for source, target, pair in inside
        if source != target and {source, target} <= set(depth) and depth[target] <= depth[source]
    ]
    assert wrong == []


def test_every_folder_has_a_layer():
    listed = {f"{folder}.{name}".strip(".") for folder in LAYERS for name in names_in(folder)}
    packages = {".".join(p.parent.relative_to(PACKAGE).parts) for p in PACKAGE.rglob("__init__.py")}
    assert packages - listed == {""}


def names_in(folder):
    return " ".join(LAYERS[folder]).split()


def test_only_the_judges_and_the_schema_know_the_kinds_of_judge():
    names = "|".join(kind.__name__ for kind in (HostedRunner, *KINDS.values()))
    prefixes = "|".join(map(re.escape, KINDS))
    asking = re.compile(rf"judge\.backend\b|\b({names}|kind_of)\b|startswith\(.({prefixes})")
    sources = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    found = [name for name, path in sources.items() if asking.search(path.read_text())]
    assert found and all(name.startswith(("judging/judges/", "schema/")) for name in found)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"pandas", "numpy", "pydantic"}),
        (["validate", "sums.csv"], {"matplotlib", "scipy.stats", "sklearn"}),
    ],
)
def test_quick_paths_import_nothing_slow(arguments, unwanted):
    sums().assign(judge=lambda table: table["human"]).to_csv("sums.csv", index=False)
    command = [sys.executable, "-X", "importtime", PACKAGE.parent / "cli.py", *arguments]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & (unwanted | {"litellm", "torch", "flask", "distributed"})


def test_the_public_names_all_resolve():
    assert all(getattr(judgekit, name).__doc__ for name in judgekit.__all__)
