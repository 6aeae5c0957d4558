"""The labelling page in a browser, with its server in this process."""

from contextlib import contextmanager
from threading import Thread

import pytest
from werkzeug.serving import make_server

from judgekit.jobs.labels.serve import open_labelling
from judgekit.labeling.app import create_app
from judgekit.options import ServeOptions

expect = pytest.importorskip("playwright.sync_api").expect


@contextmanager
def running(dataset, rater="Ada", port=0, token="token"):
    """Yields the lead's address. The team's ends in `/team/`."""
    session, _ = open_labelling(ServeOptions(dataset))
    server = make_server("127.0.0.1", port, create_app(session, token, rater, "team"))
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}/{token}/"
    finally:
        server.shutdown()
        server.server_close()


def stop_time(tab):
    """The page's timers then run only in `ready` and `tab.clock.run_for`, on any machine alike."""
    tab.clock.install(time=0)
    tab.clock.pause_at(3600)


def ready(tab):
    """Wait as a rater does, who takes a moment to read an item. Needs `stop_time`."""
    for _ in range(500):
        if tab.get_attribute("body", "aria-busy") == "false":
            return
        tab.wait_for_timeout(10)
        tab.clock.run_for(400)
    raise AssertionError(f"The page stays busy: {tab.inner_text('body')}")


def until_visible(tab, selector):
    """Let the page's heartbeat run until it shows this."""
    for _ in range(200):
        if tab.is_visible(selector):
            return
        tab.clock.run_for(1000)
        tab.wait_for_timeout(20)
    raise AssertionError(f"No {selector}: {tab.inner_text('body')}")


def visit(tab, address):
    if tab.url == "about:blank":
        stop_time(tab)
    reply = tab.goto(address)
    ready(tab)
    return reply


def press(tab, key, progress):
    ready(tab)
    tab.keyboard.press(key)
    expect(tab.locator("#progress")).to_have_text(progress)
    ready(tab)


@contextmanager
def slow(tab, route):
    """Requests to this route reach the server only when the block has ended."""
    waiting, is_slow = [], True
    tab.route(f"**/{route}", lambda one: waiting.append(one) if is_slow else one.continue_())
    yield
    is_slow = False
    for request in waiting:
        request.continue_()
