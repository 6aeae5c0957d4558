"""A new release against the old one."""
