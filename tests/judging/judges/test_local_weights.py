"""A local model's version is its content."""

import shutil
from pathlib import Path

from judgekit.jobs.judges import named_runner
from judgekit.options import CallOptions
from tests.support.judging import rubric_with


def test_a_copy_of_a_folder_has_its_version_and_other_weights_do_not():
    def code(folder):
        return named_runner(f"local/{folder}", rubric_with(), CallOptions()).code

    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    Path("model/model.safetensors").write_bytes(b"a" * 100_000)
    shutil.copytree("model", "copy", copy_function=shutil.copy)
    assert code("copy") == code("model")
    Path("copy/model.safetensors").write_bytes(b"a" * 99_999 + b"b")
    assert code("copy") != code("model")
