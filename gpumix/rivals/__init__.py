"""The models that the mixture is compared with. See docs/rivals.md."""

from gpumix.rivals.api import CLASSIC, MODELS, build, fit, lookup
from gpumix.rivals.model import Model
from gpumix.rivals.parametric import Parametric
from gpumix.rivals.rival import Rival

__all__ = ["CLASSIC", "MODELS", "Model", "Parametric", "Rival", "build", "fit", "lookup"]
