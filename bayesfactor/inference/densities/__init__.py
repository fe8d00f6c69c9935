"""Normalised densities that can be fitted to weighted points and sampled."""
