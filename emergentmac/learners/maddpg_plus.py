"""MADDPG+: MADDPG (Lowe et al. 2017), with an exact expectation in place of the Gumbel-softmax gradient.

A round, in `learner.py`, plays, stores and samples. Each batch then fits the critic, improves the actors of
`actors.py` or `planner.py` and moves the target network, here. `actor_critic.py` says what a transition holds.
"""

import copy
import math
from typing import Any

import torch
from torch import Tensor

from emergentmac.learners.actor_critic import ActorCritic, Head
from emergentmac.learners.advantages import PlanAdvantages, SetAdvantages
from emergentmac.learners.learner import Task, soft_update
from emergentmac.learners.planner import PlanActors
from emergentmac.learners.replay import Batch
from emergentmac.learners.settings import MaddpgPlusSettings

MAX_POLICY_RATIO = 2.0


class MaddpgPlus(ActorCritic):
    """Its Q is a value of the state plus an advantage for each choice."""

    settings: MaddpgPlusSettings

    def __init__(self, task: Task, settings: MaddpgPlusSettings) -> None:
        super().__init__(task, settings)
        kind: Any = PlanAdvantages if isinstance(self.actors, PlanActors) else SetAdvantages
        self.advantages = kind(self.members, self.actors, task.network.width)
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        critics = [x for x in (*self.critic.parameters(), *self.advantages.parameters()) if x.requires_grad]
        self.optimise([{"params": critics}, {"params": list(self.actors.parameters()), "eps": 1e-5}], betas=(0.9, 0.99))

    def targets(self, reward: Tensor, critic: Tensor, running: bool) -> dict[str, Tensor]:
        """TD(lambda) returns on the target network, of the mean length `steps`."""
        error, value = self.lambda_advantages(self.target, reward, critic, running, 1 - 1 / self.settings.steps)
        return {"return": value + error, "error": error}

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        settings, heads = self.settings, self.heads(batch)
        probs = {name: head.log_chances.detach().exp() for name, head in heads.items()}

        # The critic. Values follow the returns, and the advantages of all choices add up to the team's error.
        target, error = batch["return"], batch["error"]
        value, hidden = self.critic(batch["critic"])
        scores = self.advantages(hidden, batch, self.actors_in(batch))
        explained = torch.stack([advantage(scores[name], probs[name], head) for name, head in heads.items()]).sum(0)
        residual = self.less_group_mean((error - explained).sum(-1))
        differences = self.less_group_mean((target - explained.detach() - value).sum(-1))
        terms = {
            "value": (value - target).square().mean().lerp(differences.square().mean(), settings.difference_share),
            "advantage": settings.advantage_weight * residual.square().mean() / value.shape[1],
        }
        if self.updates < settings.warmup:
            return terms

        # The actors. Each climbs the expectation of its scores; on the newest round, also what those missed.
        if settings.normalise:
            team = self.less_group_mean(error.sum(-1)).view(len(self.task.seeds), -1)
            spread = (team.std(1, correction=0, keepdim=True) + 1e-6).expand_as(team).flatten()
            residual, scores = residual / spread, {name: x / spread[:, None, None] for name, x in scores.items()}
        missed, clip = (0 * residual, math.inf) if batch.replayed else (residual, settings.clip)
        for name, head in heads.items():
            terms[name] = actor_loss(head, probs[name], scores[name], missed, self.entropy, clip)
        return terms

    def after_update(self) -> None:
        super().after_update()
        soft_update(self.target, self.critic, self.settings.tau)


def advantage(scores: Tensor, probs: Tensor, head: Head) -> Tensor:
    """The score of the option taken, less the policy's mean score: [B, U]."""
    centred = (-probs).scatter_add_(-1, head.taken, torch.ones_like(head.matters))
    return (scores * centred).sum(-1) * head.matters[..., 0]


def actor_loss(head: Head, probs: Tensor, scores: Tensor, residual: Tensor, entropy: float, clip: float) -> Tensor:
    """A surrogate with the gradient of: the expected score, the entropy bonus, and a likelihood-ratio term.

    The last pays the option taken for what the critic missed, `residual` [B]. Once that option's
    probability has moved by the share `clip` since it was played, the scores no longer push it, and the
    residual may only pull it back. Without that limit a policy settles before it has explored.
    """
    with torch.no_grad():
        ratio = (probs.gather(-1, head.taken) / head.old_prob.clamp(min=1e-20)).clamp(max=MAX_POLICY_RATIO)
        residual, moved = residual[:, None, None], ratio - 1
        weights = (scores * (moved.abs() < clip)).sub_(head.log_chances, alpha=entropy).mul_(probs)
        weights.scatter_add_(-1, head.taken, ratio * residual * (moved * residual.sign() < clip)).mul_(head.matters)
    return -(weights * head.log_chances).sum() / head.taken.numel()
