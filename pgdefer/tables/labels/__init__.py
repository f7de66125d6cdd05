"""The one set of rules for labels, votes and probabilities, in files and in the estimator."""
