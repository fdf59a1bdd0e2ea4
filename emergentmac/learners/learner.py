"""The LightningModule that every learner shares: play a round, store it, update, move the targets."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn

from emergentmac.core.errors import DivergedError
from emergentmac.core.protocol import Protocol
from emergentmac.core.random import Draws, Streams, generator
from emergentmac.core.rollout import Slot, play
from emergentmac.core.scenario import Scenario
from emergentmac.learners.policy import Actors, Explorer
from emergentmac.learners.replay import Batch, Replay
from emergentmac.learners.settings import REFERENCE_SLOTS, LearnerSettings, NetworkSettings


@dataclass(frozen=True)
class Task:
    """What a learner is handed."""

    scenario: Scenario[Any]
    actors: Actors
    network: NetworkSettings
    seeds: Sequence[int]
    budget: int  # episodes for each seed


class Learner(LightningModule, ABC):
    """Decentralised actors, a centralised critic and a replay buffer, for a population of seeds.

    One training step is one round. Its random numbers follow from the seed and the count of
    episodes, so a checkpoint needs no generator's state to resume exactly.
    """

    adam: torch.optim.Adam

    def __init__(self, task: Task, settings: LearnerSettings) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.task, self.settings = task, settings
        self.actors, self.spec = task.actors, task.scenario.spec
        self.members = [generator("critic", seed) for seed in task.seeds]
        self.replay = Replay(
            len(task.seeds), settings.replay_episodes, settings.group, self.spec.slots, padding=task.network.memory
        )
        self.episodes = self.updates = 0
        self.losses: dict[str, float] = {}

    @abstractmethod
    def transitions(self, slots: list[Slot[Any]], explorer: Explorer) -> dict[str, Tensor]:
        """What to store of a round: fields [B, T, U, ...]."""

    @abstractmethod
    def loss(self, batch: Batch) -> dict[str, Tensor]:
        """Named terms, each a mean over the batch, whose sum is minimised."""

    def after_update(self) -> None:
        """Move the target networks, if there are any."""

    @property
    def progress(self) -> float:
        return self.episodes / self.task.budget

    def learning_rate(self) -> float:
        """Constant, then falling to near 0 over the second half."""
        return self.settings.lr * min(1, 2 * (1 - self.progress) + 0.03)

    def configure_optimizers(self) -> torch.optim.Adam:
        return self.adam

    def training_step(self, *_: Any) -> None:
        self.collect()
        for group in self.adam.param_groups:
            group["lr"] = self.learning_rate()
        terms = [self.update(batch) for batch in self.batches()]
        self.losses = {name: torch.stack([term[name] for term in terms]).mean().item() for name in terms[0]}
        for name, value in self.losses.items():
            if not math.isfinite(value):
                raise DivergedError(f"The {name} loss is {value} after {self.episodes} episodes. Lower algorithm.lr.")

    def collect(self) -> None:
        """Play a round into the replay buffer. The last round is cut to the budget, in whole groups."""
        group = self.settings.group
        scenes = math.ceil(min(self.settings.round_episodes, self.task.budget - self.episodes) / group)
        streams = Streams.of(f"train/{self.episodes}", self.task.seeds, scenes, group, self.device)
        explorer = Explorer(self.actors)
        with torch.inference_mode():
            fields = self.transitions(list(play(self.task.scenario, self.behaviour(explorer), streams)), explorer)
        self.replay.add(fields)
        self.episodes += scenes * group

    def behaviour(self, explorer: Explorer) -> Protocol:
        """The protocol that plays in training."""
        return explorer

    def batches(self) -> list[Batch]:
        draws = self.draws("replay", self.settings.batch // self.settings.group)
        return [self.replay.sample(draws) for _ in range(self.updates_per_round)]

    @property
    def updates_per_round(self) -> int:
        return math.ceil(self.settings.updates * self.spec.slots / REFERENCE_SLOTS)

    def draws(self, purpose: str, count: int) -> Draws:
        """A stream for this update, with `count` rows for each member."""
        return Draws([generator(f"{purpose}/{self.updates}", seed) for seed in self.task.seeds], count, 1, self.device)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        terms = self.loss(batch)
        self.adam.zero_grad()
        # Scaled, so that each member has the gradient that it would have alone.
        torch.autograd.backward(sum(terms.values(), torch.zeros(())) * len(self.task.seeds))
        self.adam.step()
        self.updates += 1
        self.after_update()
        return {name: term.detach() for name, term in terms.items()}

    def snapshot(self) -> dict[str, Any]:
        """All that training depends on, as tensors and plain containers."""
        return {
            "weights": self.state_dict(),
            "adam": self.adam.state_dict(),
            "replay": self.replay.state(),
            "episodes": self.episodes,
            "updates": self.updates,
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.load_state_dict(snapshot["weights"])
        self.adam.load_state_dict(snapshot["adam"])
        self.replay.load(snapshot["replay"], self.device)
        self.episodes, self.updates = snapshot["episodes"], snapshot["updates"]


@torch.no_grad()
def soft_update(target: nn.Module, online: nn.Module, tau: float) -> None:
    """Move the target's weights the share `tau` of the way to the online network's."""
    for old, new in zip(target.parameters(), online.parameters(), strict=True):
        old.lerp_(new, tau)
