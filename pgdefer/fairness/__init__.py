"""Fairness across groups: of the loss in a fit, and of the error rates of decisions."""
