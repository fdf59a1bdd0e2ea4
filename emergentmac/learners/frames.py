"""Frames as network input."""

import torch
from torch import Tensor, nn

from emergentmac.core.protocol import BsFrame, UeFrame
from emergentmac.core.random import Draws
from emergentmac.core.scenario import Scenario, State
from emergentmac.learners.layers import look_up
from emergentmac.learners.prior import Prior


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

    def __init__(self, scenario: Scenario[State], prior: Prior) -> None:
        super().__init__()
        self.ue_features, self.bs_features = scenario.ue_features, prior.bs_features
        self.register_buffer("action_features", prior.action_features, persistent=False)
        self.register_buffer("ucm_features", prior.ucm_features)
        self.register_buffer("dcm_features", prior.dcm_features)
        self.register_buffer("lengths", prior.lengths)
        self.register_buffer("dcm_lengths", prior.dcm_lengths, persistent=False)
        self.register_buffer("places", place_code(scenario.spec.ues), persistent=False)

        self.ue_seen_width, bs_seen_width, self.hidden_width = feature_widths(scenario, prior)
        self.dcm_width = prior.dcm_features.shape[1]
        messages = prior.ucm_features.shape[1] + self.dcm_width
        self.ue_width = self.ue_seen_width + self.action_features.shape[1] + messages
        self.bs_width = bs_seen_width + messages

    def ue(self, frame: UeFrame) -> Tensor:
        action = torch.embedding(self.action_features, frame.action)
        return torch.cat([self.ue_features(frame.seen), action, *self._messages(frame)], dim=-1)

    def bs(self, frame: BsFrame) -> Tensor:
        return torch.cat([self.bs_features(frame.seen), *self._messages(frame)], dim=-1)

    def _messages(self, frame: UeFrame | BsFrame) -> tuple[Tensor, Tensor]:
        return look_up(self.ucm_features, frame.ucm), look_up(self.dcm_features, frame.dcm)

    def dcm_kinds(self) -> Tensor:
        """What DCMs have in common, for a head that scores them: features, and the length granted."""
        return torch.cat([self.dcm_features, self.dcm_lengths], dim=-1)

    def with_places(self, rows: Tensor) -> Tensor:
        """Tell the BS, or a critic, which UE each row is."""
        return torch.cat([rows, self.places.expand(len(rows), -1, -1)], dim=-1)


def feature_widths(scenario: Scenario[State], prior: Prior) -> tuple[int, int, int]:
    """Of what a UE sees, of the BS's row for a UE, and of the hidden state's."""
    state = scenario.reset(Draws([torch.Generator()], 1, device=scenario.spec.footprint.device))
    ue_sees, bs_sees = scenario.observe(state)
    ue, bs, hidden = scenario.ue_features(ue_sees), prior.bs_features(bs_sees), scenario.hidden_features(state)
    return ue.shape[-1], bs.shape[-1], hidden.shape[-1]


def place_code(ues: int) -> Tensor:
    """Each UE's place in the BS's order, in a width that does not depend on U: [U, 4]."""
    index = torch.arange(ues)
    return torch.stack([(2 * index + 1) / ues - 1, index == 0, 1 / (ues - index), index == ues - 1], dim=-1)
