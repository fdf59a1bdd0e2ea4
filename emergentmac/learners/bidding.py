"""A BS that bids for each UE and size of grant, so that a knapsack can share out the band.

No weight depends on U, the BS's head does not depend on M either, and UEs are interchangeable.
Features count RBs in shares: M / U, or one RB where UEs outnumber them.
"""

import math
from abc import abstractmethod
from dataclasses import replace

import torch
from torch import Tensor

from emergentmac.core.knapsack import soft_maximum
from emergentmac.core.protocol import BsFrame, Observation, unless_zero
from emergentmac.core.scenario import Band, State
from emergentmac.learners.layers import Dense, Generators
from emergentmac.learners.policy import Pick, RowActors
from emergentmac.learners.prior import Prior
from emergentmac.learners.replay import Batch
from emergentmac.learners.settings import BidderSettings

GUESSES = 3
"""At a UE's demand: what it reported, that and one more SDU, or an SDU alone."""
SDU, DECODED, EARLINESS, REPORT, GRANT = 0, 1, 4, -2, -1
"""Columns of the BS's frame. All but `EARLINESS` hold log(1 + shares)."""
ABSENT = -1e6
"""The bid for each share of a UE that is not there."""


class Bidder(RowActors):
    """A subclass says what the symbols stand for: it gives each the RBs that it reports or grants, as its feature."""

    stay: Tensor
    rbs: Tensor  # [A], of each action

    def __init__(self, scenario: Band[State], network: BidderSettings, prior: Prior, members: Generators) -> None:
        spec, width, reports = scenario.spec, network.width, scenario.spec.vocabulary.uplink
        self.accounts, self.grants = scenario.accounts, scenario.grant_table(len(prior.dcm_features))
        resources, rbs = spec.footprint.shape[1], spec.footprint.sum(-1).cpu()
        self.rbs_each = resources / spec.ues
        self.share = max(1, self.rbs_each)
        self.band = resources / self.share
        self.recent = bool(network.averaging_slots and scenario.keeps_running)
        self.delay = min(spec.control_delay, network.memory // 2)
        inputs = replace(
            prior,
            bs_features=self.bs_features,
            action_features=self.in_shares(rbs)[:, None],
            ucm_features=torch.zeros(reports, 1),
            dcm_features=torch.zeros(len(prior.dcm_features), 1),
        )
        super().__init__(scenario, network, inputs)
        self.encoder.register_buffer("lengths", prior.lengths, persistent=False)
        self.register_buffer("rbs", rbs, persistent=False)
        self.register_buffer("stay", torch.tensor(prior.stay), persistent=prior.standing[0])
        self.ue_first = Dense(members, self.memory * self.encoder.ue_width, width)
        self.ucm_head = Dense(members, width, reports, gain=0.01)
        self.bs_first = Dense(members, self.memory * self.encoder.bs_width + GUESSES + self.recent, width)
        self.bs_second = Dense(members, width, width)
        self.bid_head = Dense(members, width, GUESSES + 3 + prior.standing[0], gain=0.01)

    @abstractmethod
    def symbols(self, grants: Tensor) -> Tensor:
        """The DCMs that carry grants, which are numbered as the grant table does."""

    def schedule(self, history: Tensor, frame: BsFrame, pick: Pick) -> Tensor:
        return unless_zero(self.symbols(self.grants.lay_out(self.grants.best(self.bids(history)))))

    def explore(self, history: Tensor, frame: BsFrame, pick: Pick) -> Tensor:
        sizes = self.grants.split(self.bids(history), soft_maximum, lambda worths: pick("dcm", worths))
        return unless_zero(self.symbols(self.grants.lay_out(sizes)))

    def size_choice(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """A UE's part of a split is one choice, given the sizes that the UEs before it got."""
        return self.grants.logits(self.bids(batch["bs_history"]), batch["picked"]), batch["picked"]

    def in_shares(self, rbs: Tensor) -> Tensor:
        return (rbs / self.share).log1p()

    def sizes(self) -> Tensor:
        """Of the grants, in shares: [K]."""
        return self.grants.sizes * (self.band / self.grants.units)

    def bs_features(self, seen: Observation) -> Tensor:
        """`lead` is how much more a UE has received than the others, and `earliness` falls as the moving sums fill."""
        own = self.accounts(seen)
        if self.recent:
            served, present = own.recent + 3, seen.get("present", torch.ones_like(own.recent, dtype=torch.bool))
            typical = (served.log() * present).sum(-1, keepdim=True) / present.sum(-1, keepdim=True).clamp(min=1)
            lead = 2.5 * (1.6 * (served.log() - typical)).tanh()
            earliness = 2 * (1.25 - (own.slots + 7).log() / 2.8).mul(1.5).tanh()
        else:
            served = (own.served + 3).log()
            typical = served.mean(-1, keepdim=True).expand_as(served)
            lead, earliness = 4 * (served - typical), 9 / typical.exp() - 1.5
        room = torch.full_like(served, math.log(self.rbs_each) / 2)
        amounts = self.in_shares(own.sdu), self.in_shares(own.decoded)
        return torch.stack([*amounts, 2 * own.efficiency.log(), lead, earliness.expand_as(lead), room], dim=-1)

    def demands(self, history: Tensor) -> Tensor:
        """Guesses at the shares that each UE could use of its next grant: [B, U, GUESSES]."""
        frames, delay = history.unflatten(-1, (self.memory, -1)), self.delay
        sdu, report, used = (
            frames[..., age, column].expm1() for age, column in ((-1, SDU), (-1, REPORT), (-2 * delay, GRANT))
        )
        decoded, in_flight = (frames[..., -delay:, column].expm1() for column in (DECODED, GRANT))
        # A report counts on the block that was sent with it.
        told = report + report.sign() * (used - decoded[..., 0]) - decoded[..., 1:].sum(-1) - in_flight.sum(-1)
        return torch.stack([told, told + sdu, sdu], dim=-1).clamp(0.0, self.band)

    def bids(self, history: Tensor) -> Tensor:
        """What each size is worth, [B, U, K]: a learned mix of concave curves.

        They are the part of it that each guess would use, the size itself, and its logarithm.
        """
        demands, sizes = self.demands(history), self.sizes()
        weights = self.curve_weights(history, demands)
        of_guesses, of_size, of_staying = (
            (weights[..., :1] + weights[..., 1:]).exp().tensor_split([GUESSES, GUESSES + 2], dim=-1)
        )
        used = torch.minimum(demands[..., None], sizes)
        bids: Tensor = (of_guesses[..., None] * used).sum(-2) + of_size @ torch.stack([sizes, sizes.log1p()])
        if self.standing[0]:  # a grant that keeps its size needs no message, unless others move it
            last, unit = history[..., GRANT, None].expm1(), self.band / self.grants.units
            bids = bids + self.stay * of_staying * (((sizes - last).abs() < unit / 2) & (last > 0))
        return bids.where(history[..., SDU - self.encoder.bs_width, None] > 0, ABSENT * sizes)

    def curve_weights(self, history: Tensor, demands: Tensor) -> Tensor:
        """Logarithms: of a factor on all curves, and of each one's own."""
        inputs = [history, demands.log1p()]
        if self.recent:  # how much all UEs have been asking for
            asked = history[..., self.encoder.bs_width + REPORT, None]
            inputs.append(asked.mean(1, keepdim=True).expand_as(asked))
        weights: Tensor = self.bid_head(self.bs_second(self.bs_first(torch.cat(inputs, dim=-1)).relu()).relu())
        return weights
