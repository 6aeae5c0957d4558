"""What the `labels` commands say."""
