"""`--since` and `--until` on files."""

import pytest

from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from tests.support.project import sums

TIMES = ["2025-03-03", "2025-03-04T00:30:00+01:00", "2025-03-04", "", "2025-03-05"]


def test_earlier_items_go_with_their_labels_and_verdicts():
    table = sums(5).assign(timestamp=TIMES, judge="pass")
    dataset = load_dataset(Sources(table, since="2025-03-04"))
    for part in (dataset.items, dataset.labels, dataset.verdicts):
        assert part["id"].tolist() == ["s2", "s4"]
    assert dataset.labels["id"].cat.codes.tolist() == [0, 1]
    assert dataset.notes[-1].endswith("Left out: 3, of which 1 had no timestamp.")


def test_until_is_the_first_moment_that_is_left_out():
    dataset = load_dataset(Sources(sums(5).assign(timestamp=TIMES), until="2025-03-04"))
    assert dataset.items["id"].tolist() == ["s0", "s1"]


@pytest.mark.parametrize(
    ("table", "said"),
    [(sums(5), 'have no "timestamp"'), (sums(5).assign(timestamp=TIMES), "03-03 to 2025-03-05")],
)
def test_a_file_with_nothing_since_then_is_refused(table, said):
    with pytest.raises(InputError, match=said):
        load_dataset(Sources(table, since="2025-04-01"))
