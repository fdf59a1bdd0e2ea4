"""MADDPG+: MADDPG's frame, with an exact expectation in place of the Gumbel-softmax gradient."""

import copy

import torch
from torch import Tensor, nn

from emergentmac.learners.critic import AdvantageCritic
from emergentmac.learners.learner import Task, soft_update
from emergentmac.learners.replay import Batch
from emergentmac.learners.set_learner import Head, SetLearner
from emergentmac.learners.settings import MaddpgPlusSettings

MAX_POLICY_RATIO = 2.0


class MaddpgPlus(SetLearner):
    settings: MaddpgPlusSettings

    def __init__(self, task: Task, settings: MaddpgPlusSettings) -> None:
        super().__init__(task, settings)
        self.advantages = AdvantageCritic(self.members, self.actors, task.network.width)
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        critics = [
            *self.critic.parameters(),
            *(weight for weight in self.advantages.parameters() if weight.requires_grad),
        ]
        self.optimise([{"params": critics}, {"params": list(self.actors.parameters()), "eps": 1e-5}], betas=(0.9, 0.99))

    def targets(self, reward: Tensor, critic: Tensor) -> dict[str, Tensor]:
        return {"return": n_step_returns(reward, self.settings.steps, self.settings.discount)}

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        settings, heads = self.settings, self.heads(batch)
        with torch.no_grad():
            later, _ = self.target(batch.at("critic", settings.steps))
            running = batch.slot + settings.steps < self.spec.slots
            target = batch["return"] + settings.discount**settings.steps * running[:, None] * later
        value, hidden = self.critic(batch["critic"])
        scores = self.advantages(hidden, batch)

        # The advantages of all choices should add up to the team's return less its value.
        chances = {name: head.log_chances.detach().exp() for name, head in heads.items()}
        explained = sum(advantage(scores[name], chances[name], head) for name, head in heads.items())
        residual = self.less_group_mean((target - value.detach() - explained).sum(-1))
        terms = {
            "value": (value - target).square().mean(),
            "advantage": settings.advantage_weight * residual.square().mean() / self.spec.ues,
        }
        if self.updates < settings.warmup:
            return terms
        if settings.normalise:
            team = self.less_group_mean((target - value.detach()).sum(-1)).view(len(self.task.seeds), -1)
            spread = (team.std(1, correction=0, keepdim=True) + 1e-6).expand_as(team).flatten()
            residual, scores = residual / spread, {name: x / spread[:, None, None] for name, x in scores.items()}
        for name, head in heads.items():
            terms[name] = actor_loss(head, chances[name], scores[name], residual, self.entropy, settings.clip)
        return terms

    def after_update(self) -> None:
        super().after_update()
        soft_update(self.target, self.critic, self.settings.tau)


def n_step_returns(reward: Tensor, steps: int, discount: float) -> Tensor:
    """The discounted sum of each slot's reward and the next `steps` - 1; slot T is terminal. [B, T, U]."""
    windows = nn.functional.pad(reward, (0, 0, 0, steps - 1)).unfold(1, steps, 1)
    return windows @ discount ** torch.arange(steps, device=reward.device, dtype=reward.dtype)


def advantage(scores: Tensor, chances: Tensor, head: Head) -> Tensor:
    """The score of the option taken, less the policy's mean score: [B, U]."""
    return (scores * (-chances).scatter_add_(-1, head.taken, torch.ones_like(head.matters))).sum(-1) * head.matters[
        ..., 0
    ]


def actor_loss(head: Head, chances: Tensor, scores: Tensor, residual: Tensor, entropy: float, clip: float) -> Tensor:
    """A surrogate with the gradient of: the expected score, the entropy bonus, and a likelihood-ratio term.

    The last pays the option taken for what the critic missed, `residual` [B]. Once that option's
    chance has moved by the share `clip` since it was played, the scores no longer push it, and the
    residual may only pull it back. Without that limit a policy settles before it has explored.
    """
    with torch.no_grad():
        ratio = (chances.gather(-1, head.taken) / head.chance_then.clamp(min=1e-20)).clamp(max=MAX_POLICY_RATIO)
        residual, moved = residual[:, None, None], ratio - 1
        weights = (scores * (moved.abs() < clip)).sub_(head.log_chances, alpha=entropy).mul_(chances)
        weights.scatter_add_(-1, head.taken, ratio * residual * (moved * residual.sign() < clip)).mul_(head.matters)
    return -(weights * head.log_chances).sum() / head.taken.numel()
