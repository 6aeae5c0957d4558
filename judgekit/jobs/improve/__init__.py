"""`judgekit improve`."""
