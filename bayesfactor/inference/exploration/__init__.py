"""Locate the posterior mass, and fit the reference density to it."""
