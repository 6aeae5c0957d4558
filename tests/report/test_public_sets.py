"""Real runs, from the command to the page."""

from collections import Counter

import pandas as pd

from tests.report.render.test_browser import assert_quiet, shown
from tests.support.browser import browser, page  # noqa: F401

# ruff: noqa: F811


def open_report(page, folder):
    (path,) = folder.glob(".judgekit/runs/*/report.html")
    page.goto(path.as_uri())


def test_noisy_raters_are_said_to_certify_nothing(shared, cli, tmp_path):
    folder = shared / "data" / "llm-rubric"
    outcome = cli("validate", folder, "--items", folder / "meta.csv")
    (report,) = tmp_path.glob(".judgekit/runs/*/report.html")
    headline = "The raters agree too little to certify anything"
    assert outcome.out.splitlines()[1].startswith(headline)
    assert f"<h1>{headline}" in report.read_text(encoding="utf-8")
    assert "judgekit labels check" in outcome.out


def test_llmbars_judges_share_a_page_with_adversarial_subsets_flagged(shared, cli, page, tmp_path):
    folder = shared / "data" / "llmbar"
    outcome = cli("validate", folder, "--by", "subset")
    assert "12 judges on" in outcome.out.splitlines()[0]
    open_report(page, tmp_path)
    judges = page.locator("#summary tbody th").all_inner_texts()
    assert set(judges) == set(pd.read_json(folder / "judges.jsonl", lines=True)["judge"])
    assert judges[:2] == ["gpt-4/plain", "gpt-4/cot"]

    table = page.locator(".table-block", has_text="Agreement by subset")
    cells = table.locator("td", has_text="flagged").all()
    flagged = Counter(cell.get_attribute("data-label").split()[0] for cell in cells)
    assert "natural" not in flagged
    assert flagged["gptinst"] >= 6
    assert flagged["neighbor"] >= 6

    page.select_option("[name=judge]", "gpt-3.5-turbo-0613/plain")
    page.select_option("[name=slice]", "subset=gptinst")
    assert {id_.partition("-")[0] for id_ in shown(page)} == {"gptinst"}
    assert_quiet(page)
