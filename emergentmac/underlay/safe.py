"""Safe experimentation in `underlay_power`, with a cap on the steps that break the primary's limit."""

import torch
from torch import Tensor

from emergentmac.core.random import generator
from emergentmac.underlay.game import FOLLOW
from emergentmac.underlay.q_settings import SafeSettings
from emergentmac.underlay.users import Job, Users


class Safe(Users[SafeSettings]):
    """Each user starts switched off, and holds the action that it played in the best step so far.

    All are paid the same, so all hold their part of the same step, which kept the limit. Only experiments can break it.
    A user sees each broken step as its next state, so all count the same, and stop experimenting together.
    """

    held: Tensor  # [D, U]
    best_reward: Tensor  # [D, U]
    highest: Tensor  # [D, U]: the highest power that it has played within the limit
    broken: Tensor  # [D, U]: its count of steps that broke the limit

    def __init__(self, job: Job, settings: SafeSettings) -> None:
        super().__init__(job, settings)
        self.register_buffer("best_reward", self.zeros())
        for name in ("held", "highest", "broken"):
            self.register_buffer(name, self.zeros().long())

    def greedy(self) -> Tensor:
        return self.held[..., None].expand(-1, -1, len(self.game.features))

    def weights(self) -> dict[str, Tensor]:
        return {"best_reward": self.best_reward, "highest": self.highest}

    def experiments(self, count: int) -> Tensor:
        """Uniform up to one level over `highest`, and only in as many steps as the cap could still bear."""
        settings, rng = self.settings, generator(f"underlay/{self.episodes}", self.job.seed)
        draws = torch.rand(*self.held.shape, count, generator=rng) / settings.epsilon
        tries = (draws * (self.highest + 2).clamp(max=self.game.actions)[..., None]).long()
        spare = int(settings.violation_cap * self.episodes) - self.broken
        return tries.where((draws < 1) & (torch.arange(count) < spare[..., None]), FOLLOW)

    def advance(self) -> dict[str, Tensor]:
        count = min(self.settings.batch, self.next_stop() - self.episodes)
        steps = self.play(self.greedy(), self.experiments(count))
        reward, step = steps.reward.max(2, keepdim=True)
        self.held = steps.action.gather(2, step)[..., 0].where(reward[..., 0] > self.best_reward, self.held)
        self.best_reward = self.best_reward.maximum(reward[..., 0])
        self.highest = self.highest.maximum((steps.action * (1 - steps.next_state)).amax(2))
        self.broken += steps.next_state.sum(2)
        self.episodes, self.updates = self.episodes + count, self.updates + 1
        return {}
