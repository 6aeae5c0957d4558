"""Simulated traffic with recorded verdicts, and a certificate to watch it under."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

import judgekit
from tests.support.prebuilt import prebuilt

FIRST = date(2025, 1, 1)


def day(number):
    return FIRST + timedelta(number)


def validate(labels=("fail", "pass"), criterion="overall", name="judge.json", **options):
    """A recorded judge that agrees with every label."""
    given = [labels[at % len(labels)] for at in range(120)]
    table = pd.DataFrame({"id": range(120), "criterion": criterion, "human": given, "judge": given})
    return judgekit.validate(table, name=f"./{name}", report=False, **options).certificate


def certify(*labels, **options):
    """Made once. A second validation in the same folder needs `validate`."""
    _prebuilt(*labels, **options)
    return options.get("name", "judge.json")


_prebuilt = prebuilt(validate)


def traffic(rates, size=100, first=0, labels=("fail", "pass")):
    """`size` items on each day, of which exactly that day's rate get the second label."""
    days, places = np.divmod(np.arange(len(rates) * size), size)
    times = pd.Timestamp(day(first)) + pd.to_timedelta(days * 86_400 + places, unit="s")
    passes = places < np.round(np.asarray(rates)[days] * size)
    return pd.DataFrame(
        {
            "id": [f"t{first + one}-{place}" for one, place in zip(days, places, strict=True)],
            "timestamp": times.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "judge": np.where(passes, labels[1], labels[0]),
        }
    )


def watch(*tables, certificate="judge.json", **options):
    return judgekit.monitor(list(tables), certificate=certificate, **{"report": False} | options)


def codes(result):
    return {each.code for each in result.findings}
