"""Blind an item, build its prompt, call the judge, read the reply."""
