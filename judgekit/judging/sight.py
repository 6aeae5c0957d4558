"""Gives a judge the images in its items, and refuses one that would be shown only their markers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from judgekit.schema.errors import InputError
from judgekit.schema.media import MARKER, Media


@dataclass(frozen=True)
class Sight:
    judge: str
    media: Mapping[str, Media]
    why_no_images: Callable[[], str | None]
    """Asked only once there is an image, since the answer may take an import."""

    def check(self, items: pd.DataFrame) -> pd.Series:
        """Which items hold an image. Refuses the first attachment that cannot be shown."""
        found = pd.Series(False, items.index)
        for name in items.columns.drop("id"):
            texts = items[name].astype("str")
            holds_one = texts.str.count(MARKER.pattern) > 0
            for id_, text in zip(items["id"][holds_one], texts[holds_one], strict=True):
                for marker in MARKER.findall(text):
                    self._image(id_, marker)
            found |= holds_one
        return found

    def data_uris(self, item_id: str, texts: Iterable[str]) -> dict[str, str]:
        markers = dict.fromkeys(marker for text in texts for marker in MARKER.findall(text))
        return {marker: self._image(item_id, marker).data_uri() for marker in markers}

    def _image(self, item_id: str, marker: str) -> Media:
        item = _named(item_id)
        if (media := self.media.get(marker)) is None:
            raise InputError(
                f"{item} holds {marker}, which stands for an attachment that is not in this "
                "dataset. Give the item as it was first written, with the attachment itself."
            )
        if media.problem:
            raise InputError(f"{item} holds {media.problem}")
        if way_out := self.why_no_images():
            raise InputError(f"{item} holds an image, which {self.judge} cannot see. {way_out}")
        return media


def check_in_prompt(item_id: str, markers: Iterable[str], prompt: str) -> None:
    """An image is sent in the place of its marker, so a template must keep that whole."""
    if any(marker not in prompt for marker in markers):
        raise InputError(
            f"{_named(item_id)} holds an image that the rubric's template cuts off or alters, so "
            "the judge would not see it. Show that field whole, with no filter such as truncate "
            "or upper."
        )


def _named(item_id: str) -> str:
    return f'Item "{item_id}"' if item_id else "The item"


TEXT_ONLY = Sight("", {}, lambda: None)
"""For items that have no attachments."""
