"""Scores that are corrected for the judge's errors."""
