"""One item of the labelling page's queue: what a rater is asked about it, and their answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from judgekit.jobs.labels.page.label_book import LabelBook
from judgekit.jobs.labels.page.raters import ConfirmationError, Rater
from judgekit.schema.base import digest, instant
from judgekit.schema.errors import InputError
from judgekit.schema.rater_view import Order, Text, choices_of
from judgekit.schema.tables import ADJUDICATOR, label_in_order
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.store.page_labels import Row


@dataclass(frozen=True)
class Vote:
    rater: str
    label: str
    note: str
    tags: Sequence[str]


@dataclass(frozen=True)
class Question:
    criterion: str
    label: str | None
    votes: tuple[Vote, ...]
    """The raters' labels, which only an adjudicator sees."""
    ruled_by: str | None = None


@dataclass(frozen=True)
class ServedItem:
    """The page knows a pair's sides only as shown."""

    book: LabelBook
    id: str
    raters: int
    """How many people are to label it."""
    seed: int = 0
    sample: str | None = None
    """The design that drew it."""

    @property
    def key(self) -> str:
        """Tells the item and its text from others, and says nothing of them."""
        text = self.book.items.text_digest(self.id)
        return digest([self.seed, self.id, text])[:16]

    @property
    def criteria(self) -> Sequence[str]:
        return self.book.dataset.rubric.names

    def ratings(self) -> dict[str, Mapping[str, Row]]:
        """By criterion, then by the rater's key."""
        return {name: self.book.ratings(self.id, name) for name in self.criteria}

    def times_labelled(self) -> int:
        """On every criterion. A ruling counts only where there is nothing else."""
        return min(len(by.keys() - {ADJUDICATOR}) or len(by) for by in self.ratings().values())

    def asked(self, rater: Rater) -> list[str]:
        """The criteria on which the rater may give or change a label."""
        names = self.criteria if rater.view == "label" else self.to_adjudicate()
        return [name for name in names if not self.book.is_fixed(self.id, rater.key, name)]

    def left(self, rater: Rater) -> list[str]:
        ratings = self.ratings()
        return [name for name in self.asked(rater) if rater.key not in ratings[name]]

    def to_adjudicate(self) -> list[str]:
        # A ruling decides the reference even once the raters agree, so it stays listed.
        return [
            name
            for name, by in self.ratings().items()
            if ADJUDICATOR in by or len({row["label"] for row in by.values()}) > 1
        ]

    def texts(self, rater: Rater) -> list[Text]:
        texts = self.book.items.show(self.id, self._order(rater))
        optional = self.book.dataset.rubric.optional
        return [each for each in texts if each.text or each.field not in optional]

    def questions(self, rater: Rater) -> list[Question]:
        order, ratings, questions = self._order(rater), self.ratings(), []
        for name in self.asked(rater):
            votes = {who: _vote(row, order) for who, row in sorted(ratings[name].items())}
            label = votes.pop(rater.key).label if rater.key in votes else None
            if rater.view == "label":
                questions.append(Question(name, label, ()))
            else:
                author = ratings[name][ADJUDICATOR].get("by") if label else None
                questions.append(Question(name, label, tuple(votes.values()), author))
        return questions

    def remarks(self, rater: Rater) -> Row:
        """The rater's `note` and `tags`, which all their rows of this item share."""
        row = next(iter(self._rows(rater).values()), {})
        return {"note": row.get("note", ""), "tags": row.get("tags", [])}

    def label(
        self, rater: Rater, criterion: str, label: str, remarks: Row, confirmed: bool
    ) -> None:
        """Save a label, given as shown. A blank withdraws a ruling."""
        if criterion not in self.asked(rater):
            raise InputError("This item no longer asks for that label. Reload the page.")
        choices = choices_of(self.book.dataset.rubric.criterion(criterion))
        words = {choice.label: choice.word for choice in choices}
        if label not in words and (label or rater.view != "adjudicate"):
            raise InputError(f'"{label}" is not a label of "{criterion}". Reload the page.')
        row, old = self._row(rater, criterion, label), self._rows(rater).get(criterion)
        if old and (old["label"], old.get("by")) == (row["label"], row.get("by")):
            self._save(rater, remarks)
            return
        if old and old["label"] and rater.view == "adjudicate" and not confirmed:
            ruled = label_in_order(old["label"], self._order(rater))
            change = f'Replace that with "{words[label]}"' if label else "Withdraw that"
            raise ConfirmationError(
                f'{old.get("by", "Someone")} ruled "{words.get(ruled, ruled)}". {change}?'
            )
        if old and can_undo(old):
            last = {name: value for name, value in old.items() if name != "replaces"}
            row["replaces"] = [*old.get("replaces", ()), last]  # for an undo after a restart
        self._save(rater, remarks, row)

    def annotate(self, rater: Rater, remarks: Row) -> None:
        """Change the note or the tags. Without a label, a blank one holds them."""
        if self._rows(rater):
            self._save(rater, remarks)
        elif any(remarks.values()) and (asked := self.asked(rater)):
            self._save(rater, remarks, self._row(rater, asked[0], ""))

    def take_back(self, rater: Rater, row: Row) -> None:
        """Restore the label that this row replaced, if any. The note and the tags stay."""
        if row.get("replaces"):
            *earlier, latest = row["replaces"]
            self._save(rater, {}, latest | ({"replaces": earlier} if earlier else {}))
        else:
            self._save(rater, {}, row | {"label": ""})

    def _save(self, rater: Rater, remarks: Row, new: Row | None = None) -> None:
        before = self.remarks(rater)
        remarks = before | remarks
        rows = self._rows(rater) if remarks != before else {}
        rows |= {new["criterion"]: new} if new else {}
        if rows:
            self.book.save(rater.signs_as, [row | remarks for row in rows.values()])

    def _rows(self, rater: Rater) -> dict[str, Row]:
        rows = self.book.log(rater.signs_as).rows
        keys = ((self.id, rater.key, name) for name in self.criteria)
        return {key[2]: rows[key] for key in keys if key in rows}

    def _row(self, rater: Rater, criterion: str, label: str) -> Row:
        order = self._order(rater)
        row: Row = {
            "id": self.id,
            "rater": rater.signs_as,
            "criterion": criterion,
            "label": label_in_order(label, order),
            "note": "",
            "tags": [],
            "time": instant().isoformat(),
            TEXT_DIGEST: self.book.items.text_digest(self.id),
        }
        question = self.book.dataset.rubric.criterion(criterion).question
        row |= {"asked": question} if question else {}
        row |= {"shown": order} if order else {}
        row |= {"sample": self.sample} if self.sample else {}
        return row | ({"by": rater.name} if rater.view == "adjudicate" else {})

    def _order(self, rater: Rater) -> Order:
        if self.book.dataset.rubric.mode != "pairwise":
            return ""
        return "ba" if int(digest([self.seed, rater.signs_as, self.id]), 16) % 2 else "ab"


def can_undo(row: Row) -> bool:
    """A label can be taken back, and so can a withdrawal. A row that only holds a note cannot."""
    return bool(row["label"] or row.get("replaces"))


def _vote(row: Row, order: Order) -> Vote:
    note = row.get("note", "")
    if note and row.get("shown", order) != order:  # it speaks of A and B as its writer saw them
        note += " (written with A and B the other way round)"
    return Vote(row["rater"], label_in_order(row["label"], order), note, row.get("tags", ()))
