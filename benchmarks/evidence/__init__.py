"""Simulations of the error rates that judgekit states. `make evidence` runs them."""
