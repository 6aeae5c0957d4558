"""How a judge goes wrong: biases, consistency, probabilities, probes, the alt-test."""
