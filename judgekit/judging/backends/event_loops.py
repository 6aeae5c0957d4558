"""Event loops on threads of their own, since the caller's thread may run one, as in a notebook."""

import asyncio
import os
import threading
from functools import cache

_starting = threading.Lock()


def background_loop(name: str) -> asyncio.AbstractEventLoop:
    """The process's one loop of this name: clients tie their connections to a loop."""
    with _starting:
        return _start(name)


@cache
def _start(name: str) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"judgekit-{name}", daemon=True).start()
    return loop


if hasattr(os, "register_at_fork"):  # a server's forked worker has none of its parent's threads
    os.register_at_fork(after_in_child=_start.cache_clear)
