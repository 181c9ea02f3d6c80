"""Timings and long trials. `python -m benchmarks` runs them all."""
