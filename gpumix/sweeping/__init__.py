"""Fits over a grid of settings. See docs/sweeps.md."""

from gpumix.sweeping.api import sweep

__all__ = ["sweep"]
