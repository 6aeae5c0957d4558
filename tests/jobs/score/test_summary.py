"""What a score of several systems leads with."""

import pandas as pd
import pytest

from tests.support.scoring import judged, score, table


def system(name, by_judge, by_raters, size=100):
    """Of so many labelled outputs, the judge passes some and the raters pass some."""
    words = [["pass"] * passes + ["fail"] * (size - passes) for passes in (by_judge, by_raters)]
    return judged(*((1, *pair) for pair in zip(*words, strict=True)), model=name)


def shown(result, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = str(result).splitlines()
    assert len(lines) <= 24
    return " ".join(lines)


@pytest.mark.parametrize(
    ("rival", "lead"), [(40, "Its lead is established"), (70, "Its lead over mid is not")]
)
def test_the_headline_goes_by_the_raters_and_says_when_they_overturn_the_judge(
    rival, lead, monkeypatch
):
    items = table(*system("chatty", 95, 34), *system("mid", 60, rival), *system("terse", 70, 73))
    text = shown(score(items), monkeypatch)
    assert "By the raters' measure, terse is best of 3 systems, at 73.0%" in text
    assert lead in text
    assert "The labels overturn the judge, which puts chatty first." in text
    rows = text[text.index("By system") :]
    assert rows.index("terse") < rows.index("mid") < rows.index("chatty")


def test_pairs_lead_with_the_raters_winner_and_not_with_output_a(monkeypatch):
    def games(a, b, verdict, label):
        return judged((30, verdict, label), model_a=a, model_b=b)

    items = table(
        *games("chatty", "terse", "a", "b"),
        *games("chatty", "mid", "a", "b"),
        *games("mid", "terse", "a", "b"),
    )
    result = score(items)
    text = shown(result, monkeypatch)
    assert "terse is best of 3 systems" in text
    assert "puts chatty first" in text
    assert "output a" not in result.markdown()
    assert "By raw scores, chatty is best" in str(score(items.drop(columns="human")))


def test_many_systems_on_several_criteria_fit_one_screen(monkeypatch):
    rows = [
        {"id": f"{model}-{n}", "model": f"system-{model}", "criterion": name, "judge": "j"}
        | {"label": "pass" if n <= model else "fail", "cost": 0.01}
        for model in range(6)
        for name in ("true", "kind", "short", "safe")
        for n in range(8)
    ]
    assert "system-5 is best on every criterion" in shown(score(pd.DataFrame(rows)), monkeypatch)
