"""Builds the parts that a configuration names."""

import pkgutil
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from emergentmac.api.plugins import BASELINES
from emergentmac.baselines.registry import Baseline, Baselines, baselines_of
from emergentmac.config.choices import ADDED, CHOICES
from emergentmac.config.mac import Settings
from emergentmac.core.conformance import check_protocol, check_scenario
from emergentmac.core.device import prepare_torch
from emergentmac.core.errors import ConfigError, ConformanceError
from emergentmac.core.random import generator
from emergentmac.learners.policy import Actors
from emergentmac.learners.prior import build_prior
from emergentmac.radio.classes import MixSettings
from emergentmac.scenarios.cell import Cell
from emergentmac.scenarios.running import RunningCell
from emergentmac.scenarios.settings import INTERFACE

RESERVED = ("learned", "untrained")
SHAPING_KEYS = (
    "scenario",
    "M",
    "V_DCM",
    "V_UCM",
    "prior",
    "prior.standing",
    "network",
    "network.width",
    "network.memory",
)
"""A protocol's weights mean something only while these keys keep their values."""


def build_scenario(settings: Settings) -> Cell[Any]:
    """The scenario, on the configured device. Also prepares torch."""
    prepare_torch(settings.run)
    scenario: Cell[Any] = pkgutil.resolve_name(settings.scenario.target)(
        settings.scenario, settings.reward, settings.run.device
    )
    if isinstance(settings.traffic, MixSettings) and isinstance(scenario, RunningCell):
        from emergentmac.scenarios.replay import replaying  # it loads pandas

        return replaying(scenario, settings.traffic)
    return scenario


def build_actors(settings: Settings, scenario: Cell[Any], seeds: Sequence[int]) -> Actors:
    """Untrained actors, one member per seed."""
    members = [generator("actors", seed) for seed in seeds]
    prior = build_prior(scenario, settings.prior)
    actors: Actors = pkgutil.resolve_name(settings.network.target)(scenario, settings.network, prior, members)
    return actors.to(settings.run.device)


def shaping_keys(settings: Settings) -> tuple[str, ...]:
    """The keys that a stored protocol must share with these settings."""
    cell = settings.scenario
    some_grants = cell.resources > 1 and cell.V_DCM - settings.flat.get("prior.standing", False) < cell.actions
    return (*SHAPING_KEYS, *settings.network.bound_to, *(["prior.ues"] if some_grants else []))


def looks_the_same(one: str, other: str) -> bool:
    """Whether two scenarios give a protocol the same inputs and actions, as when only traffic or channel differs."""
    known: dict[str, Any] = CHOICES["scenario"]
    if not all(hasattr(known.get(name), "target") for name in (one, other)):
        return False
    first, second = (pkgutil.resolve_name(known[name].target) for name in (one, other))
    return all(getattr(first, part, None) is getattr(second, part, None) for part in INTERFACE)


def check_fits(settings: Settings, protocol: dict[str, Any]) -> None:
    for key in shaping_keys(settings):
        trained, now = protocol["config"].get(key), settings.flat.get(key)
        if trained != now and not (key == "scenario" and looks_the_same(str(trained), str(now))):
            raise ConfigError(f"{key}={now} does not fit a protocol trained with {key}={trained}. Use {key}={trained}.")


def build_baselines(settings: Settings, scenario: Cell[Any]) -> Baselines:
    """What a plug-in brings is checked each time. A shipped bound is not proved for its scenario or reward."""
    name, shipped = settings.flat["scenario"], baselines_of(scenario)
    own = BASELINES.get(name, {})
    for taken in own.keys() & {*RESERVED, *shipped.baselines, *shipped.bounds}:
        raise ConformanceError(f"scenario={name} already has a protocol named {taken}. Give yours another name.")
    if any((group, settings.flat[group]) in ADDED for group in ("scenario", "reward")):
        check_cell(scenario)
        unproved = {key: replace(x, kind="reference") for key, x in shipped.baselines.items() if x.kind == "bound"}
        shipped = Baselines({**shipped.baselines, **unproved})
    if isinstance(settings.traffic, MixSettings):  # the fluid bound takes all SDUs to have one size
        shipped = Baselines(shipped.baselines)
    for baseline in own.values():
        check_baseline(scenario, baseline)
    rivals = Baselines({**shipped.baselines, **own}, shipped.bounds)
    if not rivals.hand_made:
        raise ConformanceError(f"scenario={name} has no hand-made rival. Add one with emergentmac.register_baseline.")
    return rivals


def check_cell(scenario: Cell[Any]) -> None:
    name = type(scenario).__name__
    if not isinstance(scenario, Cell):
        raise ConformanceError(f"{name} is not a cell. Derive it from Cell, or from a shipped scenario.")
    for size in ("sdu_bits", "capacity_bits"):
        if not getattr(scenario, size, 0) > 0:
            raise ConformanceError(f"{name} has no {size}. In __init__, set self.{size} to a positive number.")
    check_scenario(scenario)
    declared, actions = scenario.settings.actions, len(scenario.spec.footprint)
    if declared != actions:
        raise ConformanceError(f"{name} has {actions} actions, and its settings say {declared}. Make them agree.")


def check_baseline(scenario: Cell[Any], baseline: Baseline) -> None:
    check_protocol(scenario, baseline.build(scenario, **{key: values[0] for key, values in baseline.grid.items()}))
