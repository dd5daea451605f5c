"""Everything that users can set. This imports no numerical library, so `--help` is quick."""

from gpumix.settings.base import Settings, by_name, route
from gpumix.settings.inputs import Camera, Reading, Selection
from gpumix.settings.model import MAX_COMPONENTS, Prior, Sampler, draw_bytes, or_defaults
from gpumix.settings.outputs import Execution, Maps

__all__ = [
    "MAX_COMPONENTS",
    "Camera",
    "Execution",
    "Maps",
    "Prior",
    "Reading",
    "Sampler",
    "Selection",
    "Settings",
    "by_name",
    "draw_bytes",
    "or_defaults",
    "route",
]
