"""The steps of `audit`."""
