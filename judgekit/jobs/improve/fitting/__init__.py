"""Fitting on dev labels: cuts, the weights of a panel, and what a cascade escalates."""
