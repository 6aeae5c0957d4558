"""Drawing a week's items for labelling, and keeping the draws beside the certificate."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from judgekit.calibration.groups import find_groups
from judgekit.calibration.outcome_codes import call_codes, outcomes
from judgekit.data.timestamps import parse_times
from judgekit.jobs.monitor.label_bets import stratum_chances
from judgekit.jobs.monitor.rows import is_in
from judgekit.schema.base import digest, instant
from judgekit.schema.certificate import Certificate
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.weekly_draw import DrawnItem, DrawnUnder, PoolStratum, WeeklyDraw
from judgekit.stats.bootstrap import LEAST_GROUP_CORRELATION, Floats, Ints
from judgekit.store.files import read_stored, write_text

WEEKLY_LABELS = 50
POOL_TIME = timedelta(days=7)
_MOST_STEPS_AN_ITEM = 2


def weekly_folder(certificates: Sequence[Path]) -> Path:
    """`CERTIFICATE.labels` has the draws and their labels. It is for git, and has no item text."""
    folders = sorted(path.with_suffix(".labels") for path in certificates)
    return next(filter(Path.is_dir, folders), folders[0])


def draw_path(folder: Path, draw: str) -> Path:
    return folder / f"draw-{draw}.json"


def write_draw(draw: WeeklyDraw, folder: Path) -> None:
    write_text(draw_path(folder, draw.id), draw.model_dump_json() + "\n")


def read_draws(folder: Path) -> list[WeeklyDraw]:
    """In the order of their items' time."""
    draws = (read_stored(path, WeeklyDraw, "draw") for path in folder.glob("draw-*.json"))
    return sorted(draws, key=lambda each: (each.until, each.created))


def drawn_under(certificate: Certificate) -> DrawnUnder:
    """To validate again on the same labels changes neither part."""
    baseline = certificate.baseline
    rests_on = [baseline.ids, baseline.references, [each.n for each in certificate.results]]
    return DrawnUnder(fingerprint=certificate.fingerprint, validation=digest(rests_on)[:16])


def latest_week(rows: pd.DataFrame) -> pd.DataFrame:
    times = parse_times(rows["timestamp"])
    week: pd.DataFrame = rows.assign(timestamp=times)[times > times.max() - POOL_TIME]
    return week


@dataclass(frozen=True)
class WeekPool:
    """The judged items of the latest week whose texts are at hand."""

    dataset: Dataset
    under: dict[str, DrawnUnder]
    """By criterion."""
    items: pd.DataFrame
    """By id, in order: the code of the verdict on each criterion."""
    times: pd.Series

    @classmethod
    def of(cls, dataset: Dataset, certificates: Sequence[Certificate], rows: pd.DataFrame) -> Self:
        under = {name: drawn_under(each) for each in certificates for name in each.gates}
        if {*dataset.rubric.names} != {*under} or not {*rows["fingerprint"]} <= {
            each.fingerprint for each in under.values()
        }:
            raise InputError(
                "Another judge or rubric has been certified since that run. Run `judgekit monitor` "
                "again, and draw from that."
            )
        rows = rows[is_in(rows["id"], dataset.items["id"])]
        if rows.empty:
            raise InputError(
                f"{dataset.name} no longer has the items of that run. Run `judgekit "
                "monitor` on today's traffic, and draw from that."
            )
        rows, codes = latest_week(rows), {}
        for criterion in dataset.rubric.criteria:
            own = rows[rows["criterion"] == criterion.name]
            codes[criterion.name] = pd.Series(call_codes(own, criterion), own["id"].astype("str"))
        items = pd.DataFrame(codes).dropna().astype(np.int64).sort_index()
        times = rows.groupby(rows["id"].astype("str"))["timestamp"].first().dt.floor("s")
        return cls(dataset, under, items, times.reindex(items.index))

    def own(self, draws: Sequence[WeeklyDraw]) -> list[WeeklyDraw]:
        """Those that drew some of these items. Other traffic may share the certificate."""
        return [d for d in draws if any(self.times.get(e.id) == e.time for e in d.items)]

    def newer_than(self, draws: Sequence[WeeklyDraw], count: int) -> "WeekPool":
        """The items since the last draw, if they are enough to draw from."""
        if not draws or (is_new := self.times > draws[-1].until).sum() < 2 * count:
            return self
        return WeekPool(self.dataset, self.under, self.items[is_new], self.times[is_new])

    def strata(self) -> tuple[Ints, list[list[str]]]:
        """Each stratum's verdicts, and its ids."""
        verdicts, stratum = np.unique(self.items.to_numpy(), axis=0, return_inverse=True)
        ids = self.items.index
        return verdicts, [ids[stratum.ravel() == place].tolist() for place in range(len(verdicts))]

    def draw(self, earlier: Sequence[WeeklyDraw], count: int, seed: int) -> WeeklyDraw:
        """Up to `count` items that no earlier draw had. The same pool gives the same ones."""
        dataset, (verdicts, members) = self.dataset, self.strata()
        criteria, sizes = dataset.rubric.criteria, np.array([*map(len, members)], dtype=np.float64)
        taken = {id_ for draw in earlier for id_ in draw.ids} & {*self.items.index}
        chances = stratum_chances(criteria, list(verdicts.T), sizes, count + len(taken))
        name = digest([members, sorted(taken), seed])[:8]
        picks = _pick(members, taken, chances, count, np.random.default_rng(int(name, 16)))
        if taken >= {id_ for id_, _ in picks}:
            raise InputError(
                f"Next to none of the latest week's {len(self.items):,} judged items is left to "
                "draw. Run `judgekit monitor` on newer traffic first."
            )
        steps = np.bincount([place for _, place in picks], minlength=len(members))
        texts = dataset.items[is_in(dataset.items["id"], self.items.index.to_series())].reset_index(
            drop=True
        )
        groups = find_groups(texts, dataset.rubric.show).design()
        return WeeklyDraw(
            id=name,
            created=instant(),
            start=self.times.min().to_pydatetime(),
            until=self.times.max().to_pydatetime(),
            certificates=self.under,
            strata=tuple(
                PoolStratum(
                    verdicts={c.name: outcomes(c)[v] for c, v in zip(criteria, codes, strict=True)},
                    size=len(ids),
                    chance=chance,
                    used_up=bool(drawn > len({*ids} - taken)),
                )
                for codes, ids, chance, drawn in zip(verdicts, members, chances, steps, strict=True)
            ),
            design_effect=groups.unseen_group_weight(LEAST_GROUP_CORRELATION),
            items=tuple(
                DrawnItem(id=id_, time=self.times[id_].to_pydatetime(), stratum=place)
                for id_, place in picks
            ),
        )


def _pick(
    members: list[list[str]], taken: set[str], chances: Floats, count: int, rng: np.random.Generator
) -> list[tuple[str, int]]:
    """A stratum that is used up gives an item again, since to skip it would bias the rest."""
    free = [[id_ for id_ in ids if id_ not in taken] for ids in members]
    picks, left = [], count
    for place in rng.choice(len(members), _MOST_STEPS_AN_ITEM * count, p=chances).tolist():
        if not (left and any(free)):
            break
        left -= bool(free[place])
        ids = free[place] or [*members[place]]
        picks.append((ids.pop(rng.integers(len(ids))), place))
    return picks
