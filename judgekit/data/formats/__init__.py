"""From bytes to a raw table, in which every cell is text."""
