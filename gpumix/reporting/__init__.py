"""A result as one self-contained web page. See docs/plots.md."""

from gpumix.reporting.page import report

__all__ = ["report"]
