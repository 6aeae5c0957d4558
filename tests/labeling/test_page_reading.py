"""The labelling page shows what the judge reads."""

import io
import json
from base64 import b64encode
from pathlib import Path

from PIL import Image

from tests.support.browser import browser, page  # noqa: F401
from tests.support.labelling import write_dataset
from tests.support.page import expect, running, visit

# ruff: noqa: F811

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


def test_a_long_chat_is_shown_in_parts_with_output_and_question_in_view(page):
    item = {"id": "a", "messages": CHAT, "context": ["First.\n\nStill the first.", "Second."]}
    write_dataset("set", [item], CHAT_RUBRIC)
    page.set_viewport_size({"width": 360, "height": 700})
    with running("set") as address:
        visit(page, address)
        for selector in (".judged strong", ".user img", ".question", ".choices button >> nth=0"):
            expect(page.locator(selector)).to_be_in_viewport(ratio=1)
        kinds = page.eval_on_selector_all("#given .part", "all => all.map(p => p.classList[1])")
        assert kinds == ["user", "tool", "tool", "user", "passage", "passage"]
        assert page.locator(".passage .number").all_text_contents() == ["1", "2"]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1]
        assert page.locator(".judged pre").text_content() == "```python\nprint(1)\n```\n"
        assert page.inner_text(".judged .body").split() == ANSWER.split()
        expect(page.locator("#examples")).to_contain_text("fail: It gives up.")
        page.keyboard.press("v")
        assert page.locator(".judged .plain").text_content() == ANSWER
        assert page.locator("a").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.errors == [] and all(url.startswith((address, "data:")) for url in page.requests)


def test_code_tables_and_hidden_characters_are_all_on_screen(page):
    code = "# total\ndef f(rows):\n    return __len__"
    table = "| a | b |\n|---|---|\n| RBI | 1,996 | 1,114 |"
    output = f"Use COUNT(*), SUM(*) or ~~not~~.\n\n{code}\n\n{table}\n\n- old\n+ new"
    write_dataset("set", {"id": ["a"], "input": "pay\u200bpal\u202e", "output": output})
    with running("set") as address:
        visit(page, address)
        assert page.inner_text(".judged .body").split() == output.split()
        assert page.locator(".judged pre").all_inner_texts() == [code, table]
        assert page.inner_text("#given .body") == "payU+200BpalU+202E"


def test_a_transparent_scan_is_readable_in_the_dark_and_zooms(page):
    scan, file = Image.new("RGBA", (1200, 1700)), io.BytesIO()
    scan.save(file, "PNG")
    uri = f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"
    write_dataset("set", {"id": ["a"], "input": uri, "output": "A blank page."})
    page.emulate_media(color_scheme="dark")
    with running("set") as address:
        visit(page, address)
        expect(page.locator("#given img")).to_have_js_property("naturalWidth", 1200)
        box = page.locator("#given img").bounding_box()
        ground = page.screenshot(
            clip={"x": box["x"] + 20, "y": box["y"] + 20, "width": 40, "height": 40}
        )
        assert box["height"] > 500
        assert Image.open(io.BytesIO(ground)).convert("L").getextrema()[0] > 200
        page.keyboard.type("++++-p")
        assert page.locator("#zoom img").bounding_box()["width"] > 2 * 1200
        page.keyboard.press("Escape")
        expect(page.locator("#zoom")).to_be_hidden()
        expect(page.locator("#criteria [aria-pressed=true]")).to_have_count(0)


def lines(word, count):
    return "\n".join(f"{word} {number}." for number in range(count))


def is_uncovered(tab, text):
    return tab.get_by_text(text, exact=True).evaluate(
        """line => { const { x, y, height } = line.getBoundingClientRect();
        return line.contains(document.elementFromPoint(x + 4, y + height / 2)) }"""
    )


def test_at_any_width_every_text_can_be_read_by_key_and_every_choice_is_in_sight(page):
    anchor = "What this point means, in a sentence long enough to take two lines on a phone."
    criteria = [{"name": name, "scale": dict.fromkeys(range(1, 6), anchor)} for name in "xyz"]
    rubric = {"name": "r", "show": ["input", "context", "output"], "criteria": criteria}
    item = {"input": lines("Asked", 30), "context": [lines("Found", 30), "Found last."]}
    write_dataset("set", [item | {"id": "a", "output": lines("Said", 40)}], json.dumps(rubric))
    with running("set") as address:
        for width, height, room in ((1280, 800, 12), (640, 800, 8), (400, 700, 4)):
            page.set_viewport_size({"width": width, "height": height})
            visit(page, address)
            for choice in page.locator(".anchored button").all():
                expect(choice).to_be_in_viewport(ratio=0.99)
            assert is_uncovered(page, f"Asked {room}.") and is_uncovered(page, "Said 0.")
            page.get_by_role("button", name="Context").click()
            assert is_uncovered(page, f"Found {room}.") and is_uncovered(page, "Said 0.")
            assert not is_uncovered(page, "Said 39.")
            for _ in range(20):
                page.keyboard.press("Space")
            assert is_uncovered(page, "Said 39.")
            page.keyboard.press("Home")
            assert is_uncovered(page, "Asked 0.")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        before = page.locator("#panes").bounding_box()["height"]
        page.get_by_role("button", name="More room for the item").click()
        assert page.locator("#panes").bounding_box()["height"] > before + 100
        expect(page.locator(".anchored button").last).to_be_in_viewport(ratio=0.99)


def test_a_long_trace_has_numbered_steps_failures_and_json_that_folds(page):
    found = json.dumps({"flights": [{"number": "UA 1", "from": "San Francisco"}], "price": 310.5})
    messages = [{"role": "user", "content": "Book it."}]
    for number in range(12):
        failed = number in (4, 11)
        result = {"content": "Timeout" if failed else found, "is_error": failed}
        messages += [{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", **result}]
    write_dataset(
        "set",
        [{"id": "a", "messages": [*messages, {"role": "assistant", "content": "Booked."}]}],
        "name: r\nshow: [trajectory, output]\ncriteria: [{name: done}]",
    )
    with running("set") as address:
        visit(page, address)
        expect(page.locator("#given .number")).to_have_text([str(n) for n in range(1, 27)])
        expect(page.locator(".failed .number")).to_have_text(["11", "25"])
        expect(page.locator("#contents")).to_contain_text("2 failed steps")
        failed = page.locator(".failed")
        for place in (0, 1, 0):
            expect(failed.nth(place)).not_to_be_in_viewport()
            page.keyboard.press("!")
            expect(failed.nth(place)).to_be_in_viewport(ratio=1)
        page.keyboard.press(".")
        expect(failed.first).not_to_be_in_viewport(ratio=1)
        page.keyboard.press("ArrowUp")
        expect(failed.first).to_be_in_viewport(ratio=0.5)

        outer, price = page.locator("summary").first, page.get_by_text('"price"').first
        assert price.bounding_box()["x"] > outer.bounding_box()["x"] + 10
        page.keyboard.press("/")
        expect(price).to_be_hidden()
        outer.click()
        expect(price).to_be_visible()
    assert page.errors == []


def test_pairs_without_a_rubric_have_a_question_and_special_labels_are_explained(page):
    Path("pairs.csv").write_text("id,input,output_a,output_b\n1,q,x,y\n")
    with running("pairs.csv") as address:
        visit(page, address)
        expect(page.locator(".question")).to_have_text("Which output is better?")
        meaning = page.get_by_text("the item is broken; it is set aside")
        expect(meaning).to_be_in_viewport(ratio=1)
        page.set_viewport_size({"width": 400, "height": 700})
        page.get_by_role("button", name="Guide").click()
        expect(meaning).to_be_in_viewport(ratio=1)
