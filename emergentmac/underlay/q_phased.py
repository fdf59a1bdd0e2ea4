"""Uncoordinated deep Q-learning: exploration phases, inertia, and no replay memory."""

import torch
from torch import Tensor

from emergentmac.core.random import generator
from emergentmac.underlay.q_functions import QNetwork
from emergentmac.underlay.q_learners import Experience, QLearner
from emergentmac.underlay.q_settings import PhasedSettings
from emergentmac.underlay.users import Job


class Phased(QLearner[PhasedSettings]):
    """Policies hold still through a phase, so each user learns its best reply in a world that does not move."""

    held: Tensor  # [D, U, S]: the policy
    visits: Tensor  # [D, U, cells], in this phase
    best_rewards: Tensor  # [D, U, cells, next states]; empty unless optimistic

    def __init__(self, job: Job, settings: PhasedSettings) -> None:
        game, rng = job.game, generator("q", job.seed)
        super().__init__(job, settings, QNetwork(game, settings.width, rng), settings.batch, settings.refresh)
        states = len(game.features)
        self.register_buffer("held", torch.randint(game.actions, self.target_values.shape, generator=rng))
        self.register_buffer("visits", self.zeros(states * game.actions))
        self.register_buffer(
            "best_rewards", self.zeros(states * game.actions, states * settings.optimistic) - torch.inf
        )

    def policy(self, values: Tensor) -> Tensor:
        return self.held

    def next_stop(self) -> int:
        return min(super().next_stop(), (self.episodes // self.settings.phase + 1) * self.settings.phase)

    def lesson(self, played: Experience, rng: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        self.visits.scatter_add_(2, played.cell, torch.ones_like(played.reward))
        weights = (self.visits.clamp(min=1) ** -self.settings.exponent).gather(2, played.cell)
        targets = self._best_targets(played) if self.settings.optimistic else super().lesson(played, rng)[1]
        return played.cell, targets, weights

    def _best_targets(self, played: Experience) -> Tensor:
        """The target of the best step that each cell has had, and not of this one.

        Under a shared reward with no noise, that is what an action is worth if the others play their part.
        """
        outcomes = played.next_state.add(played.cell, alpha=self.best_rewards.shape[3])
        self.best_rewards.flatten(2).scatter_reduce_(2, outcomes, played.reward, "amax")
        targets = self.best_rewards + self.settings.discount * self.target_values[:, :, None]
        return targets.amax(3).gather(2, played.cell)

    def after_update(self, rng: torch.Generator) -> None:
        if self.episodes % self.settings.phase == 0:
            users = self.game.present(self.episodes - 1)
            revised = revise(self.held, self.q(), self.settings.tolerance, self.settings.inertia, rng)
            self.held[:, :users] = revised[:, :users]
            self.visits.zero_()

    def welcome(self) -> None:
        super().welcome()
        if self.game.mentor is not None:
            self.held[:, -1] = self.held[:, self.game.mentor]
        self.best_rewards.fill_(-torch.inf)  # they were earned among fewer users


def revise(policy: Tensor, values: Tensor, tolerance: float, inertia: float, rng: torch.Generator) -> Tensor:
    """Each user keeps its `policy` [D, U, S], or else draws a near-best action of `values` for every state."""
    near_best = values >= values.amax(3, keepdim=True) - tolerance
    drawn = (torch.rand(values.shape, generator=rng) + near_best).argmax(3)
    return policy.where(torch.rand(*policy.shape[:2], 1, generator=rng) < inertia, drawn)
