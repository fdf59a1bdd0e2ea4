"""A replay buffer of whole episodes, kept in groups that shared their random draws."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn

from emergentmac.core.random import Draws


class Replay:
    """A ring of episodes for each member. A field is [member, group, episode, padded slot, U, ...].

    Each episode follows `padding` slots of zeros, so a history is read without being stored twice.
    """

    def __init__(self, members: int, episodes: int, group: int, slots: int, padding: int) -> None:
        self.members, self.capacity, self.group = members, episodes // group, group
        self.slots, self.padding = slots, padding
        self.fields: dict[str, Tensor] = {}
        self.added = self.newest = 0  # groups

    def emptied(self) -> "Replay":
        """Another of this size."""
        return Replay(self.members, self.capacity * self.group, self.group, self.slots, self.padding)

    def add(self, episodes: dict[str, Tensor]) -> None:
        """Store fields [B, T, U, ...] over the oldest groups."""
        for name, new in episodes.items():
            if name not in self.fields:
                lead = (self.members, self.capacity, self.group, self.padding + self.slots)
                self.fields[name] = new.new_zeros(*lead, *new.shape[2:])
            groups = new.unflatten(0, (self.members, -1, self.group))
            places = (self.added + torch.arange(groups.shape[1], device=new.device)) % self.capacity
            self.fields[name][:, :, :, self.padding :].index_copy_(1, places, groups)
        self.added, self.newest = self.added + len(places), len(places)

    @property
    def stored_slots(self) -> int:
        """How many (group, slot) pairs a member has."""
        return min(self.added, self.capacity) * self.slots

    def stored(self, name: str) -> Tensor:
        """All of a field that is in use: [member, values]."""
        return self.fields[name][:, : self.added, :, self.padding :].flatten(1)

    def sample(self, draws: Draws) -> "Batch":
        """Random slots, one for each row of the draws, each from every episode of a group."""
        return self.take((draws.uniform() * self.stored_slots).long().clamp(max=self.stored_slots - 1))

    def shuffled(self, draws: Draws, count: int, size: int) -> list["Batch"]:
        """Batches of `size` slots from each group: one pass over what was added last, and then passes over all."""
        newest, stored = self.newest * self.slots, self.stored_slots
        size, first = min(size, stored), (self.added - self.newest) * self.slots
        orders = [(first + draws.uniform(newest).argsort(-1)) % (self.capacity * self.slots)]
        orders += [draws.uniform(stored).argsort(-1) for _ in range(math.ceil((size * count - newest) / stored))]
        parts = torch.cat(orders, dim=1).split(size, dim=1)[:count]
        return [replace(self.take(part.flatten()), replayed=n * size >= newest) for n, part in enumerate(parts)]

    def take(self, pairs: Tensor) -> "Batch":
        """The numbered (group, slot) pairs, int64 [member x n], each from every episode of its group."""
        pairs = pairs.view(self.members, -1, 1)
        member = torch.arange(self.members, device=pairs.device).view(-1, 1, 1)
        first = (member * self.capacity + pairs // self.slots) * self.group
        episode = first + torch.arange(self.group, device=pairs.device)
        start = episode * (self.padding + self.slots) + self.padding
        return Batch(self, start.flatten(), (pairs % self.slots).expand_as(start).flatten())

    def state(self) -> dict[str, Any]:
        return {"fields": self.fields, "added": self.added}

    def load(self, state: dict[str, Any], device: torch.device) -> None:
        self.fields = {name: x.to(device, copy=True) for name, x in state["fields"].items()}
        self.added = state["added"]


@dataclass(frozen=True)
class Batch:
    """Some slots of a replay buffer, laid out as [member, group, episode]."""

    replay: Replay
    start: Tensor  # int64 [B]: the row of each one's slot 0
    slot: Tensor  # int64 [B]
    replayed: bool = False  # drawn from the whole buffer, after the pass over the newest round
    _rows: dict[int, Tensor] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Tensor:
        return self.at(name, 0)

    def at(self, name: str, shift: int) -> Tensor:
        """A field `shift` slots later, or in the last slot: [B, U, ...]."""
        if shift not in self._rows:
            self._rows[shift] = self.start + (self.slot + shift).clamp(max=self.replay.slots - 1)
        return self.replay.fields[name].flatten(0, 3).index_select(0, self._rows[shift])

    def thinned(self, stride: int) -> "Batch":
        """One in `stride` of each member's slots."""
        start, slot = (x.view(self.replay.members, -1)[:, ::stride].flatten() for x in (self.start, self.slot))
        return Batch(self.replay, start, slot)

    def history(self, name: str, memory: int, shift: int = 0) -> Tensor:
        """The frames up to `shift` slots later, oldest first: [B, U, memory x F]."""
        return torch.cat([self.at(name, shift - age) for age in reversed(range(memory))], dim=-1)


def padded(values: Tensor, slots: int) -> Tensor:
    """A field [B, T, ...] after that many slots of zeros."""
    return nn.functional.pad(values, (0, 0) * (values.dim() - 2) + (slots, 0))


def delayed(values: Tensor, slots: int) -> Tensor:
    """A field [B, T, ...] that many slots later, after zeros."""
    return padded(values, slots)[:, : values.shape[1]]
