"""Which items go on which sheet."""
