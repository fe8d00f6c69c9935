"""Evidences and posteriors. Knows arrays and priors; no physics, tables or plots."""
