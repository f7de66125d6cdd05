"""The one fit and scorer behind the estimator and the commands."""
