"""The centralised critics over a set of UEs."""

import torch
from torch import Tensor, nn

from emergentmac.learners.frames import Encoder
from emergentmac.learners.layers import (
    Dense,
    Generators,
    OptionHead,
    Repeat,
    SetTrunk,
    before,
    look_up,
    per_member,
    project,
)
from emergentmac.learners.policy import Actors
from emergentmac.learners.replay import Batch, delayed


def critic_rows(encoder: Encoder, hidden: Tensor, ue: Tensor, bs: Tensor) -> Tensor:
    """What a critic reads, from whole episodes [B, T, U, F].

    It has the state, both sides' frames and the BS's frame before, but not the DCM that is arriving:
    that is a choice of this transition.
    """
    earlier = delayed(bs)
    return torch.cat([hidden, ue[..., : -encoder.dcm_width], bs[..., : -encoder.dcm_width], earlier], dim=-1)


class ValueCritic(nn.Module):
    """Predicts each UE's part of the return."""

    def __init__(self, members: Generators, encoder: Encoder, width: int) -> None:
        super().__init__()
        inputs = encoder.hidden_width + encoder.ue_width + 2 * (encoder.bs_width - encoder.dcm_width)
        self.trunk = SetTrunk(members, len(encoder.places), inputs, width)
        self.value = Dense(members, width, 1, gain=0.3)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The values [B, U], and the layer under them [B, U, width]."""
        hidden = self.trunk(rows).relu()
        return self.value(hidden)[..., 0], hidden


class AdvantageCritic(nn.Module):
    """Scores every option of every head, so that an actor can weigh those it did not take."""

    def __init__(self, members: Generators, actors: Actors, width: int) -> None:
        super().__init__()
        self.encoder = encoder = actors.encoder
        action_width = encoder.action_features.shape[1]
        self.shared = Dense(members, width, width, gain=1.0)
        self.bs_context = Dense(members, encoder.dcm_width, width, gain=1.0)
        self.ue_context = Dense(members, encoder.dcm_width + action_width, width, gain=1.4)
        self.dcm_head = OptionHead(members, width, encoder.dcm_kinds())
        self.action_head = OptionHead(members, width, encoder.action_features)
        self.ucm_head = Dense(members, width, encoder.ucm_features.shape[-2], gain=0.01)
        self.dcm_repeat, self.ucm_repeat = (Repeat(members, width, stands) for stands in actors.standing)
        self.dcm_clash = per_member(torch.zeros(encoder.dcm_width, encoder.dcm_width), len(members))
        self.action_clash = per_member(torch.zeros(action_width, action_width), len(members))

    def forward(self, hidden: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Each head's scores [B, U, options], given the DCMs picked before it or the other UEs' actions."""
        dcm_features, action_features = self.encoder.dcm_features, self.encoder.action_features
        picked = before(look_up(dcm_features, batch["dcm"]))
        own = torch.embedding(action_features, batch["action"] * (batch["level"] > 0))
        others = own.sum(1, keepdim=True) - own
        shared = self.shared(hidden)
        bs = (shared + self.bs_context(picked)).relu()
        ue = (shared + self.ue_context(torch.cat([look_up(dcm_features, batch["heard"]), others], dim=-1))).relu()
        dcm = self.dcm_head(bs, self.encoder.dcm_kinds()) + project(picked, self.dcm_clash @ dcm_features.mT)
        return {
            "action": self.action_head(ue, action_features) + project(others, self.action_clash @ action_features.T),
            "ucm": self.ucm_repeat(self.ucm_head(ue), ue, batch["last_ucm"]),
            "dcm": self.dcm_repeat(dcm, bs, batch.at("dcm", -1)),
        }
