"""Votes, and the convex problem of weighing them."""
