"""`judgekit score`."""
