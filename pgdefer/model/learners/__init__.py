"""The classifier and the gate, which read a case's text and features."""
