"""`judgekit validate`."""
