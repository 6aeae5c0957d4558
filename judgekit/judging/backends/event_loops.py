"""Event loops on threads of their own, since the caller's thread may run one, as in a notebook."""

import asyncio
import sys
import threading
from functools import cache

from judgekit.store.forks import after_fork, no_fork

_starting = threading.Lock()
_inherited: list[object] = []  # kept, since closing them could wait for threads that are gone


def background_loop(name: str) -> asyncio.AbstractEventLoop:
    """The process's one loop of this name: clients tie their connections to a loop."""
    with no_fork(), _starting:
        return _start(name)


@cache
def _start(name: str) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"judgekit-{name}", daemon=True).start()
    return loop


def _forget_parents() -> None:
    """A forked worker has none of its parent's threads, and must not share its connections.

    On a connection that both keep alive, either could read the reply to the other's item.
    """
    _start.cache_clear()
    if clients := getattr(sys.modules.get("litellm"), "in_memory_llm_clients_cache", None):
        _inherited.append(dict(clients.cache_dict))
        clients.flush_cache()


after_fork(_forget_parents)
