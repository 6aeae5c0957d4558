"""The alarm `traffic`: many inputs are unlike both the certified ones and the first weeks'.

For each of the two, a classifier learns to tell the latest inputs from it. An input is new where
both score it above nearly all of their own. Only samples are read, so the work has a bound.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal

import numpy as np
import pandas as pd

from judgekit.calibration.item_key import text_keys
from judgekit.calibration.outcome_codes import hash_ids
from judgekit.certificates.renewal import certified_sources
from judgekit.commands import spell
from judgekit.data.dataset import load_dataset
from judgekit.data.timestamps import parse_times
from judgekit.jobs.monitor.daily_bet import BASELINE_DAYS
from judgekit.jobs.monitor.result import Alarm, AlarmItem, AlarmSlice, Watch
from judgekit.jobs.monitor.score_alarm import has_score
from judgekit.jobs.monitor.series import Checked, Series
from judgekit.jobs.score.inputs import Scorer
from judgekit.jobs.score.releases.comparison import SLICE_PREFIX
from judgekit.options import SampleOptions
from judgekit.report.text import measured
from judgekit.schema.dataset import Skipped, Sources
from judgekit.schema.errors import JudgekitError
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import Finding
from judgekit.stats.association import difference_of
from judgekit.stats.bootstrap import Bools, Floats, Ints
from judgekit.stats.means import proportion

_FEWEST, _ENOUGH, _MOST = 30, 200, 600  # distinct inputs on one side
_MOST_ROWS = 5 * _MOST  # that are read to find them
_LATEST = pd.Timedelta(days=7)
_CHARACTERS = 200  # from each end, since a long input may open or close with a fixed instruction
_FOLDS = 5
_USUAL = 0.95
_ALPHA = 0.001
_LEAST_SHARE = 0.1  # large samples always show some shift
_SHOWN_ITEMS, _SHOWN_SLICES = 10, 3


@dataclass(frozen=True)
class NewInputs:
    is_new: Bools
    strangeness: Floats
    """Both for each of the latest inputs, and then for each earlier one."""
    usual: Estimate
    """The share of the known inputs that look new too."""
    share: Estimate
    """That of the latest, less `usual`: a floor on the share that is new."""
    is_real: bool


def check_traffic(series: Series, baseline_end: date | None) -> Checked:
    """`baseline_end` is the first day after the raw scores' first weeks, if those are over."""
    if not any(map(has_score, series.inputs.dataset.rubric.criteria)) and len(series.rows):
        end = series.rows["timestamp"].iloc[0].date() + timedelta(BASELINE_DAYS)
        baseline_end = end if end <= series.rows["timestamp"].iloc[-1].date() else None
    if baseline_end is None:
        return _untested("learning", "It starts after the first weeks.")
    items = series.inputs.dataset.items
    if "input" not in items or "timestamp" not in items:
        return _untested("off", "It needs the inputs' texts, and this run has none.")
    times = parse_times(items["timestamp"]).where(items["input"].notna()).dropna()
    times = times[times < pd.Timestamp(series.today + timedelta(1), tz="UTC")]
    if series.since:
        times = times[times >= pd.Timestamp(series.since, tz="UTC")]
    is_early = times < pd.Timestamp(baseline_end, tz="UTC")
    first, later = _sample(items, times[is_early]), times[~is_early]
    start = min(later.max() - _LATEST, later.nlargest(_ENOUGH).min())
    latest = _sample(items, later[later >= start])
    if len(latest) < _FEWEST:
        message = f"It needs {_FEWEST} distinct recent inputs, from {baseline_end} on."
        return _untested("learning", f"{message} This run has {len(latest)}.")
    certified = _certified_inputs(series.inputs.scorers)
    if isinstance(certified, str):
        return _untested("off", certified)

    if len(first) < _FEWEST:
        weeks = series.rows["timestamp"].iloc[0].date(), baseline_end - timedelta(1)
        return _without_first_weeks(certified, latest, weeks, len(first))
    earlier = _sample(items, later[later < start])
    found = find_new_inputs([certified, first], latest, earlier)
    sizes = (
        f"{len(latest):,} recent inputs were held against {len(certified):,} certified ones and "
        f"{len(first):,} of the first weeks."
    )
    if not found.is_real:
        return _calm(sizes, latest, first, certified)
    watch = Watch(kind="traffic", criterion=None, state="alarm", message=sizes)
    return Checked(alarms=(_alarm(series, found, latest, earlier),), watches=(watch,))


def find_new_inputs(
    known: Sequence[pd.DataFrame], latest: pd.DataFrame, earlier: pd.DataFrame
) -> NewInputs:
    """Which inputs are unlike each of the `known` sets. The `earlier` ones teach nothing."""
    from scipy.stats import hypergeom
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    tables = [*known, latest, earlier]
    everything = pd.concat(
        [table.filter(["input", "group"]) for table in tables], ignore_index=True
    )
    side = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    is_latest, is_asked = side == len(known), side >= len(known)
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
    features = vectorizer.fit_transform(_wording(everything["input"]))
    fold = _units(everything) % _FOLDS

    margins, unusual = [], []
    for place in range(len(known)):
        scores = np.zeros(len(side))
        for held in np.unique(fold):
            taught = (is_latest | (side == place)) & (fold != held)
            model = LogisticRegression(solver="liblinear", class_weight="balanced", random_state=0)
            model.fit(features[taught], is_latest[taught])
            scores[fold == held] = model.decision_function(features[fold == held])
        cut = np.quantile(scores[side == place], _USUAL)
        margins.append(scores[is_asked] - cut)
        unusual.append(scores[side == place] > cut)

    strangeness = np.min(margins, axis=0)
    is_new = strangeness > 0
    hits, size = int(is_new[: len(latest)].sum()), len(latest)
    # Fisher's exact test, one-sided.
    chance = max(hypergeom.sf(hits - 1, size + len(k), hits + k.sum(), size) for k in unusual)
    usual = proportion(max(unusual, key=lambda each: each.mean())).estimate()
    share = difference_of(proportion(is_new[:size]).estimate(), usual).estimate()
    is_real = bool(chance <= _ALPHA and share.value >= _LEAST_SHARE)
    return NewInputs(is_new, strangeness, usual, share, is_real)


def _calm(sizes: str, *sides: pd.DataFrame) -> Checked:
    reach = "A distinct new topic would mostly show at 40% of the traffic, and seldom at 20%."
    if min(map(len, sides)) < _ENOUGH // 2:
        reach = "So few show only a change in most of the traffic."
    watch = Watch(kind="traffic", criterion=None, state="calm", message=f"{sizes} {reach}")
    return Checked(watches=(watch,))


def _without_first_weeks(
    certified: pd.DataFrame, latest: pd.DataFrame, weeks: tuple[date, date], at_hand: int
) -> Checked:
    """Inputs like the certified ones are not new. Others may have been there from the start."""
    found = find_new_inputs([certified], latest, latest[:0])
    if not found.is_real:
        sizes = (
            f"{len(latest):,} recent inputs were held against {len(certified):,} certified ones."
        )
        return _calm(sizes, latest, certified)
    message = (
        f"At least {measured(found.share, share=True)} of the recent inputs are unlike the "
        f"certified ones, and may be new. Rows hold no text, so give the traces from {weeks[0]} to "
        f"{weeks[1]} as TRAFFIC too. If those are gone, validate the judge on recent items."
    )
    why = f"It needs {_FEWEST} distinct inputs of the first weeks, and this run has {at_hand}."
    blocker = Finding.blocker("unlike_certified", message, share=found.share.value)
    return replace(_untested("off", why), findings=(blocker,))


def _untested(state: Literal["learning", "off"], why: str) -> Checked:
    return Checked(watches=(Watch(kind="traffic", criterion=None, state=state, message=why),))


def _certified_inputs(scorers: Sequence[Scorer]) -> pd.DataFrame | str:
    """A sample of the items that the judges were validated on; else why there is none."""
    tables = []
    for scorer in scorers:
        assert scorer.certificate and scorer.path
        sources = certified_sources(scorer.certificate, scorer.path, Sources())
        lacking = f"It needs the inputs that {scorer.path} was validated on"
        if sources.dataset is None and sources.items is None:
            return f"{lacking}, and their file is not at hand. Keep it where it was then."
        # Of a platform, the anchors will do. They are a sample of what was labelled.
        anchors = Skipped(None, None, scorer.certificate.baseline.ids)
        try:
            items = load_dataset(replace(sources, skipped=anchors)).items
        except JudgekitError as error:
            return f"{lacking}, which could not be read. {error}"
        if "input" not in items:
            return f"{lacking}, and its items have none."
        tables.append(items.filter(["id", "input", "group"]).dropna(subset="input"))
    certified = _distinct(pd.concat(tables, ignore_index=True))
    if len(certified) < _FEWEST:
        return f"It needs {_FEWEST} distinct certified inputs, and there are {len(certified)}."
    return certified


def _sample(items: pd.DataFrame, times: pd.Series) -> pd.DataFrame:
    """Distinct inputs among the items with these times, with the column `time`."""
    if len(times) > _MOST_ROWS:  # evenly over time, which needs no hash of every id
        times = times.sort_values().iloc[np.linspace(0, len(times) - 1, _MOST_ROWS).astype(int)]
    return _distinct(items.loc[times.index].assign(time=times))


def _distinct(items: pd.DataFrame) -> pd.DataFrame:
    """One item by lot for each text and each group, since the test takes them as independent."""
    items = items.iloc[np.argsort(hash_ids(items["id"]), kind="stable")[:_MOST_ROWS]]
    items = items[~pd.Index(text_keys(items, ["input"])).duplicated()]
    return items[~pd.Index(_units(items)).duplicated()].head(_MOST)


def _units(items: pd.DataFrame) -> Ints:
    """A hash that is equal within a group, or where there is none for equal inputs."""
    names = items["input"].astype("str").str.lower().str.split().str.join(" ")
    if "group" in items:
        names = items["group"].astype("str").fillna(names)
    return hash_ids(names)


def _wording(inputs: pd.Series) -> pd.Series:
    """Every digit becomes 0: dates and order numbers tell any week from any other."""
    texts = inputs.astype("str")
    ends = texts.str[:_CHARACTERS] + " " + texts.str[-_CHARACTERS:]
    kept = texts.where(texts.str.len() <= 2 * _CHARACTERS, ends)
    return kept.str.replace(r"\d", "0", regex=True)


def _alarm(series: Series, found: NewInputs, latest: pd.DataFrame, earlier: pd.DataFrame) -> Alarm:
    asked = pd.concat([latest, earlier], ignore_index=True)
    asked = asked.assign(is_new=found.is_new, strangeness=found.strangeness)
    latest = asked[: len(latest)]
    return Alarm(
        kind="traffic",
        criterion=None,
        since=_began(asked, found.usual.value + found.share.value / 2),
        message=(
            f"At least {measured(found.share, share=True)} of the recent inputs are unlike both "
            "the certified ones and the first weeks'. The judge was not measured on such inputs."
        ),
        before=found.usual,
        after=proportion(latest["is_new"].to_numpy()).estimate(),
        where=tuple(_slices(series, latest))[:_SHOWN_SLICES],
        items=tuple(_strangest(series, latest[latest["is_new"]])),
        next_step="Label some of this traffic, and validate again with those items among the rest:",
        next_command=spell(SampleOptions(series.run)),
    )


def _began(asked: pd.DataFrame, midway: float) -> date:
    """The day from which new inputs most exceed a share midway between the old and the new."""
    excess = (asked["is_new"] - midway).groupby(asked["time"].dt.date).sum()
    days: list[date] = excess.index.tolist()
    return days[-1 - int(excess.to_numpy()[::-1].cumsum().argmax())]


def _slices(series: Series, latest: pd.DataFrame) -> Iterator[AlarmSlice]:
    """Those with clearly more new inputs than the rest has, the one with most of them first."""
    is_new, found = latest["is_new"].to_numpy(), []
    for column in (name for name in latest if f"{SLICE_PREFIX}{name}" in series.rows):
        for value in latest[column][is_new].value_counts().index[:_SHOWN_SLICES]:
            inside = (latest[column] == value).to_numpy(bool, na_value=False)
            if inside.all():
                continue
            own, rest = (proportion(is_new[rows]).estimate() for rows in (inside, ~inside))
            if own.low > rest.high:
                found.append(AlarmSlice(column=str(column), value=str(value), after=own))
    yield from sorted(found, key=lambda each: -each.after.value * each.after.n)


def _strangest(series: Series, new: pd.DataFrame) -> Iterator[AlarmItem]:
    """Those that were judged come first, since `--sample` may have left others out."""
    new = new.assign(is_judged=new["id"].isin(series.rows["id"][series.rows["id"].isin(new["id"])]))
    for item in new.nlargest(_SHOWN_ITEMS, ["is_judged", "strangeness"]).to_dict("records"):
        link = item.get("link")
        yield AlarmItem(
            id=item["id"], day=item["time"].date(), link=link if pd.notna(link) else None
        )
