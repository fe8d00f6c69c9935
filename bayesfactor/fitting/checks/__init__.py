"""Checks of finished fits: plausibility, identifiability and dependence on the priors."""
