"""The jobs, end to end. The only code that joins data, judging, calibration and store."""
