"""The labelling page records what the rater meant."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from judgekit.store.page_labels import read_rows
from tests.support.browser import browser, page  # noqa: F401
from tests.support.labelling import labels_in, pairs, write_dataset
from tests.support.page import expect, press, ready, running, slow, until_visible, visit

# ruff: noqa: F811

LAUNCHER = Path(__file__).parents[2] / "cli.py"
FOUR = "name: four\ncriteria:\n" + "".join(
    f"- {{name: {name}, scale: [1, 2, 3, 4, 5]}}\n" for name in "wxyz"
)


@contextmanager
def serving(*arguments):
    """Yields the address, and then kills the server with no chance to tidy up."""
    command = [sys.executable, LAUNCHER, "labels", "serve", *arguments, "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stdout if "http://127.0.0.1:" in line)
            yield next(word for word in line.split() if word.startswith("http"))
        finally:
            server.kill()


def saved(field="label", folder="set"):
    """Of each of Ada's labels, oldest first."""
    rows = read_rows(Path(folder, "human-ada.jsonl"))
    return [row.get(field) for row in rows if row["label"]]


def port_of(address):
    return int(address.split(":")[2].split("/")[0])


def test_keyboard_labels_survive_a_kill_and_are_unswapped(page):
    truth, swapped = pairs(count=6), []

    def better():
        first = page.locator(".side .part").first.text_content()
        swapped.append("right" in first)
        return "a" if "GOOD" in first else "b"

    with serving("pairs") as address:
        visit(page, address)
        expect(page.locator("#name")).to_be_focused()
        page.keyboard.type("Ada")
        press(page, "Enter", "0 of 6 done")
        press(page, better(), "1 of 6 done")
        press(page, "i", "2 of 6 done")
        press(page, "u", "1 of 6 done")
        assert page.errors == []
    page.keyboard.type("nbut a tie?\n" + better())
    expect(page.locator("#offline")).to_contain_text("What you typed is kept")
    assert len(saved(folder="pairs")) == 1

    with running("pairs", port=port_of(address), token=address.split("/")[3]):
        ready(page)
        expect(page.locator("#offline")).to_be_hidden()
        for done in range(3, 7):
            press(page, better(), f"{done} of 6 done")
        expect(page.locator("#finished")).to_contain_text("All done")
    assert labels_in(load_dataset(Sources("pairs"))) == truth
    assert set(swapped) == {True, False}
    assert saved("note", "pairs") == ["", "but a tie?", "", "", "", ""]


def test_item_text_stays_text_and_fits_a_phone(page):
    markup = "<script>document.title = 'ran'</script><img src=x onerror=alert(1)>" + "w" * 300
    rubric = "name: <b>r</b>\ncriteria: [{name: <i>c</i>, scale: [<u>one</u>, two]}]"
    human = {"id": "a", "rater": ["<s>1</s>", "2"], "label": ["<u>one</u>", "two"]}
    write_dataset("set", {"id": ["a"], "input": "q", "output": markup}, rubric, human=human)
    page.set_viewport_size({"width": 360, "height": 700})
    with running("set") as address:
        reply = visit(page, address)
        expect(page.locator(".judged .body")).to_have_text(markup)
        page.get_by_role("button", name="Adjudicate").click()
        ready(page)
        expect(page.locator(".votes")).to_contain_text("<s>1</s>")
        page.get_by_role("button", name="<u>one</u>").click()
        settled(page, "1 of 1 done")
        page.get_by_role("button", name="Previous item").click()
        expect(page.locator("[aria-pressed=true]")).to_contain_text("<u>one</u>")
        assert page.locator("body :is(script, img, i, u, s)").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert page.errors == [] and all(url.startswith(address) for url in page.requests)


def three(**tables):
    write_dataset("set", {"id": list("abc"), "input": "q", "output": list("xyz")}, **tables)


def settled(tab, progress):
    """Long enough for a request that should not have been made."""
    tab.wait_for_timeout(100)
    ready(tab)
    expect(tab.locator("#progress")).to_have_text(progress)


def test_a_double_click_labels_one_item_and_space_repeats_no_click(page):
    three()
    with running("set") as address:
        visit(page, address)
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


def test_a_note_outlives_a_reload_and_an_undo(page):
    three()
    with running("set") as address:
        visit(page, address)
        expect(page.locator("#progress")).to_have_text("0 of 3 done")
        page.keyboard.type("nhalf a thought")
        page.reload()
        expect(page.locator("#note")).to_have_value("half a thought")
        press(page, "p", "1 of 3 done")
        expect(page.locator("#note")).to_have_value("")
        press(page, "u", "0 of 3 done")
        expect(page.locator("#note")).to_have_value("half a thought")
        press(page, "f", "1 of 3 done")
    assert (saved(), saved("note")) == (["fail"], ["half a thought"])


def test_a_restart_keeps_what_undo_restores_and_takes_the_new_rater(page):
    three()
    with running("set", "राहुल") as address:
        visit(page, address)
        expect(page.locator("#who")).to_have_text("राहुल")
        press(page, "p", "1 of 3 done")
        page.click("#back")
        expect(page.locator("#criteria [aria-pressed=true]")).to_contain_text("pass")
        page.keyboard.press("f")
        expect(page.locator("#saved")).to_have_text("Saved: fail")
    port = port_of(address)
    with running("set", "राहुल", port, "second") as address:
        visit(page, address)
        page.click("#undo")
        expect(page.locator("#criteria [aria-pressed=true]")).to_contain_text("pass")
    with running("set", "O\u2019Neil", port, "third") as address:
        visit(page, address)
        expect(page.locator("#who")).to_have_text("O\u2019Neil")
    assert list(labels_in(load_dataset(Sources("set"))).values()) == ["pass"]


def test_a_ruling_has_an_author_and_is_replaced_only_when_asked(page):
    three(human={"id": "a", "rater": ["Al", "Bo"], "label": ["pass", "fail"]})
    asked = []
    with running("set", "Cy") as address:
        visit(page, address)
        page.get_by_role("button", name="Adjudicate").click()
        ready(page)
        expect(page.locator("#progress")).to_have_text("0 of 1 done")
        page.reload()
        expect(page.locator("#progress")).to_have_text("0 of 1 done")
        press(page, "f", "1 of 1 done")
    Path("set/human.csv").write_text("id,rater,label\na,Al,pass\na,Bo,pass\n")
    with running("set", "Di") as address:
        visit(page, address)
        page.get_by_role("button", name="Adjudicate").click()
        ready(page)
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


def test_what_was_typed_for_a_dead_server_outlives_the_page(page):
    three(rubric=FOUR)
    with running("set") as address:
        visit(page, address)
    page.keyboard.type("12nhalf a thou")
    expect(page.locator("#offline")).to_be_visible()
    page.goto("about:blank")
    with running("set", port=port_of(address), token="new") as address:
        page.goto(address)
        expect(page.locator("#note")).to_have_value("half a thou")
        expect(page.locator(".answer")).to_have_text(["1", "2", "", ""])
    assert saved() == ["1", "2"]


def test_keys_typed_during_a_slow_save_all_count_but_not_for_the_next_item(page):
    three(rubric=FOUR)
    with running("set") as address:
        visit(page, address)
        with slow(page, "label"):
            page.keyboard.type("12345")
            expect(page.locator(".answer")).to_have_text(list("1234"))
        settled(page, "1 of 3 done")
        expect(page.locator("#saved")).to_contain_text('Ignored "5"')
    assert (saved("criterion"), saved()) == (list("wxyz"), list("1234"))
    assert len(set(saved("id"))) == 1


def test_keys_after_an_undo_or_a_note_in_a_slow_save_are_for_that_item(page):
    three()
    with running("set") as address:
        visit(page, address)
        first = page.inner_text(".judged")
        with slow(page, "label"):
            page.keyboard.type("punpuzzling\nf")
        settled(page, "1 of 3 done")
        second = page.inner_text(".judged")
        with slow(page, "label"):
            page.keyboard.type("pnunsure")
        settled(page, "2 of 3 done")
        assert page.inner_text(".judged") == second != first
        page.keyboard.type("\n\n")
        expect(page.locator("#note")).to_have_value("")
    assert (saved(), saved("note")) == (["fail", "pass"], ["puzzling", "unsure"])


def test_a_double_press_or_a_burst_labels_one_item(page):
    three()
    with running("set") as address:
        visit(page, address)
        page.keyboard.press("p")
        expect(page.locator("#progress")).to_have_text("1 of 3 done")
        for key in "pfp":
            page.clock.run_for(300)
            page.keyboard.press(key)
        press(page, "f", "2 of 3 done")
    assert saved() == ["pass", "fail"]


def test_a_double_press_answers_one_criterion(page):
    three(rubric=FOUR)
    with running("set") as address:
        visit(page, address)
        # The keys get their times here, so that a slow machine cannot part them.
        page.evaluate("""() => [..."334"].map((key) => new KeyboardEvent("keydown", { key }))
            .forEach((event) => document.dispatchEvent(event))""")
        expect(page.locator("#saved")).to_contain_text("Ignored")
        expect(page.locator(".answer")).to_have_text(["3", "", "", ""])
        page.wait_for_timeout(250)
        press(page, "3", "0 of 3 done")
        expect(page.locator(".answer")).to_have_text(["3", "3", "", ""])


def test_retyped_scores_stay_on_their_item(page):
    three(rubric=FOUR)
    with running("set") as address:
        visit(page, address)
        page.keyboard.type("1234")
        settled(page, "1 of 3 done")
        page.keyboard.press("ArrowLeft")
        page.keyboard.type("54321")
        expect(page.locator(".answer")).to_have_text(list("5432"))
        press(page, "Enter", "1 of 3 done")
        expect(page.locator(".answer")).to_have_text([""] * 4)
    assert (saved(), len(set(saved("id")))) == (list("5432"), 1)


def test_a_note_on_a_skipped_item_is_on_the_server(page):
    three()
    with running("set") as address:
        visit(page, address)
        page.keyboard.type("nask a lawyer")
        page.click("#skip")
        settled(page, "0 of 3 done")
        expect(page.locator("#note")).to_have_value("")
    with running("set") as address:  # another port, so the browser remembers nothing
        page.goto(address)
        for done in (1, 2, 3):
            press(page, "p", f"{done} of 3 done")
    assert sorted(saved("note")) == ["", "", "ask a lawyer"]


def test_with_no_rubric_failures_get_notes_and_tags_by_keyboard(page):
    Path("set").mkdir()
    Path("set/items.csv").write_text("id,input,output\n" + "".join(f"{n},q,{n}\n" for n in "abcde"))
    with running("set") as address:
        visit(page, address)
        expect(page.locator(".question")).to_have_text("Is the output acceptable?")
        for done, keys in enumerate(
            ("fno such flight\nmade up\n\n", "fcurt\nrude\nMAD\n\n", "fit lied\ninvented\n\n"),
            start=1,
        ):
            page.keyboard.type(keys)
            settled(page, f"{done} of 5 done")
        assert saved("tags") == [["made up"], ["rude", "made up"], ["invented"]]

        page.on("dialog", lambda dialog: dialog.accept())
        page.keyboard.press("F2")
        page.keyboard.type("made up\n")
        expect(page.locator("#renamed")).to_have_text('"invented" is now "made up".')
        page.keyboard.type("false\n")
        expect(page.locator("#tag-names small")).to_have_text(["3 items", "1 item"])
        page.keyboard.press("Escape")

        page.keyboard.type("f\n")
        for key in ("ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#item-tags")).to_contain_text("rude")
        page.keyboard.press("Escape")
        page.keyboard.type("p\n")
        settled(page, "4 of 5 done")
    assert saved() == ["fail", "fail", "fail", "pass"]
    assert saved("note") == ["no such flight", "curt", "it lied", ""]
    assert [tags or [] for tags in saved("tags")] == [["false"], ["rude", "false"], ["false"], []]
    assert page.errors == []


def test_only_the_lead_has_adjudicate(page):
    three()
    with running("set") as address:
        visit(page, address.replace("/token/", "/team/"))
        page.keyboard.type("Bo")
        press(page, "Enter", "0 of 3 done")
        expect(page.locator("#views")).to_be_hidden()


def test_the_page_follows_a_loop_through_a_wait_to_its_end(page):
    news = {"total": None, "left": 120, "fewest": 30}

    def as_in_a_loop(route):
        route.fulfill(json=route.fetch().json() | news)

    three()
    with running("set") as address:
        page.route(re.compile("/(card|label|status)$"), as_in_a_loop)
        visit(page, address)
        expect(page.locator("#left")).to_have_text("about 120 labels left, or as few as 30")
        news |= {"state": "waiting", "at": None, "key": "", "message": "Judging 2,000 more items."}
        press(page, "p", "1 done")
        expect(page.locator("#waiting")).to_contain_text("Judging 2,000 more items.")

        news = {"total": None}
        until_visible(page, "#texts")
        certificate = "certificates/<b>.json"
        outcome = {"headline": "Decided.", "lines": ["The reason."], "certificate": certificate}
        news |= {"state": "finished", "outcome": outcome | {"decision": "pass"}}
        until_visible(page, "#finished")
        expect(page.locator("#finished")).to_contain_text("passDecided.The reason.")
        expect(page.locator("#finished code")).to_have_text([certificate])
        asked = len(page.requests)
        page.clock.run_for(10_000)
        press(page, "u", "1 done")
        assert len(page.requests) == asked
