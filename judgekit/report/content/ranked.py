"""A table for the terminal whose first rows matter most, so that a full screen can cut it."""

from dataclasses import dataclass, replace

from judgekit.report.content.blocks import Table


@dataclass(frozen=True)
class Ranked(Table):
    cut: int = 0
    """How many rows have been left out."""

    def head(self, most: int) -> "Ranked":
        if len(self.rows) <= most:
            return self
        more = self.cut + len(self.rows) - most
        caption = self.caption.removesuffix(f"{self.cut:,} more not shown.").strip()
        caption = f"{caption} {more:,} more not shown.".strip()
        return replace(self, rows=self.rows[:most], caption=caption, cut=more)


def top(table: Table, most: int) -> Ranked:
    return Ranked(**vars(table)).head(most)
