"""Real runs, from the command to the page."""

from collections import Counter

from tests.report.render.test_browser import assert_quiet, shown
from tests.support.browser import browser, page  # noqa: F401

# ruff: noqa: F811


def open_report(page, folder):
    (path,) = folder.glob(".judgekit/runs/*/report.html")
    page.goto(path.as_uri())


def test_noisy_raters_are_said_to_certify_nothing(shared, cli, tmp_path):
    folder = shared / "data" / "llm-rubric"
    outcome = cli("validate", folder, "--criterion", "Q0")
    (report,) = tmp_path.glob(".judgekit/runs/*/report.html")
    headline = "The raters agree too little to certify anything"
    assert outcome.out.splitlines()[1].startswith(headline)
    assert f"<h1>{headline}" in report.read_text(encoding="utf-8")
    assert "judgekit labels check" in outcome.out


def test_llmbars_judges_share_a_page_with_adversarial_subsets_flagged(shared, cli, page, tmp_path):
    folder = shared / "data" / "llmbar"
    best_first = ["gpt-4/plain", "gpt-4/cot", "gpt-3.5-turbo-0613/plain"]
    judges = [word for name in best_first[::-1] for word in ("--judge", f"recorded/{name}")]
    assert "3 judges on" in cli("validate", folder, "--by", "subset", *judges).out.splitlines()[0]
    open_report(page, tmp_path)
    assert page.locator("#summary tbody th").all_inner_texts() == best_first

    table = page.locator(".table-block", has_text="Agreement by subset")
    cells = table.locator("td", has_text="flagged").all()
    flagged = Counter(cell.get_attribute("data-label").split()[0] for cell in cells)
    assert "natural" not in flagged
    assert flagged["gptinst"] and flagged["neighbor"]

    page.select_option("[name=judge]", "gpt-3.5-turbo-0613/plain")
    page.select_option("[name=slice]", "subset=gptinst")
    assert {id_.partition("-")[0] for id_ in shown(page)} == {"gptinst"}
    assert_quiet(page)
