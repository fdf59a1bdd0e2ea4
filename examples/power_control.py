"""Uplink power control, with learned headroom reports and power commands.

    emergentmac --plugin power_control.py scenario=power

All UEs send at once on one band, so a UE's power costs energy and is noise to the others. Only the BS knows the
channels, and only a UE knows its headroom: the highest power step that it can reach.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

import emergentmac
from emergentmac.core.protocol import Protocol, Vocabulary
from emergentmac.core.settings import setting
from emergentmac.scenarios.cell import Cell, CellState
from emergentmac.scenarios.settings import CellSettings

STEPS = 4
"""Action 0 is silence, and action STEPS is full power."""
SYMBOLS_PER_SLOT = 168


@dataclass(frozen=True)
class PowerSettings(CellSettings):
    actions = STEPS + 1
    defaults: ClassVar = {"reward": "min", "T": 12, "p_a": 0.9, "V_DCM": STEPS + 1, "V_UCM": STEPS + 1}
    defaults |= {"episodes": 50_000, "algorithm.discount": 0.7, "algorithm.entropy": 0.05}

    step_db: float = setting(8.0, "gap between two power steps", 0.1, 30)
    spreading: float = setting(10.0, "factor by which the receiver weakens the other UEs' signals", 1, 1000)
    energy_price: float = setting(0.2, "fitness lost when every UE always sends at full power", 0, 100)


@dataclass(frozen=True)
class PowerState(CellState):
    snr_db: Tensor  # float [B, U], at full power and alone
    headroom: Tensor  # int64 [B, U]
    queued_bits: Tensor  # int64 [B, U]
    energy: Tensor  # float [B, U], in slots at full power


@emergentmac.register("power", PowerSettings)
class PowerControl(Cell[PowerState]):
    """UEs share one band and choose their transmit power."""

    def __init__(self, settings, reward, device="cpu"):
        super().__init__(settings, reward, device)
        self.sdu_bits = 3 * SYMBOLS_PER_SLOT
        self.capacity_bits = 2 * SYMBOLS_PER_SLOT * settings.U
        steps = torch.arange(STEPS + 1)
        self.power = ((steps > 0) * 10 ** ((steps - STEPS) * settings.step_db / 10)).to(device)
        self.spec = self.declare(
            slot_ms=1.0,
            block_worth=1 / settings.U,
            action_features=torch.cat([torch.eye(STEPS + 1), steps[:, None] / STEPS], dim=-1),
            heads=steps,
            footprint=torch.zeros(STEPS + 1, 1),  # no action keeps another UE off the band
        )

    def reset(self, draws):
        ues = self.settings.U
        return PowerState(
            **vars(self.start(draws)),
            snr_db=10 + 30 * draws.uniform(ues),
            headroom=STEPS - (3 * draws.uniform(ues)).long(),
            queued_bits=draws.zeros(ues),
            energy=draws.zeros(ues, dtype=torch.float32),
        )

    def observe(self, state):
        # The signalling prior ties UCM n to level n, and DCM n to action n: a report and a command.
        return {"level": state.headroom * (state.queued_bits > 0)}, {"snr_db": state.snr_db}

    def effective(self, state, action):
        return torch.minimum(action, state.headroom) * (state.queued_bits > 0)

    def step(self, state, action, draws):
        signal = self.power[action] * 10 ** (state.snr_db / 10)
        sinr = signal / (1 + (signal.sum(-1, keepdim=True) - signal) / self.settings.spreading)
        decoded = draws.uniform(self.settings.U) >= self.settings.tbler
        bits = torch.minimum(state.queued_bits, (SYMBOLS_PER_SLOT * (1 + sinr).log2()).long()) * decoded
        rate, arrival = self.arrivals(state, draws)
        return replace(
            state,
            slot=state.slot + 1,
            arrival_rate=rate,
            arrived=state.arrived + arrival,
            received_bits=state.received_bits + bits,
            queued_bits=state.queued_bits - bits + arrival * self.sdu_bits,
            energy=state.energy + self.power[action],
        )

    def ue_features(self, seen):
        return torch.nn.functional.one_hot(seen["level"], STEPS + 1).float()

    def bs_features(self, seen):
        snr_db = seen["snr_db"]
        return torch.stack([snr_db - 25, snr_db - snr_db.mean(-1, keepdim=True)], dim=-1) / 8

    def hidden_features(self, state):
        left = torch.full_like(state.snr_db, 1 - state.slot / self.settings.T)
        return torch.stack([self.shares(state).log1p(), (state.queued_bits / self.sdu_bits).log1p(), left], dim=-1)

    def penalty(self, state):
        return state.energy * self.settings.energy_price / self.settings.U

    def own_kpis(self, state):
        return {"mean_power": state.energy.mean(-1) / state.slot}


@emergentmac.register_baseline("fixed_power", scenario="power", grid={"step": range(1, STEPS + 1)})
class FixedPower(Protocol):
    """Every UE uses the same step, as far as its headroom allows, and nobody signals."""

    vocabulary = Vocabulary(downlink=1, uplink=1)

    def __init__(self, scenario, step):
        self.step = step  # a number, or a column of candidates while it is tuned

    def ue(self, frame):
        return (torch.zeros_like(frame.action) + self.step).long(), frame.ucm

    def bs(self, frame):
        return frame.dcm


@emergentmac.register_baseline("fractional", "power", grid={"alpha": (0.4, 0.6, 0.8, 1), "edge_db": range(0, 25, 3)})
class Fractional(Protocol):
    """The BS commands a UE to give up the share `alpha` of its SNR above `edge_db`. It hears no reports."""

    vocabulary = Vocabulary(downlink=STEPS + 1, uplink=1)

    def __init__(self, scenario, alpha, edge_db):
        self.steps_per_db, self.edge_db = alpha / scenario.settings.step_db, edge_db

    def ue(self, frame):
        return frame.dcm, frame.ucm

    def bs(self, frame):
        return (STEPS - self.steps_per_db * (frame.seen["snr_db"] - self.edge_db)).round().clamp(1, STEPS).long()
