import logging
import os

import pytest
from hypothesis import HealthCheck, Phase, settings

from gpumix.engines import start_engine
from gpumix.engines.cuda import NoGpuError

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],  # shrinking would rerun a sampler for minutes
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
logging.getLogger("gpumix").setLevel(logging.ERROR)


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def engine(request):
    """Every test that takes this runs on the CPU, and on the GPU where there is one."""
    try:
        started = start_engine(request.param)
    except NoGpuError as error:
        if os.environ.get("GPUMIX_REQUIRE_GPU"):
            raise
        pytest.skip(f"no GPU: {error}")
    with started:
        yield started


@pytest.fixture(scope="session")
def cpu():
    with start_engine("cpu") as started:
        yield started
