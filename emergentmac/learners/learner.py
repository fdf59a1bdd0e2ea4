"""The LightningModule that every learner shares: play a round, store it, update, move the targets."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from emergentmac.core.information import coordination, responsiveness
from emergentmac.core.module import RoundModule
from emergentmac.core.protocol import Protocol
from emergentmac.core.random import Draws, Streams, generator
from emergentmac.core.rollout import Slot
from emergentmac.core.scenario import Scenario
from emergentmac.learners.cells import Cells, over_time
from emergentmac.learners.policy import Actors, Explorer, with_expert
from emergentmac.learners.replay import Batch, Replay, padded
from emergentmac.learners.settings import LearnerSettings, NetworkSettings


@dataclass(frozen=True)
class Task:
    """What a learner is handed."""

    scenario: Scenario[Any]
    actors: Actors
    network: NetworkSettings
    seeds: Sequence[int]
    budget: int  # episodes for each seed
    expert: Protocol  # plays the parts that are not learned, and jump-starts
    learned: Sequence[str]  # of "action", "ucm" and "dcm"
    ic_bonus: float
    ir_bonus: float
    offset: int  # of IC and IR
    in_round: Callable[[int], "Task"] | None = None  # where the cell changes, the task after that many episodes
    running: Sequence["Task"] = ()  # the cells that keep running, which take turns
    smaller: Sequence["Task"] = ()  # the cells through which training grows to this one


class Learner(RoundModule):
    """Decentralised actors, a centralised critic and a replay buffer, for a population of seeds.

    One training step is one round. Its random numbers follow from the seed and the count of
    episodes, so a checkpoint needs no generator's state to resume exactly.
    """

    adam: torch.optim.Adam

    def __init__(self, task: Task, settings: LearnerSettings) -> None:
        super().__init__(task.budget)
        self.task, self.settings = task, settings
        self.actors, self.spec = task.actors, task.scenario.spec
        self.members = [generator("critic", seed) for seed in task.seeds]
        self.replay = Replay(
            len(task.seeds), settings.stored_episodes, settings.group, self.spec.slots, padding=task.network.memory
        )
        self.cells = Cells(task.scenario, task.actors, task.expert, self.replay)
        """Those that are being played."""

    def training_step(self, *_: Any) -> None:
        """One round: play and store, then sample batches and update on each."""
        self.collect()
        for group in self.adam.param_groups:
            group["lr"] = self.learning_rate()
        self.end_round([self.update(batch) for batch in self.batches()])

    def collect(self) -> None:
        """Play a round into the replay buffer. The last round is cut to the budget, in whole groups."""
        groups = self.groups_left()
        self.play(self.cells, groups)
        self.episodes += groups * self.settings.group

    def groups_left(self) -> int:
        """For this round."""
        return math.ceil(min(self.settings.round_episodes, self.task.budget - self.episodes) / self.settings.group)

    def play(self, cells: Cells, groups: int, purpose: str = "train") -> None:
        streams = Streams.of(f"{purpose}/{self.episodes}", self.task.seeds, groups, self.settings.group, self.device)
        self.cells = cells
        explorer = self.explorer()
        with torch.inference_mode():
            fields = self.transitions(cells.play(self.behaviour(explorer), explorer, streams), explorer)
        cells.replay.add(fields)

    def batches(self) -> list[Batch]:
        """A round's batches: by default, drawn from the replay buffer with replacement."""
        draws = self.draws("replay", self.settings.batch // self.settings.group)
        return [self.replay.sample(draws) for _ in range(self.settings.updates_for(self.spec.slots))]

    def update(self, batch: Batch) -> dict[str, Tensor]:
        """One gradient step for the critic and the actors, then the soft update of the targets."""
        terms = self.loss(batch) | self.bonuses(batch)
        self.adam.zero_grad()
        # Scaled, so that each member has the gradient that it would have alone.
        torch.autograd.backward(sum(terms.values(), torch.zeros(())) * len(self.task.seeds))
        self.before_step()
        self.adam.step()
        self.updates += 1
        self.after_update()
        return {name: term.detach() for name, term in terms.items()}

    @abstractmethod
    def transitions(self, slots: list[Slot[Any]], explorer: Explorer) -> dict[str, Tensor]:
        """What to store of a round: fields [B, T, U, ...]."""

    @abstractmethod
    def loss(self, batch: Batch) -> dict[str, Tensor]:
        """Named terms, each a mean over the batch, whose sum is minimised."""

    def bonuses(self, batch: Batch) -> dict[str, Tensor]:
        """Further terms, which hold whatever the loss."""
        return {}

    def optimise(self, groups: list[dict[str, Any]], **options: Any) -> None:
        """Once a learner has built its networks: move them to the device, and hand their weights to Adam."""
        self.to(self.spec.footprint.device)
        self.adam = torch.optim.Adam(groups, self.settings.lr, fused=True, **options)

    def before_step(self) -> None:
        """Clip the gradients, if the learner does."""

    def after_update(self) -> None:
        """Move the target networks, if there are any."""

    @property
    def progress(self) -> float:
        return self.episodes / self.task.budget

    def learning_rate(self) -> float:
        """Constant, then falling to near 0 over the second half."""
        return self.settings.lr * min(1, 2 * (1 - self.progress) + 0.03)

    def configure_optimizers(self) -> torch.optim.Adam:
        return self.adam

    def explorer(self) -> Explorer:
        return Explorer(self.cells.actors)

    def behaviour(self, policy: Protocol) -> Protocol:
        """The protocol that plays in training."""
        return with_expert(policy, self.cells.expert, self.task.learned)

    def rewards(self, slots: list[Slot[Any]]) -> tuple[Tensor, Tensor]:
        """What each slot earns, [B, T, U]: for all but its DCMs, and for sending those."""
        task, spec = self.task, self.cells.scenario.spec
        # Punished from the start, UEs learn never to delete.
        leniency = max(0.0, 1 - self.episodes / lenient) if (lenient := self.settings.lenient_episodes) else 0.0
        now = self.cells.rewards(slots, leniency, self.progress) - spec.message_cost * over_time(
            slot.ucm.sent for slot in slots
        )
        of_dcm = -spec.message_cost * over_time(slot.dcm.sent for slot in slots)
        if task.ic_bonus:
            pairs = [(slot.ue.dcm, slot.on_air) for slot in slots]
            now += task.ic_bonus * self._information(coordination, pairs) / spec.ues
        if task.ir_bonus:
            pairs = [(slot.bs.ucm, slot.dcm.symbol) for slot in slots]
            of_dcm += task.ir_bonus * self._information(responsiveness, pairs)[..., None] / spec.ues
        return now, of_dcm

    def _information(self, measure: Callable[..., Tensor], pairs: list[tuple[Tensor, Tensor]]) -> Tensor:
        """Pointwise bits within each member's round, paid in the slot of the response."""
        reads, responses = (over_time(side).chunk(len(self.task.seeds)) for side in zip(*pairs, strict=True))
        bits = torch.cat([measure(*member, self.task.offset) for member in zip(reads, responses, strict=True)])
        return padded(bits.nan_to_num(), self.task.offset)

    def draws(self, purpose: str, count: int) -> Draws:
        """A stream for this update, with `count` rows for each member."""
        return Draws([generator(f"{purpose}/{self.updates}", seed) for seed in self.task.seeds], count, 1, self.device)

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {"adam": self.adam.state_dict(), "replay": self.replay.state()}

    def restore(self, snapshot: dict[str, Any]) -> None:
        super().restore(snapshot)
        self.adam.load_state_dict(snapshot["adam"])
        self.replay.load(snapshot["replay"], self.device)


@torch.no_grad()
def soft_update(target: nn.Module, online: nn.Module, tau: float) -> None:
    """Move the target's weights the share `tau` of the way to the online network's."""
    for old, new in zip(target.parameters(), online.parameters(), strict=True):
        old.lerp_(new, tau)


@torch.no_grad()
def clip_gradients(weights: Iterable[nn.Parameter], limit: float) -> None:
    """Scale each member's gradient down to a norm of at most `limit`."""
    grads = [weight.grad for weight in weights if weight.grad is not None]
    if grads:
        norms = torch.cat([grad.flatten(1) for grad in grads], dim=1).norm(dim=1)
        scale = (limit / norms).clamp(max=1)[:, None, None]
        for grad in grads:
            grad.mul_(scale)
