"""What a score says."""
