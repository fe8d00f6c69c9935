"""Exact treatment of input errors where first-order propagation is inadequate."""
