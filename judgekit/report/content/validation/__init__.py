"""What a validation says."""
