"""Which columns and rows of a file hold the cases, the workers and the votes."""
