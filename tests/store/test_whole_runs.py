"""A stored run is read whole, or not at all."""

import pytest

import judgekit
from judgekit.schema.errors import InputError
from judgekit.store.runs import Run
from tests.support.project import sums


@pytest.fixture
def scored():
    table = sums(10).drop(columns="human").assign(judge="pass")
    return judgekit.score(table, uncalibrated=True, report=False)


@pytest.mark.parametrize(("name", "left"), [("verdicts", 7), ("verdicts", 0), ("scores", 9)])
def test_a_table_that_was_cut_at_the_end_of_a_line_is_refused(scored, name, left):
    path = Run.find(scored.run).folder / f"{name}.jsonl"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:left]))
    with pytest.raises(InputError, match=f"{name}.jsonl, with {left} of its 10 rows: damaged"):
        getattr(scored, name)()


def test_a_run_loads_from_its_result_or_its_folder(scored):
    for name in (scored, Run.find(scored.run).folder):
        assert judgekit.load_run(name).results == scored.results
    with pytest.raises(InputError, match="dry run"):
        judgekit.load_run(scored.model_copy(update={"run": None}))
