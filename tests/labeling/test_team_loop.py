"""Three browsers finish one loop together, across a kill and a restart."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path

import pytest

from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from judgekit.store.samples import designs_in
from tests.support.browser import browser  # noqa: F401
from tests.support.labelling import graded
from tests.support.page import ready, until_visible, visit

LAUNCHER = Path(__file__).parents[2] / "cli.py"


@contextmanager
def serving():
    """Yields the server and its two addresses, and then kills it with no chance to tidy up."""
    command = [sys.executable, LAUNCHER, "labels", "serve", "graded", "--no-open", "--no-report"]
    command += ["--judge", "recorded/oracle", "--rater", "Ada"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            addresses = (line.strip() for line in server.stdout if "http://127.0.0.1:" in line)
            yield server, list(islice(addresses, 2))
        finally:
            server.kill()


def label(tab):
    """Returns whether there was an item."""
    ready(tab)
    if not tab.is_visible("#texts"):
        tab.clock.run_for(3000)
        tab.wait_for_timeout(50)
        return False
    tab.keyboard.press("p" if "GOOD" in tab.inner_text("#texts") else "f")
    return True


def drawn():
    return [id_ for design in designs_in([Path("graded")]) for id_ in design.in_order]


@pytest.mark.integration
def test_three_browsers_finish_one_loop_across_a_kill(browser):  # noqa: F811
    graded()
    with ExitStack() as stack:
        tabs = [stack.enter_context(browser.new_context()).new_page() for _ in range(3)]
        with serving() as (_, (lead, team)):
            visit(tabs[0], lead)
            for tab, name in zip(tabs[1:], ("Bo", "Cy"), strict=True):
                visit(tab, team)
                tab.fill("#name", name)
                tab.keyboard.press("Enter")
                until_visible(tab, "#texts")
            given = sum(label(tab) for tab in tabs * 4)
            for tab in tabs:
                ready(tab)
        before = drawn()
        assert len(load_dataset(Sources("graded")).labels) == given
        tabs[1].keyboard.press("p" if "GOOD" in tabs[1].inner_text("#texts") else "f")
        until_visible(tabs[1], "#offline")

        with serving() as (server, addresses):
            assert addresses == [lead, team]
            for tab in islice(cycle(tabs), 1500):
                if all(each.is_visible("#finished .decision") for each in tabs):
                    break
                label(tab)
            printed = server.stdout.read()
            assert server.wait(30) == 0
        certificate = next(Path("certificates").glob("*.json"))
        assert all(str(certificate) in tab.inner_text("#finished") for tab in tabs)

    assert "PASS" in printed and "same column" not in printed
    assert drawn()[: len(before)] == before
    dataset = load_dataset(Sources("graded"))
    labels = dataset.labels.astype("str").merge(dataset.items, on="id")
    assert ((labels["label"] == "pass") == (labels["output"] == "GOOD")).all()
    assert set(labels["rater"]) == {"Ada", "Bo", "Cy"}
    assert 0.1 < (labels["id"].value_counts() == 2).mean() < 0.3
