"""Builds the parts that a configuration names, and moves actors to and from plain data."""

import pkgutil
from collections.abc import Sequence
from typing import Any

import torch

from emergentmac.api.settings import AnySettings, Settings
from emergentmac.core.errors import ConfigError
from emergentmac.core.random import generator
from emergentmac.learners.policy import Actors
from emergentmac.learners.prior import build_prior
from emergentmac.scenarios.cell import Cell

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


def check_device(settings: AnySettings) -> None:
    device = torch.device(settings.run.device)
    if device.type != "cpu" and (device.index or 0) >= torch.get_device_module(device).device_count():
        raise ConfigError(f"device={device} is not available to this torch. Use device=cpu.")


def prepare_torch(settings: AnySettings) -> None:
    """Set its threads, flush denormals and check the device."""
    torch.set_num_threads(settings.run.threads)
    torch.set_flush_denormal(True)  # the chances of unlikely options underflow, which is slow
    check_device(settings)


def build_scenario(settings: Settings) -> Cell[Any]:
    """The scenario, on the configured device. Also prepares torch."""
    prepare_torch(settings)
    scenario: Cell[Any] = pkgutil.resolve_name(settings.scenario.target)(
        settings.scenario, settings.reward, settings.run.device
    )
    return scenario


def seeds_of(settings: Settings) -> range:
    return range(settings.run.seed, settings.run.seed + settings.run.seeds)


def build_actors(settings: Settings, scenario: Cell[Any], seeds: Sequence[int]) -> Actors:
    """Untrained actors, one member per seed."""
    members = [generator("actors", seed) for seed in seeds]
    prior = build_prior(scenario, settings.prior)
    actors: Actors = pkgutil.resolve_name(settings.network.target)(scenario, settings.network, prior, members)
    return actors.to(settings.run.device)


def member_weights(actors: Actors, member: int) -> dict[str, torch.Tensor]:
    """A copy of one member's state, on the CPU."""
    own = dict(actors.named_parameters())
    return {name: (x[member] if name in own else x).to("cpu", copy=True) for name, x in actors.state_dict().items()}


def load_members(actors: Actors, members: Sequence[dict[str, torch.Tensor]]) -> None:
    """Give each member of `actors` one of the states that `member_weights` made."""
    own = dict(actors.named_parameters())
    try:
        stacked = {name: torch.stack([member[name] for member in members]) for name in own}
        actors.load_state_dict(members[0] | stacked)
    except (KeyError, RuntimeError) as error:
        raise ConfigError("The protocol's weights do not fit these settings. Use those it was trained with.") from error


def fittest_member(protocol: dict[str, Any]) -> dict[str, Any]:
    """The seed and weights that a stored protocol offers as `learned`."""
    member: dict[str, Any] = protocol["members"][protocol["fittest"]]
    return member


def shaping_keys(settings: Settings) -> tuple[str, ...]:
    """The keys that a stored protocol must share with these settings."""
    cell = settings.scenario
    some_grants = cell.resources > 1 and cell.V_DCM - settings.flat.get("prior.standing", False) < cell.actions
    return (*SHAPING_KEYS, *settings.network.bound_to, *(["prior.ues"] if some_grants else []))


def check_fits(settings: Settings, protocol: dict[str, Any]) -> None:
    for key in shaping_keys(settings):
        trained, now = protocol["config"].get(key), settings.flat.get(key)
        if trained != now:
            raise ConfigError(f"{key}={now} does not fit a protocol trained with {key}={trained}. Use {key}={trained}.")
