"""Settling the gates of a score with labels, by the betting test."""
