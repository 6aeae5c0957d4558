"""The thresholds that a judge must clear, and whether it does."""
