"""What the learners on set networks share: transitions that line up cause and effect."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from emergentmac.core.rollout import Slot
from emergentmac.learners.actors import SetActors
from emergentmac.learners.critic import ValueCritic, critic_rows
from emergentmac.learners.learner import Learner, Task
from emergentmac.learners.policy import Explorer
from emergentmac.learners.replay import Batch, delayed
from emergentmac.learners.settings import MaddpgPlusSettings


@dataclass(frozen=True)
class Head:
    """One kind of choice in a batch."""

    log_chances: Tensor  # [B, U, options], under the current policy
    taken: Tensor  # int64 [B, U, 1]
    chance_then: Tensor  # [B, U, 1]: of the option taken, when it was played
    matters: Tensor  # [B, U, 1]: 0 for the action of an empty buffer and for the DCM before slot 0


class SetLearner(Learner):
    """A transition holds the DCM picked one slot earlier, with its cost, beside the action that it led to."""

    actors: SetActors
    settings: MaddpgPlusSettings

    def __init__(self, task: Task, settings: MaddpgPlusSettings) -> None:
        super().__init__(task, settings)
        self.critic = ValueCritic(self.members, self.actors.encoder, task.network.width)

    @property
    def entropy(self) -> float:
        return float(self.settings.entropy * 0.1**self.progress)

    def transitions(self, slots: list[Slot[Any]], explorer: Explorer) -> dict[str, Tensor]:
        scenario = self.task.scenario
        columns = [
            {
                "hidden": scenario.hidden_features(slot.before),
                "level": slot.ue.seen["level"],
                "heard": slot.ue.dcm,
                "action": slot.action,
                "ucm": slot.ucm.symbol,
                "dcm": slot.bs.dcm,
                "ucm_sent": slot.ucm.sent,
                "dcm_sent": slot.dcm.sent,
                "reward": scenario.reward(slot.before, slot.after),
            }
            for slot in slots
        ]
        fields = {name: torch.stack([column[name] for column in columns], dim=1) for name in columns[0]}
        fields |= {name: explorer.noted(name) for name in explorer.notes}
        fields["dcm_chance"] = delayed(fields["dcm_chance"])
        fields["critic"] = critic_rows(self.actors.encoder, fields.pop("hidden"), fields["ue"], fields["bs"])
        messages = fields.pop("ucm_sent").float() + delayed(fields.pop("dcm_sent"))
        reward = (fields.pop("reward") - self.spec.message_cost * messages) / self.spec.block_worth
        return fields | self.targets(reward, fields["critic"])

    def targets(self, reward: Tensor, critic: Tensor) -> dict[str, Tensor]:
        """What to store of the rewards [B, T, U], which are in units of a typical block."""
        raise NotImplementedError

    def heads(self, batch: Batch) -> dict[str, Head]:
        """The current policy's view of the stored choices."""
        actors, level = self.actors, batch["level"]
        action, ucm = actors.ue_logits(batch.history("ue", actors.memory), batch["heard"], level)
        dcm = actors.bs_logits(batch.history("bs", actors.memory, shift=-1), batch["dcm"])
        always = torch.ones_like(level, dtype=torch.float32)
        heads = {
            "action": (action, always * (level > 0)),
            "ucm": (ucm, always),
            "dcm": (dcm, always * (batch.slot > 0)[:, None]),
        }
        return {
            name: Head(logits.log_softmax(-1), batch[name][..., None], batch[f"{name}_chance"], matters[..., None])
            for name, (logits, matters) in heads.items()
        }

    def less_group_mean(self, values: Tensor) -> Tensor:
        """Take off what the episodes of a group have in common, which is luck: [B, ...]."""
        if self.settings.group == 1:
            return values
        groups = values.unflatten(0, (-1, self.settings.group))
        return (groups - groups.mean(1, keepdim=True)).flatten(0, 1)
