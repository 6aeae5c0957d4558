"""Calibrate LLM judges."""
