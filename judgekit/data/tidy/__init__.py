"""From raw tables to items, labels and verdicts."""
