"""Sampler runs, and their ranking by evidence."""
