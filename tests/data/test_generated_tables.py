"""Over generated tables: advice reads the file, and no column is lost without being named."""

import io
import random

import pandas as pd
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

from judgekit.schema.errors import InputError
from tests.support.loading import load, refusal, suggested, write

ITEMS = 24
LABELS = ["human", "label", "gold", "human_2", "rater_ann", "maria", "clarity", "tone_label"]
VERDICTS = ["judge", "judge_gpt", "llm", "bot", "score"]
OTHERS = ["topic", "annotator_group", "judge_version", "judge_confidence", "order", "note", "p_x"]
OTHERS += ["prompt", "question", "timestamp", "cost", "reason", "task_id"]
COUNTERS = ["turn", "repeat_idx", "trial", "worker_id", "repeat", "rater"]
SETTINGS = settings(
    max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)


@st.composite
def tables(draw):
    """A table with one or two rows an item, and the part of a dataset that it is given as."""
    rng = random.Random(draw(st.integers(0, 9)))
    scale = draw(st.sampled_from([["pass", "fail"], [1, 2, 3, 4, 5]]))
    counter = draw(st.sampled_from([None, None, None, "", *COUNTERS]))
    times = 1 if counter is None else 2
    truth = rng.choices(scale, k=ITEMS) * times
    columns = {draw(st.sampled_from(["id", "id", "instance_id"])): [*range(ITEMS)] * times}
    columns |= {counter: [1] * ITEMS + [2] * ITEMS} if counter else {}
    for header in draw(st.lists(st.sampled_from(LABELS + VERDICTS), min_size=1, max_size=3)):
        columns[header] = [rng.choice(scale) if rng.random() < 0.2 else each for each in truth]
    for header in draw(st.lists(st.sampled_from(OTHERS), max_size=3)):
        columns[header] = rng.choices([7, 8, 9], k=ITEMS) * times
    role = draw(st.sampled_from(["dataset", "human", "verdicts"]))
    return pd.DataFrame(columns), role


def attempt(frame, role, **more):
    """The dataset, if it loads, and whatever advice the user would be given."""
    try:
        dataset = load(**{role: frame if role == "dataset" else [frame]}, **more)
    except InputError as error:
        return None, str(error)
    return dataset, dataset.advice


@SETTINGS
@given(tables())
def test_advice_reads_the_file_and_every_column_is_accounted_for(table):
    frame, role = table
    first, message = attempt(frame, role)
    readings = [first] if first else []
    for columns in suggested(message):
        event("advised")
        dataset, again = attempt(frame, role, columns=columns)
        assert dataset, again
        parts = {*columns.get("id", [""])[0].split("+")}
        assert not parts & {*LABELS, *VERDICTS}
        assert role != "verdicts" or "repeat_idx" not in parts
        rated = {*columns.get("human", ()), *columns.get("judge", ())}
        assert not rated & {"instance_id", *COUNTERS}
        readings.append(dataset)
    for dataset in readings:
        roles = {each["column"]: each["role"] for each in dataset.read.facts["columns"]}
        assert list(roles) == list(frame.columns)
        for header, own in roles.items():
            assert own not in ("unused", "slice") or header in dataset.read.message
        # Each cell of a column that is said to be read is there, or is counted as repeated.
        if "repeated by a later row" not in " ".join(dataset.notes):
            for noun, read in (("label", dataset.labels), ("verdict", dataset.verdicts)):
                assert len(read) == len(frame) * [*roles.values()].count(noun)


def test_a_flag_that_meets_another_fault_is_not_suggested():
    path = write("h.csv", "task_id,label\na,pass\nb,fail\nc,pass\nd,pas\n")
    message = refusal(human=[path])
    assert "id=task_id" not in message
    assert 'Did you mean "pass"?' in message


def test_advice_is_tried_on_standard_input_too(monkeypatch):
    piped = io.TextIOWrapper(io.BytesIO(b"task_id,label\na,pass\nb,fail\n"))
    monkeypatch.setattr("sys.stdin", piped)
    assert suggested(refusal(human=["-"])) == [{"id": ["task_id"]}]
