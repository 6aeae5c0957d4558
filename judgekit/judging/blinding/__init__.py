"""Hiding who wrote a text, personal data and styling."""
