"""Blocks to the terminal, Markdown and HTML."""
