"""Actors whose DCMs are grants, and whose UCMs start as buffer reports."""

import torch
from torch import Tensor

from emergentmac.core.knapsack import report_step
from emergentmac.core.protocol import UeFrame, unless_zero
from emergentmac.core.scenario import Band, State
from emergentmac.learners.bidding import EARLINESS, GRANT, GUESSES, Bidder
from emergentmac.learners.layers import Dense, Generators
from emergentmac.learners.policy import Choices, Pick
from emergentmac.learners.prior import Prior
from emergentmac.learners.replay import Batch
from emergentmac.learners.settings import BidSettings

STRETCHED_STEPS = 4
"""Reports are stretched in full only where they have this many steps after the first."""
UNASKED, PATIENCE = 2.0, 3.0
"""See `curve_weights`."""


class BidActors(Bidder):
    """A UE obeys its grant and learns what to report. The BS learns what each grant is worth."""

    reported: Tensor  # [V_UCM]: the RBs that each report starts by standing for
    asked: Tensor  # 1 for the output that weighs what a UE reported
    unasked: Tensor  # 1 for those that weigh further RBs

    def __init__(self, scenario: Band[State], network: BidSettings, prior: Prior, members: Generators) -> None:
        super().__init__(scenario, network, prior, members)
        spec, reports = self.spec, self.spec.vocabulary.uplink
        steps = torch.arange(reports)
        stretch = network.stretch ** ((steps - 1) / max(reports - 2, STRETCHED_STEPS)).square()
        reported = steps * report_step(network.reach, spec.footprint.shape[1], spec.ues, reports) * stretch
        self.register_buffer("reported", reported, persistent=False)
        for name, rbs in (("ucm_features", reported), ("dcm_features", self.rbs[self.grants.actions.cpu()])):
            self.encoder.register_buffer(name, self.in_shares(rbs)[:, None], persistent=False)  # they follow U
        self.report_bias = network.report
        output = torch.arange(self.bid_head.bias.shape[-1])
        self.register_buffer("asked", (output == 1).float(), persistent=False)
        self.register_buffer("unasked", ((output > 1) & (output < GUESSES + 3)).float(), persistent=False)
        self.silence_head = Dense(members, network.width, 1, gain=0.01) if prior.standing[0] else None

    def symbols(self, grants: Tensor) -> Tensor:
        return grants

    def ucm_logits(self, history: Tensor, dcm: Tensor, level: Tensor) -> Tensor:
        """A UE is biased to report, in steps, the RBs that it needs beyond the grant that it is using."""
        reports = self.spec.vocabulary.uplink
        need, lower = (level - self.rbs.take(self.grants.actions.take(dcm)))[..., None], self.reported[:-1]
        steps = ((need - lower) / (self.reported[1:] - lower)).clamp(0.0, 1.0).sum(-1)
        off = torch.arange(reports, device=dcm.device) - steps[..., None]
        hidden = self.ue_first(history).relu()
        logits: Tensor = self.ucm_head(hidden) - self.report_bias * off.square()
        if self.silence_head is None:
            return logits
        silence = torch.logaddexp(logits[..., :1], self.silence_head(hidden) + self.stay - self.report_bias)
        return torch.cat([silence, logits[..., 1:]], dim=-1)

    def act(self, history: Tensor, frame: UeFrame, pick: Pick) -> tuple[Tensor, Tensor]:
        ucm = pick("ucm", self.ucm_logits(history, frame.dcm, frame.seen["level"]))
        return self.grants.actions.take(frame.dcm), unless_zero(ucm)

    def choices(self, batch: Batch) -> Choices:
        ucm = self.ucm_logits(batch["ue_history"], batch["heard"], batch["level"])
        return {"ucm": (ucm, batch["ucm"]), "dcm": self.size_choice(batch)}

    def curve_weights(self, history: Tensor, demands: Tensor) -> Tensor:
        """Once a cell has run a while, they are biased against RBs that nobody asked for, and for a UE long unserved.

        Without a grant, the logarithm of a UE's average grant falls by 1 in each `averaging` slots.
        """
        weights, width = super().curve_weights(history, demands), self.encoder.bs_width
        if not self.recent:
            return weights
        settled = -history[..., EARLINESS - width, None].clamp(max=0)
        overdue = (-(history[..., width + GRANT, None] + 1e-8).log() - PATIENCE).clamp(0, 3)
        return weights + settled * (overdue * self.asked - UNASKED * self.unasked)
