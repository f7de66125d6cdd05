"""Fairness across groups."""
