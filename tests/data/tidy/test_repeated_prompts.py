"""Replies that share their prompt's id are refused in words that quote no address."""

import pandas as pd
import pytest

import judgekit


def test_the_error_says_what_ties_them_together():
    users = ["ann@example.org", "bo@example.org", "bo@example.org"]
    rows = {"id": "q7", "input": "Why?", "output": list("abc"), "user_email": users}
    pd.DataFrame(rows).to_csv("runs.csv", index=False)
    with pytest.raises(judgekit.InputError, match="matched by their input") as error:
        judgekit.score("runs.csv", judge=lambda item: True, uncalibrated=True)
    assert "example.org" not in str(error.value)
