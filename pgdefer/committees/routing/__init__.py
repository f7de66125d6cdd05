"""Routing: ask about a case only where an answer is worth its cost."""
