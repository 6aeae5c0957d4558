"""`judgekit audit`."""
