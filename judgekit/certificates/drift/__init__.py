"""Whether a judge still answers as it did when it was certified."""
