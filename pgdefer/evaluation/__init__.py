"""Held-out measurement: cross-validation, baselines and the poster's experiments."""
