"""How a team shares the labelling, on the page and on sheets alike."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

_TWICE_EVERY = 5
# A browser slows the timers of a hidden tab to one a minute.
_SILENT_SECONDS = 90
_LONGEST_HOLD_SECONDS = 300
# The loop's test takes labels in the order drawn, so one slow item holds up all that follow.
_MOST_LABELS_AHEAD = 25
_BACK_AFTER = 3


def raters_for(place: int, raters_per_item: int | None = None) -> int:
    """How many people label the item at this place of a random order.

    By default a fifth of the items get two, so that the raters' agreement is known.
    """
    return raters_per_item or (1 if place % _TWICE_EVERY else 2)


@dataclass
class Hand:
    """One rater's part of the queue, by place."""

    history: list[int] = field(default_factory=list)
    """What they were shown, in that order."""
    positions: dict[int, int] = field(default_factory=dict)
    finished: set[int] = field(default_factory=set)
    begun: set[int] = field(default_factory=set)
    """Labelled on some criteria only."""
    skipped: dict[int, int] = field(default_factory=dict)
    """Oldest first, each with the length of `history` at the time."""

    def show(self, place: int) -> None:
        if place not in self.positions:
            self.positions[place] = len(self.history)
            self.history.append(place)

    def beside(self, place: int | None) -> tuple[int | None, int | None]:
        """The places shown before and after this one. `None` stands for the end."""
        at = len(self.history) if place is None else self.positions[place]
        before = self.history[at - 1] if at else None
        return before, self.history[at + 1] if at + 1 < len(self.history) else None


@dataclass(frozen=True)
class _Hold:
    place: int
    since: float
    labels: int
    """The team's count at the time."""


@dataclass
class Team:
    """Deals the places of a queue to raters, lowest first, until each has its labels."""

    in_order: bool = False
    """Whether later labels wait for earlier ones, so that no item may be put off for long."""
    clock: Callable[[], float] = time.monotonic
    lacking: dict[int, int] = field(default_factory=dict)
    """How many more raters each unfinished place needs."""
    hands: dict[str, Hand] = field(default_factory=lambda: defaultdict(Hand))
    _holds: dict[str, _Hold] = field(default_factory=dict)
    _heard: dict[str, float] = field(default_factory=dict)

    def hear(self, rater: str) -> None:
        self._heard[rater] = self.clock()

    def present(self) -> set[str]:
        now = self.clock()
        return {rater for rater, at in self._heard.items() if now - at < _SILENT_SECONDS}

    def leave(self, rater: str) -> None:
        self._holds.pop(rater, None)
        self._heard.pop(rater, None)

    def open_to(self, rater: str) -> set[int]:
        hand = self.hands[rater]
        return (self.lacking.keys() - hand.finished) | hand.begun

    def take(self, rater: str, place: int) -> None:
        """The rater is looking at this place. If it needs their label, it is kept for them."""
        hand, hold = self.hands[rater], self._holds.get(rater)
        hand.show(place)
        if place not in hand.finished and not (hold and hold.place == place):
            self._holds[rater] = _Hold(place, self.clock(), self._labels())

    def skip(self, rater: str, place: int) -> None:
        hand = self.hands[rater]
        if place not in hand.finished:
            hand.skipped.pop(place, None)
            hand.skipped[place] = len(hand.history)
            self._holds.pop(rater, None)

    def is_free(self, rater: str, place: int) -> bool:
        return self._held_by_others(rater)[place] < self.lacking.get(place, 0)

    def next_for(self, rater: str) -> int | None:
        """What the rater holds or began, else the first place that is free and not just skipped."""
        hand, hold, held = self.hands[rater], self._holds.get(rater), self._held_by_others(rater)
        places = self.open_to(rater)
        if hold and hold.place in places:
            return hold.place
        places -= {place for place, at in hand.skipped.items() if not self._is_due(hand, at)}
        if begun := places & hand.begun:
            return min(begun)
        taken = {place for place in held if held[place] >= self.lacking.get(place, 0)}
        return min(places - taken, default=None)

    def skipped_by(self, rater: str) -> int | None:
        """The place that the rater skipped longest ago, of those that still need them."""
        hand, places = self.hands[rater], self.open_to(rater)
        again = (place for place in hand.skipped if place in places)
        return next((p for p in again if p in hand.begun or self.is_free(rater, p)), None)

    def _is_due(self, hand: Hand, skipped_at: int) -> bool:
        return self.in_order and len(hand.history) - skipped_at >= _BACK_AFTER

    def _held_by_others(self, rater: str) -> Counter[int]:
        now, labels, others = self.clock(), self._labels(), self.present() - {rater}
        return Counter(
            hold.place
            for other, hold in self._holds.items()
            if other in others
            and hold.place not in self.hands[other].finished
            and now - hold.since < _LONGEST_HOLD_SECONDS
            and not (self.in_order and labels - hold.labels > _MOST_LABELS_AHEAD)
        )

    def _labels(self) -> int:
        return sum(len(hand.finished) for hand in self.hands.values())
