"""Models compared by held-out likelihood. See docs/comparing.md."""

from gpumix.comparison.api import compare
from gpumix.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
