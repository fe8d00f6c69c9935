"""The five-step workflow: predictive checks and simulation-based calibration."""
