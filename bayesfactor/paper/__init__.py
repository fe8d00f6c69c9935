"""Everything specific to Heffernan's pendulum paper (arXiv:2104.08621)."""
