"""The first screen says what the judge was asked, and how a second person does beside it."""

import pandas as pd
import pytest

import judgekit
from judgekit.report.wording import question_line
from judgekit.schema.rubric import Criterion
from tests.report.examples import prose
from tests.support.project import RUBRIC, right, write_sums

TRUTH = ["pass", "pass", "fail"] * 40
OPPOSITE = {"pass": "fail", "fail": "pass"}


def erring(wrong):
    return [OPPOSITE[label] if place < wrong else label for place, label in enumerate(TRUTH)]


def screen(judge, *raters, **options):
    columns = {f"human_{place}": labels for place, labels in enumerate(raters, 1)}
    table = pd.DataFrame({"id": range(120), "judge": judge, **columns})
    return prose(str(judgekit.validate(table, report=False, **options)))


def test_the_question_is_that_of_the_best_rubric_in_every_form(tmp_path):
    write_sums(count=30)
    blind = RUBRIC.replace("sums", "blind").replace("input, ", "").replace("right", "neat")
    (tmp_path / "blind.yaml").write_text(blind)
    rubrics = ["blind.yaml", "sums/rubric.yaml"]
    result = judgekit.validate("sums", judge=lambda i: "input" not in i or right(i), rubric=rubrics)
    header = result.report_path.read_text().partition("</header>")[0]
    for form in (str(result), result.markdown(), header):
        assert "Question: Is the sum right?" in form and "neat" not in form
        assert "Not compared with a second person: no item has labels from two raters." in form


@pytest.mark.parametrize(
    ("wrong", "lead", "share"), [(48, "Worse than", "65.0%"), (0, "Beside", "95.0%")]
)
def test_a_second_person_is_set_beside_the_judge(wrong, lead, share):
    """The raters differ on 12 items, where the judge matches one of the two whatever it says."""
    said = screen(erring(wrong), TRUTH, erring(12))
    assert f"{lead} a second person: it agrees with a rater on {share} [" in said
    assert "of 120 items, and two raters agree on 90.0% [" in said
    assert "Question: not stated" in said


def test_a_long_scale_is_compared_by_alpha():
    points = [place % 90 for place in range(120)]
    said = screen([p + 2 for p in points], points, [p + 1 for p in points], scale="0-100")
    assert "Beside a second person: it has an alpha of 0.99" in said


def test_a_long_question_is_cut_after_its_question_mark():
    criterion = Criterion(name="tone", question="Is it polite?\n" + "It is not if it swears. " * 9)
    assert question_line(criterion, several=True) == "Question on tone: Is it polite? ..."
