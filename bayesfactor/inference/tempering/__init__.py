"""Tempered chains from the reference density to the posterior."""
