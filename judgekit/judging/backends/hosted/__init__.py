"""Calls to a model over the network, through litellm."""
