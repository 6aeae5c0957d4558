"""`judgekit.load_judge`: one item at a time, in a test or a service."""
