"""Hand-made protocols for the slotted scenario. The first two are the thesis's."""

import torch
from torch import Tensor

from emergentmac.core.protocol import BsFrame, Genie, Protocol, UeFrame, Vocabulary, unless_zero
from emergentmac.core.random import Draws
from emergentmac.scenarios.slotted import DELETE, TRANSMIT, TRANSMIT_AND_CLEAR, Slotted

GRANT, ACK = 1, 2


def only(score: Tensor) -> Tensor:
    """The one UE with the highest score, if that is positive: [B, U] -> bool [B, U]."""
    best = torch.zeros_like(score, dtype=torch.bool).scatter(-1, score.argmax(-1, keepdim=True), True)
    return best & (score > 0)


class ContentionFree(Protocol):
    """Request while the buffer holds anything, transmit on a grant and delete on an ACK."""

    vocabulary = Vocabulary(downlink=3, uplink=2)

    def __init__(self, scenario: Slotted) -> None:
        self.ues = scenario.spec.ues

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        transmit = (frame.dcm == GRANT) & (frame.action != TRANSMIT)  # wait for the ACK first
        return transmit * TRANSMIT + (frame.dcm == ACK) * DELETE, unless_zero(frame.seen["level"].clamp(max=1))

    def bs(self, frame: BsFrame) -> Tensor:
        granted = only(self.candidates(frame) * (1 - self.draws.uniform(self.ues)))
        return unless_zero(granted * GRANT + frame.seen["decoded"] * ACK)

    def candidates(self, frame: BsFrame) -> Tensor:
        return (frame.ucm == 1) & ~frame.seen["decoded"]


class Pipelined(ContentionFree):
    """As contention-free, but never grant a UE twice in a row: it would ignore the second grant."""

    def candidates(self, frame: BsFrame) -> Tensor:
        return super().candidates(frame) & (frame.dcm != GRANT)


class ContentionBased(Protocol):
    """Transmit with probability `p_t` and delete on an ACK, which is DCM 1."""

    vocabulary = Vocabulary(downlink=2, uplink=1)

    def __init__(self, scenario: Slotted, p_t: Tensor | float) -> None:
        self.ues, self.p_t = scenario.spec.ues, p_t

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        transmit = self.draws.uniform(self.ues) < self.p_t
        acknowledged = (frame.dcm == 1) & (frame.action != DELETE)  # a second ACK is for a repeat of the same SDU
        return torch.where(acknowledged, DELETE, transmit * TRANSMIT), frame.ucm

    def bs(self, frame: BsFrame) -> Tensor:
        return unless_zero(frame.seen["decoded"].long())


class Backoff(ContentionBased):
    """Binary exponential backoff: wait a random number of slots under a window, transmit, and wait for the ACK.

    The window starts at `window`, and doubles after each failure up to `doublings` times.
    """

    def __init__(self, scenario: Slotted, window: Tensor | float, doublings: Tensor | float) -> None:
        self.ues, self.window, self.doublings = scenario.spec.ues, window, doublings

    def reset(self, draws: Draws) -> None:
        super().reset(draws)
        self.failures = self.wait = draws.zeros(self.ues, dtype=torch.float32)
        self.due = draws.zeros(self.ues, dtype=torch.bool)  # the answer to a transmission comes in this slot

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        acknowledged, just_sent = frame.dcm == 1, frame.action == TRANSMIT
        self.failures = (self.failures + self.due).clamp(max=self.doublings) * ~acknowledged
        drawn = (self.draws.uniform(self.ues) * self.window * self.failures.exp2()).floor()
        self.wait, self.due = torch.where(self.due, drawn, self.wait - 1), just_sent
        return torch.where(acknowledged, DELETE, ((self.wait <= 0) & ~just_sent) * TRANSMIT), frame.ucm


class SlottedGenie(Genie):
    """The UE with most SDUs waiting transmits alone, and needs no slot to delete."""

    def __init__(self, scenario: Slotted) -> None:
        super().__init__()

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        return only(self.state.queued) * TRANSMIT_AND_CLEAR, frame.ucm
