"""Who is at the labelling page."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

from judgekit.schema.errors import InputError
from judgekit.schema.rater_view import rater_key
from judgekit.schema.tables import ADJUDICATOR

View = Literal["label", "adjudicate"]


class ConfirmationError(InputError):
    """The request might undo somebody's work, and must be made again as confirmed."""


@dataclass(frozen=True)
class Rater:
    """Who is at the page, and in which view."""

    name: str
    view: View = "label"
    is_lead: bool = False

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


class Browsers:
    """Which browsers go by which name, so that two people do not become one rater by accident."""

    def __init__(self, offered: str | None) -> None:
        self._offered = offered and Rater(offered).name
        self._by_name: dict[str, set[str]] = {}

    def name_for(self, browser: str) -> str | None:
        """The name of `--rater`, for the first browser that asks."""
        if not self._offered:
            return None
        known = self._by_name.setdefault(rater_key(self._offered), {browser})
        return self._offered if browser in known else None

    def admit(self, browser: str, name: str, confirmed: bool) -> None:
        known = self._by_name.setdefault(rater_key(name), {browser})
        if browser not in known and not confirmed:
            raise ConfirmationError(f"{name} is labelling in another browser. Are you {name}?")
        known.add(browser)


def _is_a_name(name: str) -> bool:
    """Letters of any script, with the marks and joiners that some of them need."""
    allowed = " .'\u2019@-_\u200c\u200d"
    return all(unicodedata.category(each)[0] in "LMN" or each in allowed for each in name)
