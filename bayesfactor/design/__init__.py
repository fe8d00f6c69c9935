"""Sweeps over experimental designs."""
