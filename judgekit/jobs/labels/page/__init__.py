"""What stands behind the labelling page."""
