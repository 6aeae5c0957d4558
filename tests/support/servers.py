"""Real model servers on loopback, each on one thread, with a model from the Hugging Face cache."""

import os
import shutil
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests.support.endpoint import dead_url
from tests.support.judging import downloaded

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_MODELFILE = '''\
FROM {folder}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
PARAMETER num_ctx 1024
'''


def installed(program, package):
    return shutil.which(program) or pytest.skip(
        f"needs {program} on PATH. conda-forge has it as {package}, for an environment of its own"
    )


@contextmanager
def serving(command, url, log, health="/health", **environment):
    """Runs the command until the block ends, which begins once `health` answers."""
    with Path(log).open("w") as output:
        server = subprocess.Popen(
            command, env=os.environ | environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 240
        while not _is_healthy(url, health):
            assert server.poll() is None and time.monotonic() < deadline, Path(log).read_text()
            time.sleep(0.2)
        yield url
    finally:
        server.terminate()  # on which Ollama ends its own workers
        with suppress(subprocess.TimeoutExpired):
            server.wait(30)
        server.kill()
        server.wait()


@contextmanager
def ollama(folder):
    """Serves the model as `smol`."""
    from huggingface_hub import try_to_load_from_cache

    program, url = installed("ollama", "ollama"), dead_url()
    weights = Path(try_to_load_from_cache(downloaded(SMOL), "model.safetensors"))
    (folder / "smol").mkdir()
    for file in (weights, *weights.parent.glob("*.json")):  # Ollama follows no links
        shutil.copy(file, folder / "smol")
    (folder / "Modelfile").write_text(_MODELFILE.format(folder=folder / "smol"))
    environment = {
        "HOME": str(folder),
        "OLLAMA_HOST": url,
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    with serving([program, "serve"], url, folder / "ollama.log", "/", **environment):
        create = [program, "create", "smol", "--quantize", "q8_0", "--file", folder / "Modelfile"]
        subprocess.run(create, env=os.environ | environment, check=True, capture_output=True)
        yield url


def gguf_in(folder):
    """The file that `ollama` converted the model to."""
    return max((folder / "models/blobs").iterdir(), key=lambda blob: blob.stat().st_size)


def llama_server(gguf, log, *options):
    program, url = installed("llama-server", "llama.cpp"), dead_url()
    command = [program, "--model", gguf, "--alias", "smol", "--chat-template", "chatml"]
    command += ["--host", "127.0.0.1", "--port", url.rpartition(":")[2], "--offline"]
    return serving([*command, "--threads", "1", "--threads-batch", "1", *options], url, log)


def _is_healthy(url, path):
    address = url.removeprefix("http://")
    with suppress(OSError), closing(HTTPConnection(address, timeout=5)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False
