"""What the votes and the gold say of each expert."""
