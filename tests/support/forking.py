"""Real processes that are forked from one which has imported litellm, at seconds less apiece."""

import multiprocessing
import os
import signal
import sys
from contextlib import chdir
from multiprocessing import forkserver
from pathlib import Path


def start_server():
    """Before Dask can start it with a list of its own. The server finds modules by its folder."""
    multiprocessing.set_forkserver_preload([__name__, "tests.support.preloaded"])
    with chdir(Path(__file__).parents[2]):
        forkserver.ensure_running()


class Command:
    """A judgekit command under way, with this process's folder and environment."""

    def __init__(self, arguments, largest_file=None):
        start_server()
        self.process = multiprocessing.get_context("forkserver").Process(
            target=_run, args=(arguments, dict(os.environ), largest_file)
        )
        self.process.start()

    def wait(self):
        self.process.join(180)
        out, err = (Path(f"{self.process.pid}.{number}").read_text() for number in (1, 2))
        return self.process.exitcode, out, err


def _run(arguments, environment, largest_file):
    import resource

    from judgekit.cli import main

    os.environ.clear()
    os.environ.update(environment)
    for number in (1, 2):
        os.dup2(os.open(f"{os.getpid()}.{number}", os.O_WRONLY | os.O_CREAT), number)
    # A test runner started in the background hands down an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.argv = ["judgekit", *arguments]
    main()
