"""The ways to reach a judge: litellm, a local model, a Python function."""
