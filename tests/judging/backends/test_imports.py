"""Which files a judge's module really imports."""

from pathlib import Path

import pytest

from judgekit.judging.backends.imports import imported_files

FILES = ("first.py", "second.py", "kit/__init__.py", "kit/inner.py", "kit/unused.py")


@pytest.mark.parametrize(
    ("source", "modules"),
    [
        ("import json, numpy, judgekit, not_installed", ""),
        ("def grade():\n    import first", "first"),
        ("from kit.inner import name", "kit kit.inner second"),
        ("from kit import inner", "kit kit.inner second"),
        ("if TYPE_CHECKING:\n    import first\nelse:\n    import second", "second"),
        ("if __name__ == '__main__':\n    import first", ""),
        ("importlib.import_module('first')", "first"),
        ("importlib.import_module(name)", "first second"),
        ("importlib.import_module(settings.name)", "first second"),
    ],
)
def test_it_follows_imports_through_the_project_only(source, modules):
    Path("kit").mkdir()
    for file in FILES:
        Path(file).write_text("")
    Path("kit/inner.py").write_text("import second\nfrom . import name")
    Path("importing.py").write_text(source)
    assert set(imported_files("importing")) == {"importing", *modules.split()}
