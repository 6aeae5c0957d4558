"""The stored draws of a betting test: adding to them, and reading them back as arrays."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from judgekit.schema.base import digest, now, updated
from judgekit.schema.sample_design import DrawRound, SampleDesign, Stratum, TestPart
from judgekit.stats.betting import BLANK, Draws, Tally, pick_strata
from judgekit.stats.bootstrap import Bools, Floats

Key = tuple[str, ...]
"""The verdicts that the items of a stratum share."""
Strata = Mapping[Key, Sequence[str]]
"""The ids of a pool's items."""
Outcomes = Mapping[str, int]
"""By id, for the items that have a label."""


@dataclass(frozen=True)
class DrawLog:
    """The designs of one test, oldest first. Arrays have the strata in the order of `keys`."""

    designs: tuple[SampleDesign, ...] = ()

    @classmethod
    def all_in(cls, designs: Iterable[SampleDesign], goal: str, judge: str | None) -> list[Self]:
        """The tests that these designs hold on one goal and judge (or any), the latest last."""
        known = {
            d.id: d for d in designs if d.test and d.test.goal == goal and judge in (None, d.judge)
        }
        followed = {_part(each).follows for each in known.values()}
        logs = []
        for last in (each for each in known.values() if each.id not in followed):
            chain = [last]
            while (earlier := known.get(_part(chain[0]).follows or "")) and earlier not in chain:
                chain.insert(0, earlier)
            logs.append(cls(tuple(chain)))
        return sorted(logs, key=lambda log: (log.last.created, log.last.look or 0))

    @property
    def last(self) -> SampleDesign:
        return self.designs[-1]

    @property
    def part(self) -> TestPart:
        """That of the last design."""
        return _part(self.last)

    @cached_property
    def keys(self) -> list[Key]:
        return list(dict.fromkeys(s.verdicts for each in self.designs for s in each.strata))

    @cached_property
    def _places(self) -> dict[Key, int]:
        return {key: place for place, key in enumerate(self.keys)}

    @property
    def strata(self) -> dict[Key, tuple[str, ...]]:
        """The pool as it was last."""
        return {each.verdicts: each.items for each in self.last.strata}

    @cached_property
    def drawn(self) -> dict[str, str]:
        """The ids in the order drawn, each with that of its design."""
        return {id_: each.id for each in self.designs for id_ in _part(each).items}

    def on(self, template: SampleDesign, strata: Strata, taken: Collection[str]) -> "DrawLog":
        """Ready for a draw from this pool, of which the `taken` have labels or are on sheets.

        `template` has a `test`, and says what a new design would. A design without a sheet is
        added to for as long as the pool stays the same.
        """
        pool = {key: tuple(sorted(ids)) for key, ids in sorted(strata.items()) if len(ids)}
        others = {id_ for ids in pool.values() for id_ in ids if id_ in taken} - {*self.drawn}
        if self.designs and not (template.sheet or self.last.sheet):
            before = self.strata, {*self.part.taken}, self.part.outside
            if before == (pool, others, _part(template).outside):
                return self
        earlier = self.designs[:-1] if self.designs and not self.last.id else self.designs
        part = updated(
            _part(template),
            follows=earlier[-1].id if earlier else None,
            pool=_part(earlier[0]).pool if earlier else pool_digest(pool),
            taken=tuple(sorted(others)),
        )
        design = updated(
            template,
            id="",
            created=now(),
            # One seed throughout, so that deleting a sheet and drawing again brings it back.
            seed=earlier[0].seed if earlier else template.seed,
            look=earlier[0].look if earlier else template.look,
            strata=tuple(
                Stratum(verdict=", ".join(key), verdicts=key, items=ids, drawn=())
                for key, ids in pool.items()
            ),
            test=part,
        )
        return DrawLog((*earlier, design))

    def draw(self, chances: Floats, count: int, needed: Bools | None = None) -> "DrawLog":
        """With up to `count` more draws. Store `last` before anybody sees them.

        The test has run out, and stops short, once every stratum is empty or a `needed` one is.
        """
        design, part = self.last, self.part
        places = [self._places[each.verdicts] for each in design.strata]
        # Any chances are valid if they are the ones used, and short ones keep the file small.
        chances = np.array([float(f"{each:.3g}") for each in chances])
        gone = {*self.drawn, *part.taken}
        free = [[id_ for id_ in each.items if id_ not in gone] for each in design.strata]
        left = np.array([len(ids) for ids in free], dtype=np.float64)
        rng = np.random.default_rng([design.seed, int(digest([part.pool, sorted(gone)])[:8], 16)])
        uniforms = rng.random((min(count, int(left.sum())), 2))
        items, ran_out = [], bool(count and len(uniforms) == left.sum())
        picks = pick_strata(chances[places], left, uniforms[:, 0])
        for place, uniform in zip(picks, uniforms[:, 1], strict=True):
            items.append(free[place].pop(int(uniform * len(free[place]))))
            if needed is not None and needed[places[place]] and not free[place]:
                ran_out = True
                break
        made = [DrawRound(chances=tuple(chances[places]), items=tuple(items))] if items else []
        new = {*items}
        design = updated(
            design,
            id=design.id or digest([part.follows, part.goal, design.judge, items])[:8],
            strata=tuple(
                updated(each, drawn=(*each.drawn, *(id_ for id_ in each.items if id_ in new)))
                for each in design.strata
            ),
            test=updated(part, rounds=(*part.rounds, *made), ran_out=ran_out),
        )
        return DrawLog((*self.designs[:-1], design))

    def tally(self, outcomes: Outcomes, size: int) -> Tally:
        """The pool after every draw, for outcomes that are numbered from 0 to below `size`."""
        return self._tally(self.last, {*self.drawn}, outcomes, size)

    def arrays(self, outcomes: Outcomes, size: int) -> Draws:
        """The draws up to the last that has a label."""
        parts, drawn = [], set[str]()
        for design in self.designs:
            part, places = _part(design), [self._places[s.verdicts] for s in design.strata]
            place = {i: at for at, s in zip(places, design.strata, strict=True) for i in s.drawn}
            chances = np.zeros((len(part.rounds), len(self.keys)))
            for row, each in zip(chances, part.rounds, strict=True):
                row[places] = each.chances
            parts.append(
                Draws.of(
                    self._tally(design, drawn, outcomes, size),
                    chances.repeat([len(each.items) for each in part.rounds], axis=0),
                    np.array([place[id_] for id_ in part.items], dtype=np.int64),
                    np.array([outcomes.get(id_, BLANK) for id_ in part.items], dtype=np.int64),
                )
            )
            drawn.update(part.items)
        steps = max((at for at, id_ in enumerate(self.drawn, 1) if id_ in outcomes), default=0)
        columns = zip(
            *(
                (*vars(each.before).values(), each.chances, each.stratum, each.outcome)
                for each in parts
            ),
            strict=True,
        )
        sizes, left, counts, *rest = (np.concatenate(column)[:steps] for column in columns)
        return Draws(Tally(sizes, left, counts), *rest)

    def _tally(self, design: SampleDesign, drawn: set[str], outcomes: Outcomes, size: int) -> Tally:
        """A label on an item that could still be drawn is not counted, or it might be twice."""
        gone, strata = drawn.union(_part(design).taken), len(self.keys)
        tally = Tally(np.zeros(strata), np.zeros(strata), np.zeros((strata, size)))
        for each in design.strata:
            place, out = self._places[each.verdicts], gone.intersection(each.items)
            tally.sizes[place], tally.left[place] = len(each.items), len(each.items) - len(out)
            for id_ in out & outcomes.keys():
                tally.counts[place, outcomes[id_]] += 1
        return tally


def _part(design: SampleDesign) -> TestPart:
    assert design.test is not None
    return design.test


def pool_digest(strata: Strata) -> str:
    return digest(sorted(sorted(ids) for ids in strata.values() if len(ids)))[:16]
