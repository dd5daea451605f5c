"""Fits over a grid of settings. See docs/sweeps.md."""
