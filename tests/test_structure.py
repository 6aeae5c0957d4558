"""Imports point one way, and the quick paths import nothing slow."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import judgekit
import judgekit.cli
from judgekit.api import Calls
from judgekit.schema.calling import CallOptions
from tests.support.project import sums

PACKAGE = Path(judgekit.__file__).parent
LAYERS = [
    ["cli"],
    ["api"],
    ["results"],
    ["labeling"],
    ["report"],
    ["workflows"],
    ["calibration", "judging", "data", "store"],
    ["stats"],
    ["schema"],
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}


def test_imports_point_down_only():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())) if part in DEPTH else ():
            if isinstance(node, ast.ImportFrom) and node.module.startswith("judgekit."):
                target = node.module.split(".")[1]
                if target != part and DEPTH[target] <= DEPTH[part]:
                    wrong.append(f"{path.relative_to(PACKAGE)} imports {node.module}")
    assert wrong == []


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"pandas", "numpy", "pydantic"}),
        (["validate", "sums.csv", "--no-report"], {"matplotlib", "scipy.stats", "sklearn"}),
        (["validate", "sums.csv"], {"scipy.stats", "sklearn"}),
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


@pytest.mark.parametrize("job", ["validate", "audit", "score"])
def test_the_command_line_and_python_share_their_call_options_and_defaults(job):
    parameters = inspect.signature(getattr(getattr(judgekit.cli, job), job)).parameters
    defaults = {name: parameters[name].default for name in Calls.__annotations__}
    assert defaults == CallOptions().model_dump()
