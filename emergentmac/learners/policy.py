"""Actors as a protocol: frames as input, memory of the last ones, and greedy or sampled choices."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from emergentmac.core.protocol import BsFrame, Mix, Protocol, UeFrame
from emergentmac.core.random import Draws
from emergentmac.core.scenario import Scenario, State
from emergentmac.core.trees import leaves, with_leaves
from emergentmac.learners.layers import look_up, over_options
from emergentmac.learners.persistence import Dynamic, SemiPersistent
from emergentmac.learners.prior import Prior
from emergentmac.learners.replay import Batch
from emergentmac.learners.settings import NetworkSettings, RowSettings
from emergentmac.learners.usage import Usage

Pick = Callable[[str, Tensor], Tensor]
"""Chooses one option of the named head, from logits [B, UEs, options]."""
Choices = dict[str, tuple[Tensor, Tensor]]
"""For each head, logits [B, U, options] and the option that was taken [B, U]."""


class Encoder(nn.Module):
    """Turns a frame into a float row per UE, [B, U, F], whose last columns are the DCM's features.

    The symbols' features are tables [symbols, E], or [P, symbols, E] where each member has its own.
    """

    action_features: Tensor
    ucm_features: Tensor
    dcm_features: Tensor
    lengths: Tensor
    dcm_lengths: Tensor
    places: Tensor

    def __init__(self, scenario: Scenario[State], prior: Prior, running: bool) -> None:
        super().__init__()
        self.running, self.ue_features = running, scenario.ue_features
        self.bs_features = prior.bs_features or (scenario.running_bs_features if running else scenario.bs_features)
        self.register_buffer("action_features", prior.action_features, persistent=False)
        self.register_buffer("ucm_features", prior.ucm_features)
        self.register_buffer("dcm_features", prior.dcm_features)
        self.register_buffer("lengths", prior.lengths)
        self.register_buffer("dcm_lengths", prior.dcm_lengths, persistent=False)
        self.register_buffer("places", place_code(scenario.spec.ues), persistent=False)

        ue_sees, bs_sees = scenario.observe(any_state(scenario))
        self.ue_seen_width, bs_seen_width = self.ue_features(ue_sees).shape[-1], self.bs_features(bs_sees).shape[-1]
        self.dcm_width = prior.dcm_features.shape[1]
        messages = prior.ucm_features.shape[1] + self.dcm_width
        self.ue_width = self.ue_seen_width + self.action_features.shape[1] + messages
        self.bs_width = bs_seen_width + messages

    def ue(self, frame: UeFrame) -> Tensor:
        action = torch.embedding(self.action_features, frame.action)
        return torch.cat([self.ue_features(frame.seen), action, *self._messages(frame)], dim=-1)

    def bs(self, frame: BsFrame) -> Tensor:
        """An absent UE's row is zeros."""
        rows = torch.cat([self.bs_features(frame.seen), *self._messages(frame)], dim=-1)
        return rows if frame.present is None else rows * frame.present[..., None]

    def hidden_features(self, scenario: Scenario[State], state: State) -> Tensor:
        return scenario.running_hidden_features(state) if self.running else scenario.hidden_features(state)

    def _messages(self, frame: UeFrame | BsFrame) -> tuple[Tensor, Tensor]:
        return look_up(self.ucm_features, frame.ucm), look_up(self.dcm_features, frame.dcm)

    def dcm_kinds(self) -> Tensor:
        """What DCMs have in common, for a head that scores them: features, and the length granted."""
        return torch.cat([self.dcm_features, self.dcm_lengths], dim=-1)

    def with_places(self, rows: Tensor) -> Tensor:
        """Tell the BS, or a critic, which UE each row is."""
        return torch.cat([rows, self.places.expand(len(rows), -1, -1)], dim=-1)


def any_state(scenario: Scenario[State]) -> State:
    """One cell's first state, from which to read the widths of features."""
    return scenario.reset(Draws([torch.Generator()], 1, device=scenario.spec.footprint.device))


def place_code(ues: int) -> Tensor:
    """Each UE's place in the BS's order, in a width that does not depend on U: [U, 4]."""
    index = torch.arange(ues)
    return torch.stack([(2 * index + 1) / ues - 1, index == 0, 1 / (ues - index), index == ues - 1], dim=-1)


class Actors(nn.Module, ABC):
    """The UEs' shared network and the BS's.

    `history` is the last frames, oldest first: [B, U, memory x F]. With `averaging`, the first of them is a moving
    average of all frames so far, and the BS reads moving sums in place of totals.
    """

    def __init__(self, scenario: Scenario[State], network: NetworkSettings, prior: Prior) -> None:
        super().__init__()
        self.averaging = network.averaging_slots if isinstance(network, RowSettings) and scenario.keeps_running else 0
        self.spec, self.memory = scenario.spec, network.memory + bool(self.averaging)
        self.standing, self.resend = prior.standing, prior.resend
        self.encoder = Encoder(scenario, prior, running=bool(self.averaging))

    @abstractmethod
    def act(self, history: Tensor, frame: UeFrame, pick: Pick) -> tuple[Tensor, Tensor]:
        """Each UE's action and UCM."""

    @abstractmethod
    def schedule(self, history: Tensor, frame: BsFrame, pick: Pick) -> Tensor:
        """The DCM for each UE."""

    def explore(self, history: Tensor, frame: BsFrame, pick: Pick) -> Tensor:
        """The same, where `pick` samples."""
        return self.schedule(history, frame, pick)


class RowActors(Actors):
    """Actors that read a row for each UE, which MADDPG+ and MAPPO train."""

    grounded = False
    """Whether symbols take their features from their use."""

    @abstractmethod
    def choices(self, batch: Batch) -> Choices:
        """The current policy's view of stored slots."""

    def usage(self, batch: Batch, draws: Draws) -> Usage:
        return Usage(torch.zeros(()), torch.zeros(()))

    def before_round(self) -> None:
        """Bring up to date what follows from the weights."""


class Policy(Protocol):
    """Plays the actors' likeliest choices."""

    def __init__(self, actors: Actors) -> None:
        self.actors, self.schedule = actors, actors.schedule
        self.vocabulary = actors.spec.vocabulary

    def reset(self, draws: Draws) -> None:
        super().reset(draws)
        actors = self.actors
        blank = partial(draws.zeros, actors.spec.ues, dtype=torch.float32)
        self.downlink, self.uplink = (
            SemiPersistent(draws.zeros(actors.spec.ues), actors.resend) if persists else Dynamic()
            for persists in actors.standing
        )
        self.history = {
            "ue": blank(actors.memory * actors.encoder.ue_width),
            "bs": blank(actors.memory * actors.encoder.bs_width),
        }

    def forget(self, ues: Tensor) -> None:
        self.history = {side: rows.masked_fill(ues[..., None], 0) for side, rows in self.history.items()}
        for way in (self.downlink, self.uplink):
            vars(way).update({end: x.masked_fill(ues, 0) for end, x in vars(way).items() if isinstance(x, Tensor)})

    def state_dict(self) -> dict[str, Any]:
        """What the nodes remember, as plain tensors."""
        return {"history": dict(self.history), "downlink": dict(vars(self.downlink)), "uplink": dict(vars(self.uplink))}

    def load_state_dict(self, stored: dict[str, Any]) -> None:
        """After `reset`, go on from what `state_dict` gave."""
        state = with_leaves(self.state_dict(), leaves(stored))
        self.history = state["history"]
        vars(self.downlink).update(state["downlink"])
        vars(self.uplink).update(state["uplink"])

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        frame = replace(frame, ucm=self.uplink.said(frame.ucm), dcm=self.downlink.read(frame.dcm))
        action, ucm = self.actors.act(self.remember("ue", frame, self.actors.encoder.ue(frame)), frame, self.pick)
        return action, self.uplink.say(ucm)

    def bs(self, frame: BsFrame) -> Tensor:
        frame = replace(frame, ucm=self.uplink.read(frame.ucm), dcm=self.downlink.said(frame.dcm))
        history = self.remember("bs", frame, self.actors.encoder.bs(frame))
        return self.downlink.say(self.schedule(history, frame, self.pick))

    def remember(self, side: str, frame: UeFrame | BsFrame, rows: Tensor) -> Tensor:
        history, width, span = self.history[side], rows.shape[-1], self.actors.averaging
        kept = (
            [history[..., :width].lerp(rows, min(1, 1 / span)), history[..., 2 * width :]]
            if span
            else [history[..., width:]]
        )
        self.history[side] = torch.cat([*kept, rows], dim=-1)
        return self.history[side]

    def pick(self, head: str, logits: Tensor) -> Tensor:
        return logits.argmax(-1)


class Explorer(Policy):
    """Samples the actors' choices, and notes its frames and how likely each choice was."""

    def __init__(self, actors: Actors) -> None:
        super().__init__(actors)
        self.schedule = actors.explore

    def reset(self, draws: Draws) -> None:
        super().reset(draws)
        self.notes: defaultdict[str, list[Tensor]] = defaultdict(list)

    def remember(self, side: str, frame: UeFrame | BsFrame, rows: Tensor) -> Tensor:
        self.notes[side].append(rows)
        self.notes[f"{side}_ucm"].append(frame.ucm)
        self.notes[f"{side}_dcm"].append(frame.dcm)
        self.notes[f"{side}_history"].append(super().remember(side, frame, rows))
        return self.history[side]

    def pick(self, head: str, logits: Tensor) -> Tensor:
        probs = over_options(torch.softmax, logits)
        sums = probs.cumsum(-1)  # scaled by the last, a draw cannot round onto an option of no probability
        choice = torch.searchsorted(sums, self.draws.uniform(logits.shape[1], 1) * sums[..., -1:], right=True)
        choice.clamp_(max=logits.shape[-1] - 1)  # for logits that have diverged
        self.notes[f"{head}_prob"].append(probs.gather(-1, choice))
        self.notes[head].append(choice[..., 0])
        return choice[..., 0]

    def noted(self, name: str) -> Tensor:
        """All the episode's notes under a name: [B, T, U, ...]."""
        return torch.unflatten(torch.cat(self.notes[name], dim=1), 1, (-1, self.actors.spec.ues))


def with_expert(policy: Protocol, expert: Protocol, learned: Sequence[str]) -> Protocol:
    """The policy in the parts that are learned, and the expert in the others."""
    return Mix(*(policy if part in learned else expert for part in ("action", "ucm", "dcm")))
