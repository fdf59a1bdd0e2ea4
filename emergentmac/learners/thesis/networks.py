"""The thesis's flat networks, and its heads: several for an action, and a gate for each message."""

from typing import Any

import torch
from torch import Tensor, nn

from emergentmac.core.protocol import UNSENT, BsFrame, UeFrame
from emergentmac.core.rollout import Slot
from emergentmac.core.scenario import Scenario, State
from emergentmac.learners.layers import Dense, Generators, project
from emergentmac.learners.policy import Actors, Pick
from emergentmac.learners.prior import Prior
from emergentmac.learners.settings import MlpSettings


class Mlp(nn.Module):
    """ReLU layers. In D2RL (Sinha et al. 2020) the input is joined again to every hidden layer.

    `entry` holds the input's weights for all those layers, side by side. A lone output is a value, whose small
    differences matter, so it is worked out in float32.
    """

    def __init__(self, members: Generators, inputs: int, outputs: int, network: MlpSettings) -> None:
        super().__init__()
        self.width = width = network.width
        self.entry = Dense(members, inputs, width * (network.depth if network.rejoin else 1), gain=1.0)
        self.hidden = nn.ModuleList(Dense(members, width, width, gain=1.0) for _ in range(network.depth - 1))
        self.last = Dense(members, width, outputs, gain=0.1)

    def forward(self, x: Tensor) -> Tensor:
        return self.from_entry(self.enter(x))

    def enter(self, x: Tensor, shift: Tensor | float = 0.0) -> list[Tensor]:
        """The input's share of each layer that reads it, with that layer's bias."""
        weights, biases = (part.split(self.width, dim=-1) for part in (self.entry.weight, self.entry.bias + shift))
        own = [0, *(layer.bias for layer in self.hidden)]
        return [project(x, weight, bias + more) for weight, bias, more in zip(weights, biases, own, strict=False)]

    def from_entry(self, entered: list[Tensor]) -> Tensor:
        first, *rejoined = entered
        hidden = first.relu()
        for depth, layer in enumerate(self.hidden):
            assert isinstance(layer, Dense)
            hidden = project(hidden, layer.weight, rejoined[depth] if rejoined else layer.bias).relu()
        outputs: Tensor = self.last(hidden.float() if self.last.bias.shape[-1] == 1 else hidden)
        return outputs.float()


class FlatCritic(Mlp):
    """Q of every agent's frames and choices. The frames enter apart, so that several choices can reuse them."""

    def __init__(self, members: Generators, frames: int, choices: int, network: MlpSettings) -> None:
        super().__init__(members, frames, 1, network)
        self.choices = Dense(members, choices, self.entry.weight.shape[-1], gain=(choices / frames) ** 0.5)

    def enter_frames(self, x: Tensor) -> list[Tensor]:
        """The choices' bias would only repeat the frames', so it is not trained. Stored critics may have one."""
        return self.enter(x, self.choices.bias.detach())

    def value(self, entered_frames: list[Tensor], choices: Tensor) -> Tensor:
        weights, choices = self.choices.weight.split(self.width, dim=-1), choices.to(entered_frames[0].dtype)
        return self.from_entry([project(choices, *layer) for layer in zip(weights, entered_frames, strict=True)])[:, 0]


class FlatActors(Actors):
    """One network shared by the UEs, and one for the BS that reads every row and has heads for each UE.

    A head is named by its part (`action`, `ucm` or `dcm`), then a dot and a name of its own.
    """

    def __init__(self, scenario: Scenario[State], network: MlpSettings, prior: Prior, members: Generators) -> None:
        super().__init__(scenario, network, prior)
        spec, self.input_scale = self.spec, network.input_scale
        self.action_heads = {f"action.{index}": size for index, size in enumerate(spec.heads.shape)}
        self.ue_heads = self.action_heads | self._message_heads("ucm", spec.vocabulary.uplink)
        self.bs_heads = self._message_heads("dcm", spec.vocabulary.downlink)
        self.ue_net = Mlp(members, self.memory * self.encoder.ue_width, sum(self.ue_heads.values()), network)
        bs_inputs = spec.ues * self.memory * self.encoder.bs_width
        self.bs_net = Mlp(members, bs_inputs, spec.ues * sum(self.bs_heads.values()), network)

    def _message_heads(self, part: str, symbols: int) -> dict[str, int]:
        return {f"{part}.symbol": symbols} | ({f"{part}.gate": 2} if self.spec.gating else {})

    def ue_logits(self, history: Tensor) -> dict[str, Tensor]:
        return _by_head(self.ue_net(history * self.input_scale), self.ue_heads)

    def bs_logits(self, history: Tensor) -> dict[str, Tensor]:
        logits = self.bs_net(history.flatten(1) * self.input_scale)
        return _by_head(logits.unflatten(1, (self.spec.ues, -1)), self.bs_heads)

    def act(self, history: Tensor, frame: UeFrame, pick: Pick) -> tuple[Tensor, Tensor]:
        picks = {head: pick(head, logits) for head, logits in self.ue_logits(history).items()}
        return self.spec.heads[tuple(picks[head] for head in self.action_heads)], self._message("ucm", picks)

    def schedule(self, history: Tensor, frame: BsFrame, pick: Pick) -> Tensor:
        return self._message("dcm", {head: pick(head, logits) for head, logits in self.bs_logits(history).items()})

    def _message(self, part: str, picks: dict[str, Tensor]) -> Tensor:
        symbol = picks[f"{part}.symbol"]
        return symbol.masked_fill(picks[f"{part}.gate"] == 0, UNSENT) if self.spec.gating else symbol

    def picks_for(self, slots: list[Slot[Any]]) -> dict[str, Tensor]:
        """Picks of every head that would have played these slots, whoever did: int64 [B, T, U]."""
        table = self.spec.heads.flatten()
        first = table.new_zeros(len(self.spec.footprint))
        first.scatter_reduce_(0, table, torch.arange(len(table), device=table.device), "amin", include_self=False)
        played = first[torch.stack([slot.action for slot in slots], dim=1)]
        picks = dict(zip(self.action_heads, torch.unravel_index(played, self.spec.heads.shape), strict=True))
        for part in ("ucm", "dcm"):
            picks[f"{part}.symbol"] = torch.stack([getattr(slot, part).symbol for slot in slots], dim=1)
            picks[f"{part}.gate"] = torch.stack([getattr(slot, part).sent for slot in slots], dim=1).long()
        return picks


def _by_head(logits: Tensor, heads: dict[str, int]) -> dict[str, Tensor]:
    return dict(zip(heads, torch.split(logits, list(heads.values()), dim=-1), strict=True))
