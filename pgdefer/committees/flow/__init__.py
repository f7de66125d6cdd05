"""The min-cost flow that shares the experts among the cases, with its certificate."""
