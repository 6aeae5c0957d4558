"""`monitor`: judge production traffic day by day, and raise an alarm when something changes."""
