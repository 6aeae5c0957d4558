"""What `improve` says."""
