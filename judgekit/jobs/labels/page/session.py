"""What stands behind the labelling page: whose turn it is for which item, and how far they are.

The page knows an item only by its place in the queue, and by a key that says nothing of it.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Literal

from judgekit.jobs.labels.page.label_book import LabelBook, author_of
from judgekit.jobs.labels.page.raters import Rater
from judgekit.jobs.labels.page.served_item import Question, ServedItem, can_undo
from judgekit.jobs.labels.page.tagging import Tag, list_tags, spelt_as_known
from judgekit.jobs.labels.team import Team
from judgekit.schema.errors import InputError
from judgekit.schema.rater_view import Text, rater_key
from judgekit.schema.tables import ADJUDICATOR
from judgekit.store.page_labels import Row

State = Literal["labelling", "waiting", "finished"]


@dataclass(frozen=True)
class Outcome:
    """How a loop ended."""

    decision: str
    headline: str
    lines: Sequence[str] = ()
    certificate: str | None = None
    report: str | None = None


@dataclass(frozen=True, kw_only=True)
class Progress:
    state: State
    message: str = ""
    outcome: Outcome | None = None
    done: int
    total: int | None
    """What the rater has done and could still do. A loop has no such number."""
    team_done: int
    left: int | None = None
    """About how many labels a loop still needs."""
    fewest: int | None = None
    """How few it may need, where that is far fewer."""
    tags: Sequence[Tag]


@dataclass(frozen=True, kw_only=True)
class ItemView:
    """What the page shows beside the progress. `at` is `None` when there is no item to show."""

    at: int | None
    before: int | None
    after: int | None
    can_undo: bool
    file: str
    rater: str
    """As it is spelt in the labels."""
    key: str = ""
    texts: Sequence[Text] = ()
    questions: Sequence[Question] = ()
    active: str | None = None
    note: str = ""
    item_tags: Sequence[str] = ()
    again: bool = False
    """The rater skipped it before."""


class LabellingSession:
    """Shares a fixed queue among raters. Whoever calls it holds `lock`."""

    def __init__(self, book: LabelBook, team: Team | None = None) -> None:
        self.book, self.team, self.lock = book, team or Team(), threading.RLock()
        self.rubric, self.items, self.folder = book.dataset.rubric, book.items, book.folder
        self.queue: list[ServedItem] = []
        self._places: dict[str, int] = {}
        self._labelled: set[int] = set()
        self._disputed: set[int] = set()

    @property
    def takes_labels(self) -> bool:
        return True

    def labels_changed(self) -> None:
        """A loop looks at its test."""

    def extend(self, items: Iterable[ServedItem]) -> None:
        for item in items:
            self._places[item.id] = len(self.queue)
            self.queue.append(item)
            self._recount(len(self.queue) - 1)

    def restore_history(self) -> None:
        """Let raters go back through what they did before this server started."""
        for row in sorted(self.book.page_rows(), key=itemgetter("time")):
            if row["id"] in self._places and row["rater"] != ADJUDICATOR:
                self.team.hands[rater_key(row["rater"])].show(self._places[row["id"]])

    def refresh(self) -> None:
        """Take in what other servers have saved."""
        if self.book.refresh():
            for place in range(len(self.queue)):
                self._recount(place)
            self.restore_history()
            self.labels_changed()

    def known_as(self, name: str) -> str:
        """A name that differs from an earlier one only in case is that one."""
        return self.book.names.get(rater_key(name), name)

    def place_for(self, rater: Rater, at: int | None = None) -> int | None:
        """The place asked for, if the rater may see it. Else their next, which is kept for them."""
        if rater.view == "adjudicate":
            return at if at in self._to_rule(rater) else self._next_to_rule(rater, -1)
        if at is None or not self._may_see(rater, at):
            at = self._deal(rater)
        if at is not None:
            self.team.take(rater.key, at)
        return at

    def progress(self, rater: Rater, at: int | None) -> Progress:
        if rater.view == "adjudicate":
            places = self._to_rule(rater)
            left = sum(bool(self.queue[place].left(rater)) for place in places)
            done = len(places) - left
        else:
            hand, left = self.team.hands[rater.key], len(self.team.open_to(rater.key))
            done = len(hand.finished & hand.positions.keys())
        state: State = "labelling" if at is not None else "waiting" if left else "finished"
        held = "Other raters have the last items. If they leave one, it appears here."
        return Progress(
            state=state,
            message=held if state == "waiting" else "",
            done=done,
            total=done + left,
            team_done=len(self._labelled),
            tags=list_tags(self.book, rater),
        )

    def item_view(self, rater: Rater, at: int | None) -> ItemView:
        before, after = self._beside(rater, at)
        view = ItemView(
            at=at,
            before=before,
            after=after,
            can_undo=self.takes_labels and any(self._undoable(rater)),
            file=str(self.book.log(rater.signs_as).path),
            rater=rater.name,
        )
        if at is None:
            return view
        item = self.queue[at]
        remarks, left = item.remarks(rater), item.left(rater)
        return replace(
            view,
            key=item.key,
            texts=item.texts(rater),
            questions=item.questions(rater),
            active=(left or item.asked(rater))[0],
            note=remarks["note"],
            item_tags=remarks["tags"],
            again=bool(left) and at in self.team.hands[rater.key].skipped,
        )

    def seen(self, rater: Rater, at: int | None, key: str) -> int:
        """The place of the item that was on the rater's screen. Nothing is saved for another."""
        if at is None or not 0 <= at < len(self.queue) or key != self.queue[at].key:
            raise InputError("That item has moved or changed since it was shown. Reload the page.")
        if rater.view == "label" and self.queue[at].asked(rater):
            self.team.hands[rater.key].show(at)
        return at

    def remarks(self, note: str | None, tags: Sequence[str] | None) -> Row:
        """Those of the two that were given."""
        given: Row = {} if note is None else {"note": note}
        return given if tags is None else given | {"tags": spelt_as_known(self.book, tags)}

    def label(
        self,
        rater: Rater,
        at: int,
        criterion: str,
        label: str,
        remarks: Row,
        *,
        confirmed: bool = False,
        stay: bool | None = None,
    ) -> int | None:
        """Save a label, given as shown. Returns the place to show; `None` for the rater's next."""
        item = self.queue[at]
        if stay is None:  # somebody who retypes a finished item's labels would run into the next
            stay = not item.left(rater)
        if not self.takes_labels:
            return None
        item.label(rater, criterion, label, remarks, confirmed)
        self._recount(at)
        if not item.left(rater) or not label:
            self.labels_changed()
        if stay or item.left(rater):
            return at
        return self._next_to_rule(rater, at) if rater.view == "adjudicate" else None

    def skip(self, rater: Rater, at: int) -> int | None:
        """Move on. An item that lacks the rater's label goes to others, and comes back later."""
        if rater.view == "label" and self.queue[at].left(rater):
            self.team.skip(rater.key, at)
            return None
        return self._beside(rater, at)[1]

    def undo(self, rater: Rater) -> int | None:
        """Take back the rater's latest label, restoring any that it replaced. Gives its place."""
        row = max(self._undoable(rater), key=itemgetter("time"), default=None)
        if row is None or not self.takes_labels:
            return None
        at = self._places[row["id"]]
        self.queue[at].take_back(rater, row)
        self._recount(at)
        self.labels_changed()
        return at

    def _deal(self, rater: Rater) -> int | None:
        place = self.team.next_for(rater.key)
        return self.team.skipped_by(rater.key) if place is None else place

    def _may_see(self, rater: Rater, at: int) -> bool:
        is_theirs = at in self.team.hands[rater.key].positions or self.team.is_free(rater.key, at)
        return is_theirs and bool(self.queue[at].asked(rater))

    def _beside(self, rater: Rater, at: int | None) -> tuple[int | None, int | None]:
        if rater.view == "label":
            return self.team.hands[rater.key].beside(at)
        places, here = self._to_rule(rater), len(self.queue) if at is None else at
        earlier, later = (p for p in places if p < here), (p for p in places if p > here)
        return max(earlier, default=None), min(later, default=None)

    def _to_rule(self, rater: Rater) -> list[int]:
        return [place for place in sorted(self._disputed) if self.queue[place].asked(rater)]

    def _next_to_rule(self, rater: Rater, after: int) -> int | None:
        left = [place for place in self._to_rule(rater) if self.queue[place].left(rater)]
        return next((place for place in left if place > after), next(iter(left), None))

    def _undoable(self, rater: Rater) -> Iterator[Row]:
        for row in reversed(self.book.log(rater.signs_as).rows.values()):
            is_served = row["id"] in self._places and row["criterion"] in self.rubric.names
            if is_served and can_undo(row) and rater_key(author_of(row)) == rater_key(rater.name):
                yield row

    def _recount(self, place: int) -> None:
        """Bring the tallies up to date with this item's labels."""
        item, team = self.queue[place], self.team
        ratings, times = item.ratings().values(), item.times_labelled()
        team.lacking.pop(place, None)
        if times < item.raters:
            team.lacking[place] = item.raters - times
        _mark(self._labelled, place, times > 0)
        _mark(self._disputed, place, bool(item.to_adjudicate()))
        for rater in {*team.hands, *(rater for by in ratings for rater in by)} - {ADJUDICATOR}:
            given = [rater in by for by in ratings]
            _mark(team.hands[rater].finished, place, all(given))
            _mark(team.hands[rater].begun, place, any(given) and not all(given))


def _mark(places: set[int], place: int, belongs: bool) -> None:
    if belongs:
        places.add(place)
    else:
        places.discard(place)
