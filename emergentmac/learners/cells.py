"""The cells on which a learner trains: episodes from empty buffers, and windows on cells that keep running."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from emergentmac.core.protocol import Protocol
from emergentmac.core.random import Streams
from emergentmac.core.rollout import Rollout, Slot, play
from emergentmac.core.scenario import Continuing, Scenario
from emergentmac.core.trees import tree_map
from emergentmac.learners.policy import Actors, Policy
from emergentmac.learners.replay import Replay

LOADS, NEAR_LOADS = (0.05, 1.2), (0.8, 1.15)
"""A running cell's load: as a share of its nominal capacity, or as a factor on the configured load."""
NEAR_SHARE, UNEVEN_SHARE, CHURN_SHARE, LOSSY_SHARE = 0.35, 0.4, 0.25, 0.4
"""Of the running cells, those near that load, with uneven traffic, with UEs that come and go, with lost messages."""
UNEVEN_RATIO, SESSION_SLOTS, CBLER = 20.0, 100, 0.03
REDRAW, RESTART = 0.12, 0.04
"""The probabilities that a running cell gets new conditions before a window, and that it also starts anew."""
DISCARD_PENALTY = 12.0
"""Further blocks that a discarded SDU costs by the end of training. Sooner, stray deletions would drown all else."""
CONTEXT = 2
"""Columns that tell the critic what a window pays."""


@dataclass
class Cells:
    """Cells that start from empty buffers in every round, and what was played on them."""

    scenario: Scenario[Any]
    actors: Actors
    expert: Protocol
    replay: Replay
    carried: dict[str, Any] = field(default_factory=dict, init=False)  # from one window to the next

    def play(self, protocol: Protocol, policy: Policy, streams: Streams) -> list[Slot[Any]]:
        """Play a window. `policy` is the part of the `protocol` that is learned."""
        return list(play(self.scenario, protocol, streams))

    def rewards(self, slots: list[Slot[Any]], leniency: float, progress: float) -> Tensor:
        """Before the cost of signalling, and with the share `leniency` of the penalties forgiven: [B, T, U]."""
        scenario = self.scenario
        reward = over_time(scenario.reward(slot.before, slot.after) for slot in slots)
        if leniency:
            reward += leniency * over_time(scenario.penalty(x.after) - scenario.penalty(x.before) for x in slots)
        return reward

    def hidden(self, slots: list[Slot[Any]]) -> Tensor:
        """What only the critic sees, once `rewards` has seen these slots: [B, T, U, F]."""
        rows = over_time(self.actors.encoder.hidden_features(self.scenario, slot.before) for slot in slots)
        return torch.nn.functional.pad(rows, (0, CONTEXT)) if self.actors.averaging else rows


@dataclass
class RunningCells(Cells):
    """Cells that keep their state from one window to the next, each under conditions of its own.

    The episodes of a group all start a window from where the group's first one ended the last.
    """

    scenario: Continuing[Any]
    groups: int

    def __post_init__(self) -> None:
        self.configured = self.scenario

    def play(self, protocol: Protocol, policy: Policy, streams: Streams) -> list[Slot[Any]]:
        world, group = streams.world, streams.world.repeats
        carried = tree_map(lambda x: x.repeat_interleave(group, 0) if isinstance(x, Tensor) else x, self.carried)
        change, drawn = world.uniform(1), world.uniform(5 + self.scenario.spec.ues)
        if carried:
            drawn = drawn.where(change < REDRAW, carried["drawn"])
        self.scenario = self.under(drawn)
        protocol.reset(streams.choice)
        rollout = Rollout(self.scenario, protocol.vocabulary, streams)
        if carried:
            rollout.load_state_dict(carried["cells"])
            policy.load_state_dict(carried["memory"])
            rollout.restart(change[:, 0] < RESTART, protocol)
        slots = list(rollout.play(protocol, self.replay.slots))
        ended = {"drawn": drawn, "cells": rollout.state_dict(), "memory": policy.state_dict()}
        self.carried = tree_map(lambda x: x[::group].clone() if isinstance(x, Tensor) else x, ended)
        return slots

    def under(self, drawn: Tensor) -> Continuing[Any]:
        """The scenario under the conditions that uniform draws [B, 5 + U] stand for."""
        scenario, given = self.configured, self.configured.conditions
        load, near, uneven, churn, lossy, own = drawn.split([1, 1, 1, 1, 1, scenario.spec.ues], dim=1)
        leave = torch.where(churn < CHURN_SHARE, 1 / SESSION_SLOTS, given.leave or 0.0)
        join = torch.where(churn < CHURN_SHARE, 1 / SESSION_SLOTS, given.join)
        places = (own - own.amin(-1, keepdim=True)) / (own.amax(-1, keepdim=True) - own.amin(-1, keepdim=True) + 1e-6)
        rates = UNEVEN_RATIO ** (places * (1 - uneven / UNEVEN_SHARE).clamp(min=0).sqrt())
        anywhere, nearby = (low + load * (high - low) for low, high in (LOADS, NEAR_LOADS))
        load = nearby.where(near < NEAR_SHARE, anywhere / max(scenario.density, 1e-6))
        load = load * rates / rates.mean(-1, keepdim=True) * (1 + leave / join)
        mends = self.actors.resend or not any(self.actors.standing)  # else a lost message is never made good
        cbler = (CBLER * (lossy < LOSSY_SHARE * mends)).clamp(min=given.cbler)
        return scenario.under(load=load, cbler=cbler, leave=leave, join=join)

    def rewards(self, slots: list[Slot[Any]], leniency: float, progress: float) -> Tensor:
        """Throughout a window that starts overloaded, the objective. In any other, service times its urgency."""
        scenario, states = self.scenario, [slots[0].before, *(slot.after for slot in slots)]
        totals = scenario.served, scenario.penalty, scenario.discarded
        served, penalty, discarded = (over_time(map(total, states)).diff(dim=1) for total in totals)
        gain = over_time(scenario.sustained_gain(slot.before, slot.after) for slot in slots)
        overloaded, urgency = scenario.overloaded(states[0])[:, None], over_time(map(scenario.urgency, states[:-1]))
        self.context = torch.stack(torch.broadcast_tensors(urgency, overloaded.float()), dim=-1)
        penalty += DISCARD_PENALTY * progress**2 * scenario.spec.block_worth * discarded
        return gain.where(overloaded, urgency * served) - (1 - leniency) * penalty

    def hidden(self, slots: list[Slot[Any]]) -> Tensor:
        return torch.cat([super().hidden(slots)[..., :-CONTEXT], self.context], dim=-1)


def over_time(slots: Iterable[Tensor]) -> Tensor:
    """One tensor [B, ...] per slot, as [B, T, ...]."""
    return torch.stack(list(slots), dim=1)
