"""Draws docs/picture.png from a simulated beam. It takes about a minute of one core."""

import io
from pathlib import Path

from PIL import Image

import gpumix
from gpumix.plot.showcase import beside_truth

beam = gpumix.simulate(height=40, width=40, si=0.2, peak=400)
fit = gpumix.fit(beam, keep=200, progress=True)
drawn = io.BytesIO()
beside_truth(fit, beam["true_si"], y=14, x=25).savefig(drawn, dpi=135, bbox_inches="tight")
picture = Image.open(drawn).convert("RGB")
picture.save(Path(__file__).parents[1] / "docs" / "picture.png", optimize=True)
