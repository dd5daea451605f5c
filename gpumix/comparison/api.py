"""gpumix.compare."""

from typing import Any

from gpumix.api import fit_job
from gpumix.comparison.folds import check_folds
from gpumix.comparison.job import CompareJob
from gpumix.comparison.result import Comparison
from gpumix.pipeline.execute import execute
from gpumix.scene import open_scene
from gpumix.settings import (
    Camera,
    Execution,
    Maps,
    Prior,
    Reading,
    Sampler,
    Selection,
    by_name,
    or_defaults,
    route,
)
from gpumix.settings.comparison import Contest, Folding


def compare(
    data: Any, *, prior: Prior | None = None, sampler: Sampler | None = None, **options: Any
) -> Comparison:
    """Score the mixture and its rivals on held-out samples, for every series of a recording.

    folds: how many parts are held out in turn.
    split: "contiguous", or "random" as in the paper.
    models: their names; by default "mixture" and the five classic ones.
    method: "likelihood" or "moments", for the rivals.

    `data` and the other options are as for `fit`. The result is a Dataset that prints as a table.
    """
    prior, sampler = or_defaults(prior, sampler)
    *chosen, execution = route(options, Reading, Camera, Selection, Folding, Contest, Execution)
    reading, camera, selection, folding, contest = chosen
    scene = open_scene(data, reading, camera, selection)
    check_folds(folding, scene)
    job = CompareJob(fit_job(scene, prior, sampler, camera, Maps(fade_db=())), folding, contest)
    settings = by_name(prior, sampler, *chosen)
    return Comparison.from_groups(execute(job, scene, execution, settings))
