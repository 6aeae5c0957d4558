"""Speed and error rates, each measured beside a baseline. See docs/reference/benchmarks.md."""
