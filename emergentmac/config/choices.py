"""The choices of each group, shipped or added by a plug-in, with the class that checks each one's keys."""

import typing
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from emergentmac.core.experiment import RunSettings
from emergentmac.core.settings import Group, Rule
from emergentmac.evaluation.nr.settings import DropSettings
from emergentmac.evaluation.settings import EvaluationSettings
from emergentmac.learners import settings as learners
from emergentmac.radio.classes import TRAFFIC
from emergentmac.scenarios import settings as cells
from emergentmac.scenarios.nr.settings import NrSettings
from emergentmac.underlay import settings as underlay

_PACKAGE = Path(__file__).resolve().parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""Inside the package when installed from a wheel, beside it in a checkout."""
KINDS: dict[type[Group], str] = {
    cells.CellSettings: "emergentmac.config.mac:Settings",
    NrSettings: "emergentmac.config.nr:NrJobSettings",
    underlay.SpectrumSettings: "emergentmac.underlay.settings:UnderlaySettings",
}
"""The `JobSettings` of each kind of scenario."""
CHOICES: dict[str, dict[str, type[Group]]] = {
    "scenario": {**cells.SCENARIOS, "nr": NrSettings, **underlay.SCENARIOS},
    "traffic": dict(TRAFFIC),
    "reward": {**cells.REWARDS, **underlay.REWARDS},
    "algorithm": {**learners.ALGORITHMS, **underlay.ALGORITHMS},
    "network": dict(learners.NETWORKS),
    "prior": dict(learners.PRIORS),
    "mode": dict(learners.MODES),
}
FIXED: dict[str, type[Group]] = {"run": RunSettings, "evaluation": EvaluationSettings}
"""The groups that have no choice."""
BASES: dict[type[Group], str] = {
    cells.CellSettings: "base/cell",
    cells.RunningSettings: "base/running",
    cells.GridSettings: "base/grid",
    cells.RewardSettings: "base/objective",
    learners.NetworkSettings: "base/network",
    learners.LearnerSettings: "base/learner",
    underlay.SpectrumSettings: "base/underlay",
}
"""The files in conf/ that choices extend."""
ADDED: dict[tuple[str, str], str] = {}
"""The groups and names of the choices that plug-ins added, each with the file in conf/ that it extends."""
PLUGIN_ADVICE = " For a plug-in's, add --plugin FILE."
SHORT_KEYS = ("U", "M", "T", "p_a", "L_SDU", "density", "tbler", "cbler", "control_delay", "kappa", "V_DCM", "V_UCM")
_types = cache(typing.get_type_hints)


def key_of(group: str, name: str) -> str:
    """The key by which users set the field `name` of a group."""
    return name if group == "run" or (group == "scenario" and name in SHORT_KEYS) else f"{group}.{name}"


def lineage(group: str, settings: type[Group]) -> list[str]:
    """The choices and base files that a class of settings is or extends, the nearest first."""
    names = BASES | {cls: name for name, cls in CHOICES[group].items()}
    return [names[base] for base in settings.__mro__ if base in names]


def every_choice() -> Iterator[tuple[str, str, type[Group]]]:
    """Each group, name and class. A fixed group is its own one choice."""
    yield from ((group, name, cls) for group, choices in CHOICES.items() for name, cls in choices.items())
    yield from ((group, group, cls) for group, cls in FIXED.items())
    yield "evaluation", "drops", DropSettings


def keys_of(group: str, settings: type[Group]) -> dict[str, tuple[str, Any, Rule]]:
    """Each key of a choice, with its field, type and limits."""
    types = _types(settings)  # type: ignore[arg-type]
    return {key_of(group, name): (name, types[name], rule) for name, rule in settings.rules().items()}


def optional_keys() -> set[str]:
    """Those that may be null."""
    keys = (pair for group, _, cls in every_choice() for pair in keys_of(group, cls).items())
    return {key for key, (_, kind, _) in keys if type(None) in typing.get_args(kind)} | {"out", "workers"}
