"""Independent Q-learners. Shapes are those of `underlay.game`."""

from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from emergentmac.core.random import generator
from emergentmac.underlay.game import FOLLOW
from emergentmac.underlay.q_functions import QFunction, QNetwork, QTable
from emergentmac.underlay.q_settings import DqnSettings, QSettings, TabularSettings
from emergentmac.underlay.users import Job, Users

S = TypeVar("S", bound=QSettings)


class Experience(NamedTuple):
    """What a user learns from: [D, U, N]."""

    cell: Tensor
    reward: Tensor
    next_state: Tensor


class QLearner(Users[S]):
    """Epsilon-greedy on a Q-function."""

    target_values: Tensor  # [D, U, S]: the best Q-value at the last refresh. States are few, so it is a target network

    def __init__(self, job: Job, settings: S, q: QFunction, stride: int, refresh: int) -> None:
        """It plays `stride` steps between updates, and refills the target values after `refresh` updates."""
        super().__init__(job, settings)
        self.q, self.stride, self.refresh = q, stride, refresh
        self.register_buffer("target_values", self.zeros(len(self.game.features)))

    def greedy(self) -> Tensor:
        return self.policy(self.q())

    def weights(self) -> dict[str, Tensor]:
        return self.q.state_dict()

    def exploration(self) -> Tensor:
        """Each user's probability of a random action, which may fall with its age: [U, 1]."""
        settings, game = self.settings, self.game

        def epsilon(start: float, age: int) -> float:
            left = max(0, 1 - age / settings.epsilon_steps) * settings.falling
            return settings.epsilon + (start - settings.epsilon) * left

        epsilons = [epsilon(settings.epsilon_start, self.episodes)] * game.users
        if game.join:
            epsilons[-1] = epsilon(settings.epsilon_newcomer, self.episodes - game.join)
        return torch.tensor(epsilons)[:, None]

    def policy(self, values: Tensor) -> Tensor:
        """Each user's action in each state, [D, U, S], given its Q-values."""
        return values.max(3).indices

    def lesson(self, played: Experience, rng: torch.Generator) -> tuple[Tensor, Tensor, Tensor | None]:
        """The cells to update, their targets, and their weights unless those are equal."""
        return (
            played.cell,
            played.reward + self.settings.discount * self.target_values.gather(2, played.next_state),
            None,
        )

    def after_update(self, rng: torch.Generator) -> None:
        """Change the policy, if that is a step of its own."""

    def welcome(self) -> None:
        """The newcomer joins, and a new stage starts."""
        if self.game.mentor is not None:
            self.q.copy_user(self.game.mentor, self.game.users - 1)
        self.state.zero_()
        self.updates = 0

    def advance(self) -> dict[str, Tensor]:
        game, rng = self.game, generator(f"underlay/{self.episodes}", self.job.seed)
        users, count = game.present(self.episodes), min(self.stride, self.next_stop() - self.episodes)
        values: Tensor = self.q()
        if self.updates % self.refresh == 0:
            self.target_values = values.amax(3)

        tries = experiments(self.exploration()[:users], game.actions, (game.drops, users, count), rng)
        steps = self.play(self.policy(values), tries)
        played = Experience(steps.action.add(steps.state, alpha=game.actions), steps.reward, steps.next_state)
        cells, targets, weights = self.lesson(played, rng)
        errors = targets - values.flatten(2).gather(2, cells)
        self.q.fit(cells, errors, weights, self.settings.lr)
        self.episodes, self.updates = self.episodes + count, self.updates + 1
        self.after_update(rng)
        if self.episodes == game.join:
            self.welcome()
        return {"q": errors.square().mean()}


def experiments(epsilon: Tensor, actions: int, shape: tuple[int, int, int], rng: torch.Generator) -> Tensor:
    """With each user's `epsilon` [U, 1], an action that is uniform over all; else `FOLLOW`."""
    # A draw under the epsilon is uniform below it, so the same draw picks the action.
    picked = (torch.rand(shape, generator=rng) * (actions / epsilon)).nan_to_num_(actions).clamp_(max=actions)
    return picked.add_(picked >= actions, alpha=FOLLOW - actions).long()


class Tabular(QLearner[TabularSettings]):
    def __init__(self, job: Job, settings: TabularSettings) -> None:
        super().__init__(job, settings, QTable(job.game, generator("q", job.seed)), settings.batch, refresh=1)


class Dqn(QLearner[DqnSettings]):
    """With a replay memory, it updates after every step on a batch drawn from it. Without, on each fresh batch."""

    def __init__(self, job: Job, settings: DqnSettings) -> None:
        network = QNetwork(job.game, settings.width, generator("q", job.seed))
        super().__init__(job, settings, network, 1 if settings.replay else settings.batch, settings.refresh)
        for name, dtype in zip(Experience._fields, (torch.int64, torch.float32, torch.int64), strict=True):
            self.register_buffer(name, self.zeros(settings.replay).to(dtype))

    def lesson(self, played: Experience, rng: torch.Generator) -> tuple[Tensor, Tensor, Tensor | None]:
        """`updates` restarts when a newcomer joins, which empties the memory."""
        if size := self.settings.replay:
            drops, users, _ = played.cell.shape
            memory = [self.get_buffer(name) for name in Experience._fields]
            for kept, new in zip(memory, played, strict=True):
                kept[:, :users, self.updates % size] = new[..., 0]
            drawn = torch.randint(min(self.updates + 1, size), (drops, users, self.settings.batch), generator=rng)
            played = Experience(*(kept.gather(2, drawn) for kept in memory))
        return super().lesson(played, rng)
