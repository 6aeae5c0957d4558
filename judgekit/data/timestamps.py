"""When items were made: the `timestamp` column as times in UTC."""

from typing import Final

import numpy as np
import pandas as pd
import pyarrow as pa

from judgekit.schema.errors import InputError

_UTC: Final = "datetime64[us, UTC]"
_YEAR_FIRST = r"\d{4}(?:-\d\d-\d\d|/\d\d/\d\d|\d{4})(?:[T ].*)?"
_NUMBER = r"\d+(?:\.\d*)?(?:[eE]\+?\d+)?"
# Seconds since 1970, for 2001 to 2099. The span is so narrow that a number's size gives its unit.
_EARLIEST, _LATEST = 978_307_200, 4_102_444_800


def read_times(items: pd.DataFrame, where: str) -> pd.Series:
    """Each item's time in UTC, NaT where it has none. An unreadable or ambiguous one is refused."""
    if "timestamp" not in items:
        return pd.Series(pd.NaT, index=items.index, dtype=_UTC)
    texts = items["timestamp"]
    times = parse_times(texts)
    unread = texts[times.isna() & texts.notna()].astype("str")
    unread = unread[unread.str.strip() != ""]
    if unread.empty:
        return times
    first = unread.index[0]
    place = f'item "{items.at[first, "id"]!s}"' if "id" in items else f"row {first}"
    others = f" (nor can {len(unread) - 1:,} more)" if len(unread) > 1 else ""
    raise InputError(
        f'{where}, {place}: the timestamp "{unread.iloc[0][:40]}" cannot be read as one time'
        f"{others}. Write the year first, as in 2026-03-04 or 2026-03-04T09:30:00+01:00, or give "
        "seconds or milliseconds since 1970."
    )


def parse_times(texts: pd.Series) -> pd.Series:
    """ISO 8601 or a count since 1970, and NaT for the rest. A time without a zone is in UTC."""
    if pd.api.types.is_datetime64_any_dtype(texts):
        return pd.to_datetime(texts, utc=True).astype(_UTC)
    texts = texts.astype("str")
    # Arrow reads a column of one form far faster than pandas, but fails slowly: try the top first.
    for zone in ("UTC", None):
        try:
            pa.array(texts.head(100)).cast(pa.timestamp("us", zone))
            read = pa.array(texts).cast(pa.timestamp("us", zone)).cast(pa.timestamp("us", "UTC"))
        except pa.ArrowInvalid:
            continue
        return pd.Series(read.to_pandas().array, index=texts.index, dtype=_UTC)
    texts = texts.str.strip().str.removesuffix(" UTC")
    is_date = texts.str.fullmatch(_YEAR_FIRST)
    dates = pd.to_datetime(texts.where(is_date), format="ISO8601", utc=True, errors="coerce")
    counts = texts.where(~is_date & texts.str.fullmatch(_NUMBER)).astype("float64[pyarrow]")
    return dates.astype(_UTC).fillna(_since_1970(counts.astype(float)))


def _since_1970(counts: pd.Series) -> pd.Series:
    micro = np.full(len(counts), np.nan)
    for per_second in (1, 1e3, 1e6, 1e9):
        fits = (counts / per_second).between(_EARLIEST, _LATEST).to_numpy()
        micro[fits] = (counts[fits] * (1e6 / per_second)).round()
    return pd.Series(micro.astype("datetime64[us]"), index=counts.index, dtype=_UTC)
