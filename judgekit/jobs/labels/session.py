"""What stands behind the labelling page: whose turn it is for which item, and their labels.

The page knows an item only by its place in the queue, and a pair's sides only as shown.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from judgekit.jobs.labels.rater_view import BlindItems
from judgekit.schema.base import digest, now
from judgekit.schema.errors import InputError
from judgekit.schema.rater_view import Order, Text, choices_of, rater_key
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import ADJUDICATOR, label_in_order
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.store.page_labels import Row, changing, label_file, page_files, read_rows

View = Literal["label", "adjudicate"]
Ratings = Mapping[tuple[str, str], Mapping[str, Row]]
"""By item and criterion, then by rater."""


@dataclass(frozen=True)
class Rater:
    """Who is at the page, and in which view."""

    name: str
    view: View = "label"

    def __post_init__(self) -> None:
        if not (0 < len(self.name) <= 40 and self.name[0].isalnum() and _is_a_name(self.name)):
            raise InputError(
                "A rater's name has 1 to 40 letters, digits, spaces, dots, dashes or apostrophes, "
                "and starts with a letter or a digit."
            )
        if self.name.casefold() == ADJUDICATOR:
            raise InputError(f'"{ADJUDICATOR}" is the name of final labels. Choose another.')

    @property
    def signs_as(self) -> str:
        return self.name if self.view == "label" else ADJUDICATOR

    @property
    def key(self) -> str:
        return rater_key(self.signs_as)


@dataclass(frozen=True)
class Vote:
    rater: str
    label: str
    note: str


class ConfirmationError(InputError):
    """The request would replace a ruling, and must be made again as confirmed."""


@dataclass(frozen=True)
class Question:
    criterion: str
    label: str | None
    votes: tuple[Vote, ...]
    """The raters' labels, which only an adjudicator sees."""
    ruled_by: str | None = None


@dataclass(frozen=True)
class ItemView:
    """All that the page shows at one time. `at` is `None` when nothing is left."""

    at: int | None
    before: int | None
    after: int | None
    done: int
    total: int
    can_undo: bool
    file: str
    rater: str
    """As it is spelt in the labels."""
    key: str = ""
    """Tells the item from others, and says nothing of it."""
    texts: Sequence[Text] = ()
    questions: Sequence[Question] = ()
    active: str | None = None
    note: str = ""


@dataclass(frozen=True)
class _Work:
    """One rater's places in the queue, each with the criteria to answer there."""

    asked: dict[int, list[str]]
    left: dict[int, list[str]]
    ratings: Ratings

    def next_after(self, at: int) -> int | None:
        return next((place for place in self.left if place > at), next(iter(self.left), None))


@dataclass
class LabellingSession:
    """Takes one request at a time. Each reads the files anew, so that servers can share them."""

    rubric: Rubric
    queue: Sequence[str]
    items: BlindItems
    elsewhere: Sequence[Row]
    """The labels in files that the page does not write."""
    folder: Path
    seed: int = 0
    sample: str | None = None

    def known_as(self, name: str) -> str:
        """A name that differs from an earlier one only in case is that one."""
        names = (_author(row) for row in (*self.elsewhere, *self._on_page()))
        return next((known for known in names if rater_key(known) == rater_key(name)), name)

    def item_view(self, rater: Rater, at: int | None = None) -> ItemView:
        """The item at a place; by default the first that lacks a label."""
        work = self._work(rater)
        at = at if at in work.asked else work.next_after(-1)
        places = list(work.asked)
        index = len(places) if at is None else places.index(at)
        progress = (
            places[index - 1] if index else None,
            places[index + 1] if index + 1 < len(places) else None,
            len(work.asked) - len(work.left),
            len(work.asked),
            bool(self._undoable(rater, read_rows(self._file(rater)))),
            str(self._file(rater)),
            rater.name,
        )
        if at is None:
            return ItemView(None, *progress)
        id_ = self.queue[at]
        texts = self.items.show(id_, self._order(rater, id_))
        ratings = {name: work.ratings.get((id_, name), {}) for name in work.asked[at]}
        notes = (by[rater.key]["note"] for by in ratings.values() if rater.key in by)
        return ItemView(
            at,
            *progress,
            key=digest([self.seed, id_, self.items.text_digest(id_)])[:16],
            texts=[each for each in texts if each.text or each.field not in self.rubric.optional],
            questions=[self._question(rater, id_, name, by) for name, by in ratings.items()],
            active=work.left.get(at, work.asked[at])[0],
            note=next(notes, ""),
        )

    def label(
        self,
        rater: Rater,
        at: int | None,
        criterion: str,
        label: str,
        note: str,
        confirmed: bool = False,
    ) -> int | None:
        """Save a label, given as shown; a blank withdraws a ruling. Returns the next place."""
        work = self._work(rater)
        if at is None or criterion not in work.asked.get(at, ()):
            raise InputError("This item no longer asks for that label. Reload the page.")
        words = {
            choice.label: choice.word for choice in choices_of(self.rubric.criterion(criterion))
        }
        if label not in words and (label or rater.view != "adjudicate"):
            raise InputError(f'"{label}" is not a label of "{criterion}". Reload the page.')
        id_ = self.queue[at]
        order = self._order(rater, id_)
        ruling = work.ratings.get((id_, criterion), {}).get(ADJUDICATOR)
        if ruling and rater.view == "adjudicate" and not confirmed:
            author, ruled = ruling.get("by", "Someone"), label_in_order(ruling["label"], order)
            if (author, ruled) != (rater.name, label):
                change = f'Replace that with "{words[label]}"' if label else "Withdraw that"
                raise ConfirmationError(f'{author} ruled "{words.get(ruled, ruled)}". {change}?')
        row: Row = {
            "id": id_,
            "rater": rater.signs_as,
            "criterion": criterion,
            "label": label_in_order(label, order),
            "note": note,
            "time": now().isoformat(),
            TEXT_DIGEST: self.items.text_digest(id_),
        }
        row |= {"shown": order} if order else {}
        row |= {"sample": self.sample} if self.sample else {}
        row |= {"by": rater.name} if rater.view == "adjudicate" else {}
        with changing(self._file(rater)) as rows:
            for old in (old for old in rows if _key(old) == _key(row)):
                row["replaces"] = [*old.pop("replaces", ()), old]  # for an undo after a restart
            rows[:] = [old for old in rows if _key(old) != _key(row)] + [row]
            _set_note(rows, id_, rater, note)
        work = self._work(rater)
        return at if at in work.left else work.next_after(at)

    def note(self, rater: Rater, at: int | None, note: str) -> None:
        """Change the note on an item that has a label."""
        if at is not None and at in self._work(rater).asked:
            with changing(self._file(rater)) as rows:
                _set_note(rows, self.queue[at], rater, note)

    def undo(self, rater: Rater) -> tuple[int | None, str]:
        """Take back the latest label, restoring any that it replaced. Gives its place and note."""
        with changing(self._file(rater)) as rows:
            if not (own := self._undoable(rater, rows)):
                return None, ""
            rows.remove(own[-1])
            if replaced := own[-1].get("replaces"):
                *earlier, latest = replaced
                rows.append(latest | ({"replaces": earlier} if earlier else {}))
                rows.sort(key=lambda row: row["time"])
        return self.queue.index(own[-1]["id"]), own[-1]["note"]

    def _file(self, rater: Rater) -> Path:
        return label_file(self.folder, rater.signs_as)

    def _undoable(self, rater: Rater, rows: Sequence[Row]) -> list[Row]:
        served = set(self.queue)
        own = (row for row in rows if rater_key(_author(row)) == rater_key(rater.name))
        return [row for row in own if row["id"] in served]

    def _on_page(self) -> list[Row]:
        return [row for path in page_files(self.folder) for row in read_rows(path)]

    def _order(self, rater: Rater, id_: str) -> Order:
        if self.rubric.mode != "pairwise":
            return ""
        return "ba" if int(digest([self.seed, rater.signs_as, id_]), 16) % 2 else "ab"

    def _work(self, rater: Rater) -> _Work:
        ratings: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
        for row in (*self.elsewhere, *self._on_page()):
            if row["label"]:
                ratings[row["id"], row["criterion"]][rater_key(row["rater"])] = row
        fixed = set(map(_key, self.elsewhere))

        asked, left = defaultdict(list), defaultdict(list)
        for at, id_ in enumerate(self.queue):
            for name in (criterion.name for criterion in self.rubric.criteria):
                by = ratings.get((id_, name), {})
                # A ruling decides the reference even once the raters agree, so it stays listed.
                if rater.view == "adjudicate" and not (_disputed(by) or ADJUDICATOR in by):
                    continue
                if (id_, rater.key, name) not in fixed:
                    asked[at].append(name)
                    if rater.key not in by:
                        left[at].append(name)
        return _Work(dict(asked), dict(left), ratings)

    def _question(self, rater: Rater, id_: str, criterion: str, by: Mapping[str, Row]) -> Question:
        order = self._order(rater, id_)
        votes = {
            name: Vote(row["rater"], label_in_order(row["label"], order), _note_of(row, order))
            for name, row in sorted(by.items())
        }
        own = votes.pop(rater.key, None)
        if rater.view == "label":
            return Question(criterion, own.label if own else None, ())
        author = by[ADJUDICATOR].get("by") if own else None
        return Question(criterion, own.label if own else None, tuple(votes.values()), author)


def _is_a_name(name: str) -> bool:
    """Letters of any script, with the marks and joiners that some of them need."""
    allowed = " .'\u2019@-_\u200c\u200d"
    return all(unicodedata.category(each)[0] in "LMN" or each in allowed for each in name)


def _author(row: Row) -> str:
    return str(row.get("by", row["rater"]))


def _key(row: Row) -> tuple[str, str, str]:
    return row["id"], rater_key(row["rater"]), row["criterion"]


def _note_of(row: Row, order: Order) -> str:
    """A note speaks of A and B as its writer saw them."""
    note = row.get("note", "")
    swapped = note and row.get("shown", order) != order
    return f"{note} (written with A and B the other way round)" if swapped else note


def _disputed(by: Mapping[str, Row]) -> bool:
    return len({row["label"] for rater, row in by.items() if rater != ADJUDICATOR}) > 1


def _set_note(rows: Sequence[Row], id_: str, rater: Rater, note: str) -> None:
    for row in rows:
        if _key(row)[:2] == (id_, rater.key):
            row["note"] = note
