"""Multi-agent PPO (Yu et al. 2022) on the set networks. Its replay buffer holds one round."""

import torch
from torch import Tensor

from emergentmac.learners.actor_critic import ActorCritic, Head
from emergentmac.learners.learner import Task
from emergentmac.learners.replay import Batch
from emergentmac.learners.settings import MappoSettings


class Mappo(ActorCritic):
    settings: MappoSettings

    def __init__(self, task: Task, settings: MappoSettings) -> None:
        super().__init__(task, settings)
        self.optimise([{"params": list(self.parameters())}], betas=(0.9, 0.99), eps=1e-6)

    def targets(self, reward: Tensor, critic: Tensor, running: bool) -> dict[str, Tensor]:
        own, value = self.lambda_advantages(self.critic, reward, critic, running, self.settings.gae)
        team = self.less_group_mean(own.sum(-1)).view(len(self.task.seeds), -1)
        team = (team - team.mean(1, keepdim=True)) / (team.std(1, correction=0, keepdim=True) + 1e-6)
        return {"return": own + value, "advantage": team.view(*reward.shape[:2], 1, 1)}

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        terms = {"value": self.value_loss(self.critic(batch["critic"])[0] - batch["return"])}
        for name, head in self.heads(batch).items():
            terms[name] = clipped_loss(head, batch["advantage"], self.settings.clip, self.entropy)
        return terms

    def value_loss(self, error: Tensor) -> Tensor:
        """From the error in each UE's value: [B, U]."""
        return error.square().mean()


def clipped_loss(head: Head, advantage: Tensor, clip: float, entropy: float) -> Tensor:
    """PPO's clipped surrogate (Schulman et al. 2017, eq. 7) with an entropy bonus. `advantage`: [B, 1, 1]."""
    ratio = head.log_chances.gather(-1, head.taken).exp() / head.old_prob.clamp(min=1e-20)
    gain = torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
    spread = -(head.log_chances.exp() * head.log_chances).sum(-1, keepdim=True)
    return -((gain + entropy * spread) * head.matters).mean()
