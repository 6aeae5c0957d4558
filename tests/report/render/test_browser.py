"""The pages in headless Chromium."""

import pytest

from judgekit.jobs.reports import report_page
from judgekit.report.render.html import notebook_html
from tests.report.examples import criterion, disagreement, manifest, named, validation
from tests.support.browser import browser, page  # noqa: F401

# ruff: noqa: F811

MARKUP = (
    "\"'></textarea></style></script><script>window.ran = 1</script>"
    '<img src="missing.png" onerror="window.ran = 1"> {{ 7 * 7 }} $\\frac{$'
)


def visit(page, folder, html):
    path = folder / "report.html"
    path.write_text(html, encoding="utf-8")
    page.goto(path.as_uri())


def assert_quiet(page):
    assert page.errors == []
    assert [url for url in page.requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("window.ran") is None


def shown(page):
    return page.locator("article:visible header b").all_inner_texts()


def test_the_filters_narrow_the_disagreements(page, tmp_path):
    rows = [
        disagreement(
            f"{judge}-{i}",
            judge=judge,
            verdict="invalid" if i % 10 == 0 else "pass",
            slices={"topic": "law" if i < 15 else MARKUP[:60]},
            reasoning=f"Reason number {i}.",
        )
        for judge in ("weak", "strong")
        for i in range(30)
    ]
    result = validation(criterion("fail", "weak"), criterion("pass", "strong"))
    visit(page, tmp_path, report_page(result, manifest(), rows))
    assert shown(page) == [f"strong-{i}" for i in range(10)]
    page.click("#more")
    assert len(shown(page)) == 30
    page.select_option("[name=verdict]", "invalid")
    assert shown(page) == ["strong-0", "strong-10", "strong-20"]
    page.select_option("[name=judge]", "")
    page.select_option("[name=slice]", "topic=law")
    assert shown(page) == ["weak-0", "strong-0", "weak-10", "strong-10"]
    page.fill("[name=search]", "NUMBER 10")
    assert shown(page) == ["weak-10", "strong-10"]
    assert page.inner_text("#matching").startswith("Showing 2 of 2")
    assert_quiet(page)


@pytest.mark.parametrize("result", named(MARKUP))
def test_text_stays_text_and_fits_a_phone(result, page, tmp_path):
    row = disagreement(MARKUP, judge=MARKUP, texts={"output": MARKUP}, reasoning=MARKUP)
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, tmp_path, report_page(result, manifest(result.command), [row]))
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.locator("article .text").all_inner_texts() == [MARKUP, MARKUP]
    assert page.locator("script").count() == 1
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert_quiet(page)


def test_the_filters_give_the_tables_count_and_keep_in_step_after_back(page, tmp_path):
    row = criterion("fail")
    counts = ((9, 1305, 0, 0, 0), (7, 9, 0, 0, 0), (0, 0, 0, 0, 0))
    confusion = row.confusion.model_copy(update={"counts": counts})
    rows = [
        disagreement(f"{verdict}-{i}", judge=row.judge, reference=reference, verdict=verdict)
        for reference, verdict, size in (("fail", "pass", 41), ("pass", "fail", 7))
        for i in range(size)
    ]
    result = validation(row.model_copy(update={"confusion": confusion}))
    visit(page, tmp_path, report_page(result, manifest(), rows))
    page.select_option("[name=verdict]", "pass")
    said = "Showing 10 of 1,305 with verdict pass. This page holds 41 of them."
    assert page.inner_text("#matching") == said
    page.select_option("[name=verdict]", "fail")
    page.goto("about:blank")
    page.go_back()
    page.get_by_text("Showing 7 of 7 with verdict fail.").wait_for(timeout=5000)
    assert page.input_value("[name=verdict]") == "fail"
    assert shown(page) == [f"fail-{i}" for i in range(7)]


def test_a_dark_screen_gets_a_dark_page_and_paper_a_white_one_in_readable_type(page, tmp_path):
    visit(page, tmp_path, report_page(validation(), manifest()))
    style = "(({backgroundColor: c, fontSize: s}) => [c, s])(getComputedStyle(document.body))"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(style)[0] == "rgb(21, 23, 27)"
    page.emulate_media(color_scheme="dark", media="print")
    assert page.evaluate(style) == ["rgb(255, 255, 255)", "14px"]


def test_the_policy_stops_a_script_that_is_not_the_pages_own(page, tmp_path):
    html = report_page(validation(), manifest())
    visit(page, tmp_path, html.replace("</main>", "</main><script>window.ran = 1</script>"))
    assert page.evaluate("window.ran") is None
    assert "Content Security Policy" in page.errors[0]


def test_the_first_screen_has_decision_intervals_and_next_step(page, tmp_path):
    rows = [criterion("inconclusive", f"judge-{i}") for i in range(8)]
    visit(page, tmp_path, report_page(validation(*rows), manifest()))
    for selector in ("h1", "#summary svg", "#next code"):
        box = page.locator(selector).first.bounding_box()
        assert box["y"] + box["height"] < page.viewport_size["height"]


def test_a_notebook_shows_the_page_and_keeps_its_own_style(page, tmp_path):
    rows = [disagreement("first"), disagreement("second")]
    cell = notebook_html(report_page(validation(), manifest(), rows))
    visit(page, tmp_path, f"<!doctype html>{cell}")
    frame = page.frame_locator("iframe")
    frame.locator("[name=search]").fill("second")
    assert shown(frame) == ["second"]
    assert page.evaluate("getComputedStyle(document.body).marginTop") == "8px"
    assert page.errors == []


def test_folded_sections_print_open_and_fold_again(page, tmp_path):
    visit(page, tmp_path, report_page(validation(), manifest()))
    folded = "document.querySelectorAll('details:not([open])').length"
    before = page.evaluate(folded)
    page.evaluate(f"addEventListener('beforeprint', () => {{ window.onPaper = {folded} }})")
    page.pdf()
    assert page.evaluate("window.onPaper") == 0
    assert page.evaluate(folded) == before > 0


def test_an_interval_is_drawn_where_its_numbers_say(page, tmp_path):
    visit(page, tmp_path, report_page(validation(), manifest()))
    track, mark, zone, bar, dot = page.locator("#summary svg").first.evaluate(
        """strip => [":scope > line:not([class])", ".mark", ".zone", ".bar line", "circle"]
            .map(selector => strip.querySelector(selector).getBBox())
            .map(box => [box.x, box.x + box.width])"""
    )
    places = (mark[0], *zone, *bar, sum(dot) / 2)
    values = [(place - track[0]) / (track[1] - track[0]) for place in places]
    assert values == pytest.approx([0.6, 0.6, 1, 0.66, 0.88, 0.78], abs=0.001)


def test_a_command_is_copied_as_one_line_and_breaks_only_between_words(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, tmp_path, report_page(validation(), manifest()))
    code = page.locator("#next code").first
    code.click()
    assert page.evaluate("getSelection().toString()").strip() == code.text_content()
    flag = code.get_by_text("--certificate", exact=True)
    assert flag.evaluate("word => word.getClientRects().length") == 1
