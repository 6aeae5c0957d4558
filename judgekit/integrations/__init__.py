"""A certified judge inside other tools, a file for each."""
