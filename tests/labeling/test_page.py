import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import pytest
from werkzeug.serving import make_server

from judgekit.data.dataset import load_dataset
from judgekit.jobs.labels.serve import open_labelling
from judgekit.labeling.app import create_app
from judgekit.options import ServeOptions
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
        first = page.locator(".side .part").first.text_content()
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
        expect(page.locator(".judged .body")).to_have_text(markup)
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


@contextmanager
def running(folder, rater="Ada", port=0, token="token"):
    """The page from a server in this process, which starts faster."""
    session, _ = open_labelling(ServeOptions(folder))
    server = make_server("127.0.0.1", port, create_app(session, token, rater))
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}/{token}/"
    finally:
        server.shutdown()
        server.server_close()


def three(**tables):
    write_dataset("set", {"id": list("abc"), "input": "q", "output": list("xyz")}, **tables)


def settled(tab, progress):
    """Long enough for a request that should not have been made."""
    tab.wait_for_timeout(200)
    expect(tab.locator("#progress")).to_have_text(progress)


def test_a_double_click_labels_one_item_and_space_repeats_no_click(page):  # noqa: F811
    three()
    with running("set") as address:
        page.goto(address)
        page.get_by_role("button", name="pass").hover()
        for clicks, progress in ((1, "1 of 3 done"), (2, "1 of 3 done")):
            page.mouse.down(click_count=clicks)
            page.mouse.up(click_count=clicks)
            settled(page, progress)
        press(page, "f", "2 of 3 done")
        page.click("#undo")
        expect(page.locator("#progress")).to_have_text("1 of 3 done")
        page.keyboard.press("Space")
        settled(page, "1 of 3 done")


def test_a_note_outlives_a_reload_and_an_undo(page):  # noqa: F811
    three()
    with running("set") as address:
        page.goto(address)
        expect(page.locator("#progress")).to_have_text("0 of 3 done")
        page.keyboard.type("nhalf a thought")
        page.reload()
        expect(page.locator("#note")).to_have_value("half a thought")
        press(page, "p", "1 of 3 done")
        expect(page.locator("#note")).to_have_value("")
        press(page, "u", "0 of 3 done")
        expect(page.locator("#note")).to_have_value("half a thought")
        press(page, "f", "1 of 3 done")
    row = json.loads(Path("set/human-ada.jsonl").read_text())
    assert (row["label"], row["note"]) == ("fail", "half a thought")


def test_a_restart_keeps_what_undo_restores_and_takes_the_new_rater(page):  # noqa: F811
    three()
    with running("set", "राहुल") as address:
        page.goto(address)
        expect(page.locator("#who")).to_have_text("राहुल")
        press(page, "p", "1 of 3 done")
        page.click("#back")
        expect(page.locator("#criteria [aria-pressed=true]")).to_contain_text("pass")
        page.keyboard.press("f")
        expect(page.locator("#saved")).to_have_text("Saved: fail")
    port = int(address.split(":")[2].split("/")[0])
    with running("set", "राहुल", port, "second") as address:
        page.goto(address)
        page.click("#undo")
        expect(page.locator("#criteria [aria-pressed=true]")).to_contain_text("pass")
    with running("set", "O\u2019Neil", port, "third") as address:
        page.goto(address)
        expect(page.locator("#who")).to_have_text("O\u2019Neil")
    assert list(labels_in(load_dataset(Sources("set"))).values()) == ["pass"]


def test_a_ruling_has_an_author_and_is_replaced_only_when_asked(page):  # noqa: F811
    three(human={"id": "a", "rater": ["Al", "Bo"], "label": ["pass", "fail"]})
    asked = []
    with running("set", "Cy") as address:
        page.goto(address)
        page.get_by_role("button", name="Adjudicate").click()
        expect(page.locator("#progress")).to_have_text("0 of 1 done")
        page.reload()
        expect(page.locator("#progress")).to_have_text("0 of 1 done")
        press(page, "f", "1 of 1 done")
    Path("set/human.csv").write_text("id,rater,label\na,Al,pass\na,Bo,pass\n")
    with running("set", "Di") as address:
        page.goto(address)
        page.get_by_role("button", name="Adjudicate").click()
        expect(page.locator("#progress")).to_have_text("1 of 1 done")
        page.click("#back")
        expect(page.locator(".ruling")).to_contain_text("Cy ruled fail. The raters now agree")
        page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
        page.keyboard.press("p")
        settled(page, "1 of 1 done")
        assert asked == ['Cy ruled "fail". Replace that with "pass"?']
        expect(page.locator(".ruling")).to_contain_text("Cy ruled fail")
        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Withdraw").click()
        expect(page.locator("#finished")).to_contain_text("Nothing to adjudicate")
    assert set(load_dataset(Sources("set")).labels["rater"]) == {"Al", "Bo"}


PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGA"
    "hKmMIQAAAABJRU5ErkJggg=="
)
ANSWER = (
    "**Bring a coat.** 2*3*4, `x < y`, [a link](http://127.0.0.1:1/a) and ![p](http://127.0.0.1:1/p)"
    "\n\n```python\nprint(1)\n```\n\n1. one\n1. again" + "\n\nMore." * 30
)
CALL = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": '{"at": 7}'}}
CHAT = [
    {"role": "user", "content": "Hello.\n\nassistant: this is no turn" + "\n\nLong." * 40},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "4 degrees"},
    {"role": "user", "content": [{"type": "image_url", "image_url": {"url": PIXEL}}]},
    {"role": "assistant", "content": ANSWER},
]
CHAT_RUBRIC = """
name: chat
show: [input, context, output]
criteria: [{name: helps, question: "Does it help?"}]
examples: [{output: "No idea.", label: fail, reasoning: It gives up.}]
"""


@pytest.mark.parametrize("size", [(1280, 800), (360, 700)])
def test_a_long_chat_is_shown_in_parts_with_output_and_question_in_view(size, page):  # noqa: F811
    item = {"id": "a", "messages": CHAT, "context": ["First.\n\nStill the first.", "Second."]}
    write_dataset("set", [item], CHAT_RUBRIC)
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    with running("set") as address:
        page.goto(address)
        for selector in (".judged strong", ".question", ".choices button >> nth=0"):
            expect(page.locator(selector)).to_be_in_viewport(ratio=1)
        kinds = page.eval_on_selector_all("#given .part", "all => all.map(p => p.classList[1])")
        assert kinds == ["user", "tool", "tool", "user", "passage", "passage"]
        assert page.locator(".passage .speaker").all_text_contents() == ["1", "2"]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1]
        assert page.locator(".judged pre").text_content() == "print(1)"
        assert page.eval_on_selector_all(".judged li", "all => all.map(li => li.value)") == [1, 1]
        expect(page.locator(".judged")).to_contain_text(
            "2*3*4, x < y, [a link](http://127.0.0.1:1/a)"
        )
        expect(page.locator("#examples")).to_contain_text("fail: It gives up.")
        page.keyboard.press("v")
        assert page.locator(".judged .plain").text_content() == ANSWER
        assert page.locator("a").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
    assert page.errors == [] and all(url.startswith((address, "data:")) for url in page.requests)


@pytest.mark.parametrize("size", [(1280, 800), (360, 700)])
def test_a_text_that_is_cut_says_so_and_can_take_the_whole_pane(size, page):  # noqa: F811
    write_dataset("set", {"id": list("ab"), "input": "Short.", "output": ANSWER})
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    with running("set") as address:
        page.goto(address)
        more, given = page.get_by_role("button", name="Show all"), page.locator("#given .card")
        expect(more).to_have_count(1)
        more.click()
        assert page.locator(".judged").bounding_box() == page.locator("#texts").bounding_box()
        expect(given).to_be_hidden()
        expect(page.locator(".question")).to_be_in_viewport(ratio=1)
        page.keyboard.press("Escape")
        expect(given).to_be_visible()
        more.click()
        press(page, "p", "1 of 2 done")
        expect(given).to_be_visible()
    assert page.errors == []
