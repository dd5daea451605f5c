"""A result as users hold, print and export it."""
