import sys
from pathlib import Path

import pytest

from emergentmac.api import plugins
from emergentmac.api.settings import resolve
from emergentmac.config.choices import ADDED, CHOICES

SMALL = {"evaluation.episodes": 16, "evaluation.test_episodes": 32, "evaluation.checks": 2, "episodes": 64}
SMALL |= {"evaluation.trials": []}


@pytest.fixture(autouse=True)
def _svg_alone(request, monkeypatch):
    """Saves two seconds a report, in tests that do not look at one."""
    from emergentmac.reports.canvas import Chart

    if "browse" not in request.fixturenames and not request.node.get_closest_marker("figures"):
        render = Chart.render
        monkeypatch.setattr(Chart, "render", lambda chart, suffix: render(chart, suffix) if suffix == "svg" else b"")
        monkeypatch.setattr(Chart, "narrow", lambda chart: chart)


@pytest.fixture
def cell():
    """Builds a scenario from dotted keys."""
    from emergentmac.api.assembly import build_scenario

    return lambda **keys: build_scenario(resolve(keys))


@pytest.fixture
def small():
    """Builds settings for a run of a moment."""
    return lambda **keys: resolve(SMALL | {"algorithm.round_episodes": 32, "algorithm.batch": 64} | keys)


@pytest.fixture
def forget_plugins(monkeypatch):
    """Leaves the process as if it had loaded no plug-in: when called, and after the test."""
    from hydra.core.config_store import ConfigStore

    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path = list(sys.path)

    def forget():
        folders = {Path(folder) for folder in sys.path[len(path) :]}
        for name, module in list(sys.modules.items()):
            if Path(vars(module).get("__file__") or "/").parent in folders:
                del sys.modules[name]
        for group, name in ADDED:
            del CHOICES[group][name]
            del ConfigStore.instance().repo[group][f"{name}.yaml"]
        for registry in (ADDED, plugins.BASELINES, plugins.CODE, plugins.FILES):
            registry.clear()
        sys.path[:] = path

    yield forget
    forget()
