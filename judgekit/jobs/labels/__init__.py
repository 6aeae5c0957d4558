"""The `labels` commands, a file each."""
