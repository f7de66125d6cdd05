"""Columns as codes into their distinct values, and how those are spelled."""
