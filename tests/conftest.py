import pytest

from emergentmac.api.settings import resolve

SMALL = {"evaluation.episodes": 16, "evaluation.test_episodes": 32, "evaluation.checks": 2, "episodes": 64}


@pytest.fixture
def cell():
    """Builds a scenario from dotted keys."""
    from emergentmac.api.assembly import build_scenario

    return lambda **keys: build_scenario(resolve(keys))


@pytest.fixture
def small():
    """Builds settings for a run of a moment."""
    return lambda **keys: resolve(SMALL | {"algorithm.round_episodes": 32, "algorithm.batch": 64} | keys)
