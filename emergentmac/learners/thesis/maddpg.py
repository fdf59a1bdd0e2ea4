"""MADDPG (Lowe et al. 2017) as the thesis uses it: Gumbel-softmax actors and two centralised critics."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from emergentmac.core.device import update_dtype
from emergentmac.core.random import Draws
from emergentmac.core.rollout import Slot
from emergentmac.learners.layers import marks, over_options
from emergentmac.learners.learner import Learner, Task, clip_gradients, soft_update
from emergentmac.learners.policy import Explorer
from emergentmac.learners.replay import Batch
from emergentmac.learners.settings import MaddpgSettings, MlpSettings
from emergentmac.learners.thesis.networks import FlatActors, FlatCritic

Choices = dict[str, Tensor]
"""For each head, one-hot or relaxed choices [B, U, options]."""


def one_hot(scores: Tensor) -> Tensor:
    """Of the highest score."""
    return marks(scores.argmax(-1), scores.shape[-1])


def gumbel_softmax(logits: Tensor, draws: Draws, settings: MaddpgSettings) -> Tensor:
    """A sample that has a gradient (Jang et al. 2017). A hard one is one-hot, with the relaxed one's gradient."""
    uniform = draws.uniform(*logits.shape[1:]).clamp(min=1e-9)
    relaxed = over_options(torch.softmax, (logits - (-uniform.log()).log()) / settings.temperature)
    return relaxed if settings.samples == "soft" else one_hot(relaxed) + (relaxed - relaxed.detach())


class GumbelExplorer(Explorer):
    def __init__(self, actors: FlatActors, settings: MaddpgSettings) -> None:
        super().__init__(actors)
        self.settings = settings

    def pick(self, head: str, logits: Tensor) -> Tensor:
        self.notes[head].append(gumbel_softmax(logits, self.draws, self.settings))
        return self.notes[head][-1].argmax(-1)


class Maddpg(Learner):
    actors: FlatActors
    settings: MaddpgSettings

    def __init__(self, task: Task, settings: MaddpgSettings) -> None:
        super().__init__(task, settings)
        assert isinstance(task.network, MlpSettings)
        actors, self.precision = self.actors, update_dtype(settings.precision, self.spec.footprint.device)
        self.heads = actors.ue_heads | actors.bs_heads
        self.learned = [head for head in self.heads if head.partition(".")[0] in task.learned]
        frames = actors.memory * (actors.encoder.ue_width + actors.encoder.bs_width)
        inputs = self.spec.ues * frames, self.spec.ues * sum(self.heads.values())
        sides = ("ue", "bs") if "dcm" in task.learned else ("ue",)
        self.critics = {side: FlatCritic(self.members, *inputs, task.network) for side in sides}
        self.target_actors, self.target_critics = copy.deepcopy((actors, self.critics))
        self.online = nn.ModuleList([actors, *self.critics.values()])
        self.target = nn.ModuleList([self.target_actors, *self.target_critics.values()]).requires_grad_(False)
        self.optimise([{"params": list(self.online.parameters())}])

    def learning_rate(self) -> float:
        return self.settings.lr

    def explorer(self) -> Explorer:
        return GumbelExplorer(self.actors, self.settings)

    def expert_slots(self, episodes: int) -> Tensor:
        """Where an expert plays even the parts that are learned: bool [B, T]."""
        return torch.zeros(episodes, self.spec.slots, dtype=torch.bool, device=self.device)

    def transitions(self, slots: list[Slot[Any]], explorer: Explorer) -> dict[str, Tensor]:
        now, of_dcm = self.rewards(slots)
        fields = {"ue": explorer.noted("ue"), "bs": explorer.noted("bs"), "reward": (now + of_dcm).sum(-1)}
        played, guided = self.actors.picks_for(slots), self.expert_slots(len(now))[..., None, None]
        for head, options in self.heads.items():
            theirs = marks(played[head], options)
            fields[head] = theirs.where(guided, explorer.noted(head)) if head in self.learned else theirs
        return fields

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        draws = self.draws("gumbel", self.settings.batch)
        frames, stored = self.frames(batch, 0), {head: batch[head] for head in self.heads}
        entered = self.entered(self.critics, frames)
        return self.critic_losses(batch, entered, stored, draws) | self.actor_losses(frames, entered, stored, draws)

    def critic_losses(
        self, batch: Batch, entered: dict[str, list[Tensor]], stored: Choices, draws: Draws
    ) -> dict[str, Tensor]:
        """The temporal-difference error (thesis, eq. 2.9 and 2.10)."""
        settings, terms = self.settings, {}
        with torch.no_grad():
            later = self.frames(batch, 1)
            chosen = {head: batch.at(head, 1) for head in self.heads}
            for head, logits in self.logits(self.target_actors, later).items():
                greedy = settings.target_choices == "greedy"
                chosen[head] = one_hot(logits) if greedy else gumbel_softmax(logits, draws, settings)
            reward, entered_later = self.scaled(batch["reward"]), self.entered(self.target_critics, later)
        running = batch.slot < self.spec.slots - 1
        # If the cell goes on after slot T, the last slot has no next frame to learn from.
        counts = running | (settings.last_slot == "terminal" or self.spec.slots == 1)
        for side, critic in self.critics.items():
            target = reward + settings.discount * running * self.target_critics[side].value(
                entered_later[side], self.joined(chosen)
            )
            terms[f"{side}_critic"] = (
                (critic.value(entered[side], self.joined(stored)) - target).square() * counts
            ).mean()
        return terms

    def actor_losses(
        self, frames: list[Tensor], entered: dict[str, list[Tensor]], stored: Choices, draws: Draws
    ) -> dict[str, Tensor]:
        """Each side climbs its own critic through its sampled choices (thesis, eq. 2.11)."""
        settings, ues, mates = self.settings, self.spec.ues, stored
        # Sampled teammates all pass a gradient at once. Otherwise one UE per row stands for the rest.
        one, all_at_once = draws.uniform(ues).argmax(-1), settings.teammates == "sampled"
        acting = (marks(one, ues).bool() | all_at_once)[..., None]
        if settings.teammates == "replay":
            frames = [frames[0][torch.arange(len(one), device=one.device), one][:, None], frames[1]]
        logits = self.logits(self.actors, frames)
        sampled = {head: gumbel_softmax(values, draws, settings) for head, values in logits.items()}
        if settings.teammates != "replay":
            current = sampled if all_at_once else logits
            mates = stored | {head: one_hot(values.detach()) for head, values in current.items()}

        terms = {}
        for side, critic in self.critics.items():
            own = [head for head in logits if (head in self.actors.ue_heads) == (side == "ue")]
            choices = mates | {head: sampled[head].where(acting | (side == "bs"), mates[head]) for head in own}
            critic.requires_grad_(False)
            value = critic.value([x.detach() for x in entered[side]], self.joined(choices)).mean()
            critic.requires_grad_(True)
            penalty = torch.cat([logits[head] for head in own], dim=-1).square().mean()
            terms[f"{side}_actor"] = settings.logit_penalty * penalty - value / (
                ues if side == "ue" and all_at_once else 1
            )
        return terms

    def frames(self, batch: Batch, shift: int) -> list[Tensor]:
        return [batch.history(side, self.actors.memory, shift).to(self.precision) for side in ("ue", "bs")]

    def logits(self, actors: FlatActors, frames: list[Tensor]) -> dict[str, Tensor]:
        """Of the heads that are learned."""
        logits = actors.ue_logits(frames[0]) | actors.bs_logits(frames[1])
        return {head: logits[head] for head in self.learned}

    def entered(self, critics: dict[str, FlatCritic], frames: list[Tensor]) -> dict[str, list[Tensor]]:
        """Every agent's frames, through each critic's first product."""
        inputs = torch.cat(frames, dim=-1).flatten(1) * self.actors.input_scale
        return {side: critic.enter_frames(inputs) for side, critic in critics.items()}

    def joined(self, choices: Choices) -> Tensor:
        return torch.cat([choices[head] for head in self.heads], dim=-1).flatten(1)

    def scaled(self, reward: Tensor) -> Tensor:
        if not self.settings.normalise_reward:
            return reward * self.settings.reward_scale
        spread, mean = torch.std_mean(self.replay.stored("reward"), dim=1, correction=0, keepdim=True)
        return ((reward.view(len(mean), -1) - mean) / (spread + 1e-6)).flatten() * self.settings.reward_scale

    def before_step(self) -> None:
        for network in (self.actors.ue_net, self.actors.bs_net, *self.critics.values()):
            clip_gradients(network.parameters(), self.settings.gradient_clip)

    def after_update(self) -> None:
        soft_update(self.target, self.online, self.settings.tau)
