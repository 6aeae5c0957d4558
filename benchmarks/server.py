"""An imitation of a provider in a process of its own, so that it takes none of a client's time."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.endpoint import PASS, Endpoint, Seen

ROOT = Path(__file__).parents[1]


@contextmanager
def serving(latency: float = 0.0) -> Iterator[str]:
    """Yields the address of a server that passes everything, after `latency` seconds."""
    command = [sys.executable, "-m", "benchmarks.server", str(latency)]
    pipes = subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdin=pipes, stdout=pipes, text=True) as server:
        assert server.stdout is not None
        yield server.stdout.readline().strip()


def _serve(latency: float) -> None:
    def script(seen: Seen) -> str:
        time.sleep(latency)
        return PASS if "response_format" in seen.body else "Because.\nGRADE: C"  # inspect-ai's form

    with Endpoint(script, record=False) as endpoint:
        print(endpoint.url, flush=True)
        sys.stdin.read()  # until the parent closes the pipe, or dies


if __name__ == "__main__":
    _serve(float(sys.argv[1]))
