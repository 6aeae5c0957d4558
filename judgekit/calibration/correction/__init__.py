"""Scores of new outputs, corrected for the judge's errors, and their comparison."""
