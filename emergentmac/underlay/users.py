"""Independent learners: one for each user of each drop, all in one batch. Shapes are those of `underlay.game`."""

from abc import abstractmethod
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from emergentmac.core.module import RoundModule
from emergentmac.underlay.game import Game, Steps
from emergentmac.underlay.q_settings import UserSettings

S = TypeVar("S", bound=UserSettings)


class Job(NamedTuple):
    """What a learner is handed. An episode is one step of the game."""

    game: Game
    seed: int
    budget: int
    round_steps: int


class Users(RoundModule, Generic[S]):
    """Plays a few steps on one policy, and updates on them. No operation mixes the rows of two users.

    Random numbers follow from the seed and the count of steps, and all else that changes is a buffer or a counter.
    """

    state: Tensor  # [D, U]
    violations: Tensor  # [D]: steps that broke the primary's limit. For the record; no user reads it

    def __init__(self, job: Job, settings: S) -> None:
        super().__init__(job.budget)
        self.job, self.game, self.settings = job, job.game, settings
        self.register_buffer("state", self.zeros().long())
        self.register_buffer("violations", torch.zeros(self.game.drops, dtype=torch.int64))

    @abstractmethod
    def advance(self) -> dict[str, Tensor]:
        """Play up to the next update, and make it. Returns its losses."""

    @abstractmethod
    def greedy(self) -> Tensor:
        """Each user's action in each state: [D, U, S]."""

    @abstractmethod
    def weights(self) -> dict[str, Tensor]:
        """What the users have learned."""

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(self.game.drops, self.game.users, *shape)

    def next_stop(self) -> int:
        """The step at which a batch must end, even if it is short."""
        return self.game.join if self.episodes < self.game.join else self.job.budget

    def play(self, policy: Tensor, tries: Tensor) -> Steps:
        """The next steps, by the users that have a row in `tries`."""
        users = tries.shape[1]
        steps = self.game.play(self.state[:, :users], policy[:, :users], tries)
        self.state[:, :users] = steps.next_state[..., -1]
        self.violations += steps.violation.sum(1)
        return steps

    def configure_optimizers(self) -> None:
        """The users take their own steps."""

    def training_step(self, *_: Any) -> None:
        """One round: up to the next check, the newcomer's arrival or the budget."""
        every = self.job.round_steps
        end = min((self.episodes // every + 1) * every, Users.next_stop(self))
        losses = []
        while self.episodes < end:
            losses.append(self.advance())
        self.end_round(losses)
