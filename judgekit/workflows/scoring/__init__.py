"""The steps of `score`."""
