"""Formulas, units, priors, noise, and the likelihood with propagated input errors."""
