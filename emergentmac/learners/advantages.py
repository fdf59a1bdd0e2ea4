"""MADDPG+'s critics of options. Each scores every option of every head, so that an actor can weigh those not taken.

They read the layer under the value critic, [B, U, width], and return scores [B, U, options] by head.
"""

import torch
from torch import Tensor, nn

from emergentmac.learners.layers import Dense, Generators, OptionHead, Repeat, before, look_up, per_member, project
from emergentmac.learners.planner import PlanActors
from emergentmac.learners.policy import Actors
from emergentmac.learners.replay import Batch


class SetAdvantages(nn.Module):
    """For `SetActors`: given the DCMs picked before each, or the other UEs' actions."""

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
        self.dcm_repeat, self.ucm_repeat = (Repeat(members, width, persists) for persists in actors.standing)
        self.dcm_clash = per_member(torch.zeros(encoder.dcm_width, encoder.dcm_width), len(members))
        self.action_clash = per_member(torch.zeros(action_width, action_width), len(members))

    def forward(self, hidden: Tensor, batch: Batch, actors: Actors) -> dict[str, Tensor]:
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


class PlanAdvantages(nn.Module):
    """For `PlanActors`: a size by curves of it and of the part that the UE can use, and an action by its RBs."""

    def __init__(self, members: Generators, actors: PlanActors, width: int) -> None:
        super().__init__()
        self.bs_context = Dense(members, width + 2, width)
        self.size_head = Dense(members, width, 5, gain=0.01)
        self.action_head = Dense(members, width, 2, gain=0.01)
        self.ucm_head = Dense(members, width, actors.spec.vocabulary.uplink, gain=0.01)

    def forward(self, hidden: Tensor, batch: Batch, actors: PlanActors) -> dict[str, Tensor]:
        sizes, footprint = actors.sizes(), actors.spec.footprint
        left = 1 - before(sizes.take(batch["picked"])) / actors.band
        later = torch.linspace(1, 0, left.shape[1], device=left.device).expand_as(left)
        context = self.bs_context(torch.cat([hidden, torch.stack([left, later], dim=-1)], dim=-1)).relu()
        of_usable, of_its_log, of_size = self.size_head(context).split([1, 1, 3], dim=-1)
        usable = torch.minimum(batch["level"][..., None] / actors.share, sizes)
        curves = torch.stack([sizes, sizes.log1p(), sizes.square() / actors.band])

        own = torch.embedding(footprint, batch["action"] * (batch["level"] > 0))
        per_rb, per_shared_rb = (self.action_head(hidden) / actors.share).split(1, dim=-1)
        return {
            "action": (per_rb + per_shared_rb * (own.sum(1, keepdim=True) - own).clamp(max=1)) @ footprint.T,
            "ucm": self.ucm_head(hidden),
            "dcm": of_usable * usable + of_its_log * usable.log1p() + of_size @ curves,
        }
