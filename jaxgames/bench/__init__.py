"""Benchmarks of what users call."""
