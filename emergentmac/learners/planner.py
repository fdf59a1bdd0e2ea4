"""Plan, then speak: actors that learn from scratch to share out a band.

The BS plans who should get which RBs, and sends each UE the symbol that it has found to bring that about.
Untrained, a UE acts and reports at random whatever it reads, and no symbol has a feature.
"""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from emergentmac.core.protocol import UeFrame, unless_zero
from emergentmac.core.random import Draws
from emergentmac.core.scenario import Band, State
from emergentmac.learners.bidding import Bidder
from emergentmac.learners.layers import Generators, look_up, marks, over_options, per_member
from emergentmac.learners.policy import Choices, Pick
from emergentmac.learners.prior import Prior, semi_persistent
from emergentmac.learners.replay import Batch
from emergentmac.learners.settings import PlannerSettings
from emergentmac.learners.usage import STRIDE, Usage

START = 0.1
"""The spread of a UE's first logits."""
NEEDS, ANY_NEED = 4.0, 0.5
"""About the range of `need`, and how much further the least is taken to be from none, lest it go unreported."""
SLOW = 30
"""Batches come from unlike cells, so a UCM's feature follows each this many times more slowly."""


class PlanActors(Bidder):
    grounded = True
    planned: Tensor  # int64: the grants that a plan can hold, but for the empty one

    def __init__(self, scenario: Band[State], network: PlannerSettings, prior: Prior, members: Generators) -> None:
        if network.standing:
            prior = semi_persistent(scenario, network.stay)
        super().__init__(scenario, network, prior, members)
        count, down, up = len(members), len(prior.dcm_features), self.spec.vocabulary.uplink

        def random(*shape: int) -> Tensor:
            return torch.stack([torch.rand(shape, generator=member) for member in members])

        def measured(rows: int) -> Tensor:
            return per_member(torch.zeros(rows, 1), count).requires_grad_(False)

        self.gain = network.gain
        self.listen = nn.Parameter(random(down, len(self.rbs)) * START / self.gain)
        self.centres, self.sharpness = nn.Parameter(random(1, up)), per_member(torch.zeros(1, 1), count)
        self.speak, self.encoder.dcm_features, self.encoder.ucm_features = measured(down), measured(down), measured(up)
        self.register_buffer("planned", self.grants.actions.cpu().nonzero()[:, 0], persistent=False)

    def symbols(self, grants: Tensor) -> Tensor:
        return look_up(self.speak, grants)[..., 0].long()

    def action_logits(self, dcm: Tensor) -> Tensor:
        return look_up(self.gain * self.listen, dcm)

    def need(self, level: Tensor, action: Tensor) -> Tensor:
        """What a UE will have left after its action, as log(1 + shares): [P, rows, 1]."""
        return self.in_shares((level - self.rbs.take(action)).clamp(min=0)).view(len(self.centres), -1, 1)

    def distances(self, need: Tensor) -> Tensor:
        """Squared, to each UCM's centre: [P, rows, V_UCM]. They count for nothing while `sharpness` is 0."""
        return (need + ANY_NEED * need.sign() - NEEDS * self.centres).square()

    def ucm_logits(self, history: Tensor, action: Tensor, level: Tensor) -> Tensor:
        logits: Tensor = self.ucm_head(self.ue_first(history).relu())
        return logits - (self.gain * self.sharpness * self.distances(self.need(level, action))).view_as(logits)

    def act(self, history: Tensor, frame: UeFrame, pick: Pick) -> tuple[Tensor, Tensor]:
        action = pick("action", self.action_logits(frame.dcm))
        return action, unless_zero(pick("ucm", self.ucm_logits(history, action, frame.seen["level"])))

    def choices(self, batch: Batch) -> Choices:
        return {
            "action": (self.action_logits(batch["heard"]), batch["action"]),
            "ucm": (self.ucm_logits(batch["ue_history"], batch["action"], batch["level"]), batch["ucm"]),
            "dcm": self.size_choice(batch),
        }

    @torch.no_grad()
    def before_round(self) -> None:
        """Match grants to DCMs one to one, by how likely each DCM is to bring each about. No grant, no message."""
        log_probs = (self.gain * self.listen).log_softmax(-1)
        self.encoder.dcm_features.copy_(self.in_shares(log_probs.exp() @ self.rbs)[..., None])
        tables = log_probs[:, 1:, self.grants.actions[self.planned]].mT.nan_to_num().cpu()
        for speak, table in zip(self.speak, tables, strict=True):
            speak[self.planned, 0] = torch.tensor(1 + linear_sum_assignment(table, maximize=True)[1]).to(speak)

    def usage(self, batch: Batch, draws: Draws) -> Usage:
        """Listening is how surely the matched DCMs bring their grants about, and telling how near UCMs are to needs."""
        actions = self.grants.actions[self.planned].expand(len(self.speak), -1)[..., None]
        log_probs = self.action_logits(self.speak[:, self.planned, 0].long()).log_softmax(-1)
        listening = log_probs.gather(-1, actions).sum() / max(1, actions.numel())

        some = batch.thinned(STRIDE)
        need = self.need(some["level"], some["action"])
        distances = self.distances(need)
        probs = over_options(torch.softmax, -self.gain * self.sharpness * distances)
        telling = -((probs * distances).sum(-1).mean(-1) + 1e-3).log().mean()
        sent = marks(some["ucm"].view(len(need), -1), probs.shape[-1]).mT / SLOW
        return Usage(listening, telling, [(self.encoder.ucm_features, sent @ need, sent.sum(-1, keepdim=True))])
