"""Conversion of a table to the `Dataset` of a study."""
