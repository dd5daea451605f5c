"""From a recording and the user's choices to the series that will be fitted."""

from gpumix.scene.scene import Scene
from gpumix.scene.select import open_scene

__all__ = ["Scene", "open_scene"]
