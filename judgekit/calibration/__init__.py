"""Tables in, findings out: agreement, slices, bias, gate, drift, correction. No I/O."""
