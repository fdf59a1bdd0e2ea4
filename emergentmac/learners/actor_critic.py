"""What MADDPG+ and MAPPO share: the stored transitions, the value critic and the actors' view of a batch."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from emergentmac.core.rollout import Slot
from emergentmac.core.scenario import Scenario
from emergentmac.learners.cells import CONTEXT, RunningCells, over_time
from emergentmac.learners.layers import Dense, Generators, SetTrunk, over_options
from emergentmac.learners.learner import Task, clip_gradients
from emergentmac.learners.policy import Encoder, Explorer, RowActors, any_state
from emergentmac.learners.replay import Batch, delayed
from emergentmac.learners.running import RunningLearner
from emergentmac.learners.settings import SetLearnerSettings
from emergentmac.learners.usage import Usage


@dataclass(frozen=True)
class Head:
    """One kind of choice in a batch."""

    log_chances: Tensor  # [B, U, options]: log-probabilities under the current policy
    taken: Tensor  # int64 [B, U, 1]
    old_prob: Tensor  # [B, U, 1]: of the option taken, under the policy that played it
    matters: Tensor  # [B, U, 1]: 0 for a choice without effect, or whose effect lies outside the window


class ValueCritic(nn.Module):
    """Predicts each UE's part of the return."""

    def __init__(self, members: Generators, scenario: Scenario[Any], encoder: Encoder, width: int) -> None:
        super().__init__()
        hidden = encoder.hidden_features(scenario, any_state(scenario)).shape[-1] + CONTEXT * encoder.running
        inputs = hidden + encoder.ue_width + 2 * (encoder.bs_width - encoder.dcm_width)
        self.trunk = SetTrunk(members, inputs, width)
        self.value = Dense(members, width, 1, gain=0.3)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The values [B, U], and the layer under them [B, U, width]."""
        hidden = self.trunk(rows).relu()
        return self.value(hidden)[..., 0], hidden


class ActorCritic(RunningLearner):
    """A transition holds the DCM that is arriving, with its cost, beside the action that it led to."""

    actors: RowActors

    def __init__(self, task: Task, settings: SetLearnerSettings) -> None:
        super().__init__(task, settings)
        self.critic = ValueCritic(self.members, task.scenario, self.actors.encoder, task.network.width)
        self.usage: Usage | None = None

    @property
    def entropy(self) -> float:
        """It falls tenfold. While the cell is smaller, each UE has a larger part in an advantage."""
        return float(self.settings.entropy * 0.1**self.progress * self.spec.ues / self.cell_ues)

    def training_step(self, *_: Any) -> None:
        self.actors.before_round()
        super().training_step()

    def transitions(self, slots: list[Slot[Any]], explorer: Explorer) -> dict[str, Tensor]:
        cells, delay, dcm = self.cells, self.spec.control_delay, self.actors.encoder.dcm_width
        now, of_dcm = self.rewards(slots)
        ue, bs = explorer.noted("ue"), explorer.noted("bs")
        # The critic is not shown the DCMs on their way: they are choices still to be judged.
        critic = torch.cat([cells.hidden(slots), ue[..., :-dcm], bs[..., :-dcm], delayed(bs, delay)], dim=-1)
        picked = (name for name in ("action", "action_prob", "ucm", "ucm_prob") if name in explorer.notes)
        level = over_time(slot.ue.seen["level"] for slot in slots)
        absent = torch.zeros_like(level, dtype=torch.bool)
        if slots[0].ue.present is not None:
            absent = ~over_time(slot.ue.present for slot in slots if slot.ue.present is not None)
        reward = (now + delayed(of_dcm, delay)) / cells.scenario.spec.block_worth
        return {
            **self.targets(reward, critic, isinstance(cells, RunningCells)),
            **{name: explorer.noted(name) for name in picked},
            "ue_history": explorer.noted("ue_history"),
            "bs_history": delayed(explorer.noted("bs_history"), delay),
            "critic": critic,
            "level": level,
            "heard": explorer.noted("ue_dcm"),
            "last_ucm": explorer.noted("ue_ucm"),
            "dcm": delayed(explorer.noted("bs_dcm"), delay - 1),
            "dcm_prob": delayed(explorer.noted("dcm_prob"), delay),
            "picked": delayed(explorer.noted("dcm"), delay),
            "absent": absent | delayed(absent, delay),
        }

    @abstractmethod
    def targets(self, reward: Tensor, critic: Tensor, running: bool) -> dict[str, Tensor]:
        """What to store of the rewards [B, T, U], which are in units of a typical block."""

    def lambda_advantages(
        self, critic: ValueCritic, reward: Tensor, rows: Tensor, running: bool, gae: float
    ) -> tuple[Tensor, Tensor]:
        """Each UE's generalised advantages under a critic, and its values: [B, T, U]."""
        parts = rows.chunk(self.settings.updates_for(self.spec.slots), dim=1)  # no larger than a batch
        value = torch.cat([critic(part.flatten(0, 1))[0].view(part.shape[:3]) for part in parts], dim=1)
        return generalised_advantages(reward, value, self.discount(running), gae, running), value

    def heads(self, batch: Batch) -> dict[str, Head]:
        """The current policy's view of the stored choices, for the parts that are learned."""
        slot, level = batch.slot[:, None, None], batch["level"][..., None]
        counts = (~batch["absent"][..., None] & (slot < self.spec.slots)).float()
        matters = {"action": counts * (level > 0), "ucm": counts, "dcm": counts * (slot >= self.spec.control_delay)}
        return {
            name: Head(over_options(torch.log_softmax, logits), taken[..., None], batch[f"{name}_prob"], matters[name])
            for name, (logits, taken) in self.actors_in(batch).choices(batch).items()
            if name in self.task.learned
        }

    def bonuses(self, batch: Batch) -> dict[str, Tensor]:
        """Without these, nobody gains by speaking while nobody listens, or the reverse. They fade to nothing."""
        settings = self.settings
        if not (settings.listening or settings.telling or self.actors.grounded):
            return {}
        self.usage = usage = self.actors_in(batch).usage(batch, self.draws("probe", 1))
        left = max(0.0, 1 - self.progress / settings.bonus_share)
        return {
            "listening": -left * settings.listening * usage.listening,
            "telling": -left * settings.telling * usage.telling,
        }

    def before_step(self) -> None:
        clip_gradients(self.actors.parameters(), 1.0)

    def after_update(self) -> None:
        if self.usage:
            self.usage.ground()

    def actors_in(self, batch: Batch) -> RowActors:
        actors: RowActors = self.actors_for[batch["level"].shape[1]]
        return actors

    def restore(self, snapshot: dict[str, Any]) -> None:
        super().restore(snapshot)
        for replay in (self.replay, *(cells.replay for cells in self.other_cells())):
            if "picked" not in replay.fields:  # up to release 0.4.0, slots were stored in another form
                replay.fields, replay.added = {}, 0

    def less_group_mean(self, values: Tensor) -> Tensor:
        """Take off what the episodes of a group have in common, which is luck: [B, ...]."""
        if self.settings.group == 1:
            return values
        groups = torch.unflatten(values, 0, (-1, self.settings.group))
        return (groups - groups.mean(1, keepdim=True)).flatten(0, 1)


def generalised_advantages(reward: Tensor, value: Tensor, discount: float, gae: float, running: bool) -> Tensor:
    """Schulman et al. 2016, eq. 16. The last slot is terminal or, if `running`, only bootstrapped from. [B, T, U]."""
    advantages = reward - value
    advantages[:, :-1] += discount * value[:, 1:]
    advantages[:, -1] *= not running
    for slot in reversed(range(reward.shape[1] - 1)):
        advantages[:, slot] += discount * gae * advantages[:, slot + 1]
    return advantages
