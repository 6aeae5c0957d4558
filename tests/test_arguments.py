"""What the Python jobs accept as a table, and what they say to a wrong argument."""

import inspect

import pytest

import judgekit
from tests.support.project import right, sums

RUBRIC = {"name": "sums", "criteria": [{"question": "Is the sum right?"}]}
TABLE = "a string, a path, a DataFrame or a list of dicts"


def test_a_list_of_dicts_is_one_table_and_a_list_of_such_lists_is_several():
    items = sums(30).drop(columns="human").to_dict("records")
    labels = [{"id": row.id, "label": row.human} for row in sums(30).itertuples()]
    asked = {"uncalibrated": True, "judge": right, "rubric": RUBRIC, "report": False}
    for human in (labels, [labels[:10], labels[10:]]):
        (found, *_) = judgekit.score(items, human=human, **asked).results
        assert (found.n, found.labelled, found.raw.value) == (30, 30, pytest.approx(2 / 3))


@pytest.mark.parametrize(
    ("positional", "named", "sentence"),
    [
        ([5], {}, f"items must be {TABLE}; it got int."),
        ([["a", "b"]], {}, f"items must be {TABLE}; it got a list of str."),
        ([], {"items": {"input": ["a"]}}, f"items must be {TABLE}; it got a dict of list."),
        (["a", "b"], {}, "only items can be given without a name. Name the others."),
        ([], {"certifcate": 1}, 'there is no argument "certifcate". Did you mean "certificate"?'),
        ([], {"orders": "all"}, 'orders must be "both" or "one".'),
        ([], {"repeats": 0}, "repeats: it should be greater than 0."),
        ([], {"concurrency": "many"}, "concurrency must be a whole number; it got str."),
        ([], {"min": 0.8}, "min must be a dict with a number for each name; it got float."),
        ([], {"judge": {"name": "x"}}, "judge, model: this key is required. Add it."),
        (
            [],
            {"judge": 3},
            "judge must be a string, a path, a judgekit.Judge, a function or a list of such; "
            "it got int.",
        ),
    ],
)
def test_a_wrong_argument_gets_one_sentence(positional, named, sentence):
    with pytest.raises(judgekit.InputError) as refusal:
        judgekit.score(*positional, **named)
    assert str(refusal.value) == f"judgekit.score: {sentence}"


@pytest.mark.parametrize("job", ["validate", "audit", "score"])
def test_every_argument_of_every_job_can_be_explained(job):
    job = getattr(judgekit, job)
    for name in inspect.signature(job).parameters:
        needed = {"certificate": "c.json"} if job is not judgekit.validate else {}
        with pytest.raises(judgekit.InputError, match=rf"^judgekit\.\w+: {name} must be [^\n]*\.$"):
            job(**needed | {name: object()})
