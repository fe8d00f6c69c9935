"""Deterministic evidences of many low-dimensional problems at once."""
