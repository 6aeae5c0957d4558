"""Listing, comparing and forgetting stored runs."""
