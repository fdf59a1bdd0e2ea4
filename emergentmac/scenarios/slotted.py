"""One shared channel, on which UEs transmit and delete SDUs themselves (thesis, chapter 3)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from emergentmac.core.protocol import Observation
from emergentmac.core.random import Draws
from emergentmac.core.scenario import Acknowledgement, Ratio
from emergentmac.scenarios.cell import Cell, CellState
from emergentmac.scenarios.settings import RewardSettings, SlottedSettings

NOTHING, TRANSMIT, DELETE = range(3)
TRANSMIT_AND_CLEAR = 3
"""The genie's action alone: transmit, and delete in the same slot if the BS decodes it."""


@dataclass(frozen=True)
class SlottedState(CellState):
    """Counts are int64 [B, U], and run from the start of the episode."""

    queued: Tensor
    since: Tensor  # int64 [B, U, buffer]: a ring of each queued SDU's first slot in the buffer
    oldest: Tensor  # int64 [B, U]: where the ring starts
    delivered: Tensor  # bool [B, U]: the BS has the oldest SDU
    decoded: Tensor  # bool [B, U], in the last slot
    garbled: Tensor  # bool [B, 1], in the last slot
    transmissions: Tensor
    discarded: Tensor  # deleted before the BS had them
    dropped: Tensor  # met a full buffer
    delay_ttis: Tensor
    collision_slots: Tensor  # int64 [B, 1]


class Slotted(Cell[SlottedState]):
    settings: SlottedSettings
    acknowledgement = Acknowledgement(feature=0, action=DELETE)

    def __init__(self, settings: SlottedSettings, reward: RewardSettings, device: str = "cpu") -> None:
        super().__init__(settings, reward, device)
        self.sdu_bits = self.capacity_bits = settings.L_SDU
        self.spec = self.declare(
            settings.tti_ms,
            block_worth=1.0,
            action_features=torch.eye(3),
            heads=torch.arange(3),
            footprint=torch.tensor([[0.0], [1.0], [0.0]]),
        )

    def reset(self, draws: Draws) -> SlottedState:
        none, one = draws.zeros(self.settings.U), draws.zeros(1)
        return SlottedState(
            **vars(self.start(draws)),
            queued=none,
            since=draws.zeros(self.settings.U, min(self.settings.buffer_sdus, self.settings.T) + 1),
            oldest=none,
            delivered=none.bool(),
            decoded=none.bool(),
            garbled=one.bool(),
            transmissions=none,
            discarded=none,
            dropped=none,
            delay_ttis=none,
            collision_slots=one,
        )

    def observe(self, state: SlottedState) -> tuple[Observation, Observation]:
        return {"level": state.queued}, {"decoded": state.decoded, "garbled": state.garbled}

    def effective(self, state: SlottedState, action: Tensor) -> Tensor:
        return action * (state.queued > 0)

    def step(self, state: SlottedState, action: Tensor, draws: Draws) -> SlottedState:
        transmit = (action == TRANSMIT) | (action == TRANSMIT_AND_CLEAR)
        senders = transmit.sum(-1, keepdim=True)
        clear = (senders == 1) & (draws.uniform(1) >= self.settings.tbler)
        decoded, collision = transmit & clear, senders > 1
        new, delivered = decoded & ~state.delivered, decoded | state.delivered
        delete = (action == DELETE) | (decoded & (action == TRANSMIT_AND_CLEAR))
        waited = state.slot - state.since.gather(-1, state.oldest[..., None])[..., 0]

        ring = state.since.shape[-1]  # one longer than the queue can get, so the place after it is free
        queued, oldest = state.queued - delete.long(), (state.oldest + delete) % ring
        rate, arrival = self.arrivals(state, draws)
        full = queued >= self.settings.buffer_sdus
        return SlottedState(
            slot=state.slot + 1,
            arrival_rate=rate,
            arrived=state.arrived + arrival,
            received_bits=state.received_bits + new * self.sdu_bits,
            collided=state.collided + (transmit & collision),
            queued=queued + (arrival & ~full),
            since=state.since.scatter(-1, ((oldest + queued) % ring)[..., None], state.slot + 1),
            oldest=oldest,
            delivered=delivered & ~delete,
            decoded=decoded,
            garbled=(senders > 0) & ~clear,
            transmissions=state.transmissions + transmit,
            discarded=state.discarded + (delete & ~delivered),
            dropped=state.dropped + (arrival & full),
            delay_ttis=state.delay_ttis + new * waited,
            collision_slots=state.collision_slots + collision,
        )

    def ue_features(self, seen: Observation) -> Tensor:
        queued = seen["level"].float()
        return torch.stack([queued.clamp(max=1), (queued - 1).clamp(0, 1), queued.log1p() / 2], dim=-1)

    def bs_features(self, seen: Observation) -> Tensor:
        decoded, garbled = seen["decoded"], seen["garbled"].expand_as(seen["decoded"])
        anyone = decoded.any(-1, keepdim=True)
        return torch.stack([decoded, anyone & ~decoded, garbled, ~(anyone | garbled)], dim=-1).float()

    def hidden_features(self, state: SlottedState) -> Tensor:
        shares = self.shares(state)
        lead = (shares + 1) / (shares.mean(-1, keepdim=True) + 1) - 1
        return torch.stack([state.delivered.float(), lead, torch.full_like(lead, 1 - state.slot / self.settings.T)], -1)

    def penalty(self, state: SlottedState) -> Tensor:
        return super().penalty(state) + state.discarded + state.dropped

    def own_kpis(self, state: SlottedState) -> dict[str, Tensor | Ratio]:
        received = state.received_bits.sum(-1) // self.sdu_bits
        return {
            "collision_rate": state.collision_slots[:, 0] / state.slot,
            "delay_ttis": Ratio(state.delay_ttis.sum(-1), received),
            "energy_efficiency": Ratio(received, state.transmissions.sum(-1)),
            "reliability": Ratio(received, received + (state.discarded + state.dropped).sum(-1)),
            "backlog": (state.queued - state.delivered.long()).sum(-1),
        }
