"""Fitting and comparison of models on one data set."""
