"""The steps of `validate`."""
