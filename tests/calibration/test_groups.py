import numpy as np
import pandas as pd
import pytest

from judgekit.calibration.groups import find_groups


def items(**columns):
    table = pd.DataFrame(columns, dtype="str")
    return table.assign(id=[f"i{n:03}" for n in range(len(table))])


def sizes(table, shown=("input", "output")):
    return sorted(np.bincount(find_groups(table, shown).numbers(len(table))))


def words(name, numbers):
    return [f"{name} {n}" for n in numbers]


N = np.arange(60)
OWN, SIXES = words("own", N), words("shared", N // 6)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"input": OWN, "output": OWN}, [1] * 60),
        ({"input": OWN, "output": "yes"}, [1] * 60),
        ({"input": SIXES, "output": OWN}, [6] * 10),
        ({"input": SIXES, "context": OWN, "output": OWN}, [6] * 10),
        ({"input": SIXES}, [6] * 10),
        ({"input": words("question", N % 4), "output": OWN}, [15] * 4),
        ({"input": "Summarise.", "output": OWN}, [1] * 60),
        ({"input": "Summarise.", "context": SIXES, "output": OWN}, [6] * 10),
        ({"input": words("task", N % 4), "context": OWN, "output": OWN}, [1] * 60),
        ({"input": ["Summarise."] * 48 + SIXES[:12], "output": OWN}, [1] * 48 + [6] * 2),
        ({"input": "Summarise.", "output": SIXES}, [6] * 10),
        ({"input": [None] * 60, "output": [None] * 60}, [1] * 60),
        ({"input": SIXES, "output": OWN, "group": OWN}, [1] * 60),
        ({"input": SIXES, "output": SIXES, "group": OWN}, [6] * 10),
        ({"input": SIXES, "output": OWN, "group": ["g"] * 30 + [None] * 30}, [6] * 5 + [30]),
    ],
)
def test_what_makes_a_group(columns, expected):
    assert sizes(items(**columns)) == expected


def test_a_copy_joins_the_groups_that_it_is_in():
    table = items(output=[*"abcdea"], input=[*"abcdea"], group=[*"112233"])
    assert sizes(table) == [2, 4]
    assert tuple(map(str, find_groups(table).findings)) == (
        'The 6 items count as 2 groups, by the column "group" and identical text.',
    )


def test_spacing_case_accents_and_sides_make_no_other_item():
    assert sizes(items(output=["Café  au lait\r\n", "CAFE\u0301 au\u00a0lait", "Cafe"])) == [1, 2]
    pairs = items(output_a=[*"xyx"], output_b=[*"yxz"])
    assert sizes(pairs, ("output_a", "output_b")) == [1, 2]


def test_a_rubrics_own_fields_count():
    table = items(question=SIXES, output=OWN)
    assert sizes(table, ("question", "output")) == [6] * 10


def test_the_order_of_rows_changes_no_number():
    table = items(input=SIXES[:30] + OWN[30:], output=words("answer", N // 2))
    backwards = find_groups(table[::-1].reset_index(drop=True))
    assert (find_groups(table).groups == backwards.groups[::-1]).all()


def test_texts_far_down_a_long_table_are_read_as_they_are():
    questions = words("question", [*range(8000), 7000])
    assert sizes(items(input=questions, output=words("answer", range(8001)))) == [1] * 7999 + [2]
