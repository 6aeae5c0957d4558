"""How a team shares the labelling, on the page and on sheets alike."""

_TWICE_EVERY = 5


def raters_for(place: int, raters_per_item: int | None = None) -> int:
    """How many people label the item at this place of a random order.

    By default a fifth of the items get two, so that the raters' agreement is known.
    """
    return raters_per_item or (1 if place % _TWICE_EVERY else 2)
