"""Trees of spans as items, whichever convention or platform recorded them."""
