import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from tests.support.browser import browser, page  # noqa: F401
from tests.support.labelling import labels_in, pairs, write_dataset

expect = pytest.importorskip("playwright.sync_api").expect
LAUNCHER = Path(__file__).parents[2] / "cli.py"


@contextmanager
def serving(*arguments):
    """Yields the address, and then kills the server with no chance to tidy up."""
    command = [sys.executable, LAUNCHER, "labels", "serve", *arguments, "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(line.strip() for line in server.stdout if "http://127.0.0.1:" in line)
        finally:
            server.kill()


def press(tab, key, progress):
    tab.keyboard.press(key)
    expect(tab.locator("#progress")).to_have_text(progress)


def test_keyboard_labels_survive_a_kill_and_are_unswapped(page):  # noqa: F811
    truth, swapped = pairs(), []

    def label_better(done):
        first = page.locator("#texts .side p").first.text_content()
        swapped.append("right" in first)
        press(page, "a" if "GOOD" in first else "b", f"{done} of 12 done")

    with serving("pairs") as address:
        page.goto(address)
        expect(page.locator("#name")).to_be_focused()
        page.keyboard.type("Ada")
        press(page, "Enter", "0 of 12 done")
        page.keyboard.type("nbut a tie?\n")
        label_better(1)
        press(page, "i", "2 of 12 done")
        press(page, "u", "1 of 12 done")
        for done in range(2, 8):
            label_better(done)
        assert page.errors == []
    page.keyboard.press("t")
    expect(page.locator("#problem")).to_contain_text("Not saved")
    assert len(labels_in(load_dataset(Sources("pairs")))) == 7

    with serving("pairs", "--rater", "Ada") as address:
        page.goto(address)
        expect(page.locator("#progress")).to_have_text("7 of 12 done")
        for done in range(8, 13):
            label_better(done)
        expect(page.locator("#finished")).to_contain_text("All done")
    assert labels_in(load_dataset(Sources("pairs"))) == truth
    assert set(swapped) == {True, False}
    rows = map(json.loads, Path("pairs/human-ada.jsonl").read_text().splitlines())
    assert [row["note"] for row in rows] == ["but a tie?"] + [""] * 11


def test_item_text_stays_text_and_fits_a_phone(page):  # noqa: F811
    markup = "<script>document.title = 'ran'</script><img src=x onerror=alert(1)>" + "w" * 300
    rubric = "name: <b>r</b>\ncriteria: [{name: <i>c</i>, scale: [<u>one</u>, two]}]"
    human = {"id": "a", "rater": ["<s>1</s>", "2"], "label": ["<u>one</u>", "two"]}
    write_dataset("set", {"id": ["a"], "input": "q", "output": markup}, rubric, human=human)
    page.set_viewport_size({"width": 360, "height": 700})
    with serving("set", "--rater", "Ada") as address:
        reply = page.goto(address)
        expect(page.locator(".judged p")).to_have_text(markup)
        page.get_by_role("button", name="Adjudicate").click()
        expect(page.locator(".votes")).to_contain_text("<s>1</s>")
        page.get_by_role("button", name="<u>one</u>").click()
        expect(page.locator("#progress")).to_have_text("1 of 1 done")
        page.get_by_role("button", name="Previous item").click()
        expect(page.locator("[aria-pressed=true]")).to_contain_text("<u>one</u>")
        assert page.locator("body :is(script, img, i, u, s)").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert page.errors == [] and all(url.startswith(address) for url in page.requests)
