"""The `timestamp` column as times in UTC."""

import pandas as pd
import pytest

from judgekit.data.timestamps import read_times
from judgekit.schema.errors import InputError

MORNING = pd.Timestamp("2026-03-04 09:30", tz="UTC")
FORMS = [
    "2026-03-04T09:30:00Z",
    "2026-03-04T10:30:00+01:00",
    "2026-03-04 09:30",
    " 2026-03-04 09:30:00 UTC",
    "2026-03-04T09:30:00.000000001Z",
    "2026/03/04 09:30:00",
    "20260304T093000Z",
    "1772616600",
    "1772616600.0",
    "1772616600000",
    "1.7726166e+12",
    "1772616600000000000",
]


def items(*times):
    return pd.DataFrame({"id": [f"t{n}" for n in range(len(times))], "timestamp": times})


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_the_same_instant(form):
    assert list(read_times(items(form), "a.csv")) == [MORNING]


def test_forms_may_be_mixed_and_a_blank_has_no_time():
    *read, absent, blank = read_times(items(*FORMS, None, " "), "a.csv")
    assert set(read) == {MORNING}
    assert absent is blank is pd.NaT
    assert read_times(items(None).drop(columns="timestamp"), "a.csv").isna().all()


@pytest.mark.parametrize(
    "text", ["03/04/2026", "4.3.2026", "2026-03", "2026", "46085", "2026-02-30", "now", "1e999"]
)
def test_what_could_be_several_times_or_none_is_refused_by_item(text):
    with pytest.raises(InputError, match=r'a.csv, item "t1": the timestamp .* year first'):
        read_times(items(FORMS[0], text), "a.csv")
