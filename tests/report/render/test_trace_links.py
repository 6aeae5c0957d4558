"""A disagreement on the page links to its trace, if that is a web address."""

import html
import re
from pathlib import Path

import pandas as pd

SAFE = ["http://localhost:5000/#/traces?id=1&x=2", 'HTTPS://localhost/"onclick="x']
OTHERS = ["javascript:alert(1)", "//localhost/a", "file:///a", "https://ada:pw@localhost/", ""]


def test_only_web_addresses_become_links(cli):
    links = [*SAFE, *OTHERS]
    rows = [(link, "pass", "fail") for link in links] + [("", "fail", "fail")] * 5
    table = pd.DataFrame(rows, columns=["link", "human", "judge"])
    table.assign(output=[f"answer {n}" for n in table.index]).to_csv("a.csv", index_label="id")
    cli("validate", "a.csv")
    page = next(Path().rglob("report.html")).read_text()
    found = re.findall(r'<a href="([^"]*)"[^>]*>Open the trace', page)
    assert sorted(map(html.unescape, found)) == sorted(SAFE)
    assert "ada:pw" not in page
