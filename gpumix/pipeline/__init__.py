"""Streams any job over a recording's tiles, and stores what it returns."""
