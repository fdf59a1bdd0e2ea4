"""Actors for learning from scratch: a symbol starts with no features, and takes them from its use."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from emergentmac.core.scenario import Scenario, State
from emergentmac.learners.actors import SetActors
from emergentmac.learners.frames import feature_widths
from emergentmac.learners.layers import Generators, marks, per_member
from emergentmac.learners.prior import Prior, overlaps
from emergentmac.learners.settings import GroundedSettings
from emergentmac.learners.usage import Usage, told_levels

HALFWAY_USES = 100
"""A symbol used this often in a batch moves its features halfway to that batch's mean."""


class GroundedActors(SetActors):
    """A DCM's features are those of the actions taken on it, and a UCM's those of what its senders saw.

    So the BS weighs a DCM by the resources that it will occupy, and what it learns of one carries to
    like ones, whichever symbols those turn out to be. Every table here starts at zero.
    """

    overlaps: Tensor
    lengths: Tensor

    def __init__(self, scenario: Scenario[State], network: GroundedSettings, prior: Prior, members: Generators) -> None:
        spec, count = scenario.spec, len(members)
        down, up = spec.vocabulary.downlink, spec.vocabulary.uplink
        blank: dict[str, Any] = {
            "dcm_features": torch.zeros(down, spec.action_features.shape[1]),
            "ucm_features": torch.zeros(up, feature_widths(scenario, prior)[0]),
            "dcm_lengths": torch.zeros(down, spec.footprint.shape[1] + 1),
        }
        super().__init__(scenario, network, replace(prior, **blank), members)
        for name, zeros in blank.items():  # each member has a language of its own
            setattr(self.encoder, name, per_member(zeros, count).requires_grad_(False))
        self.gain, self.overlap_gain = network.gain, network.overlap_gain
        self.report = per_member(torch.zeros(told_levels(spec), up), count)
        self.avoid = per_member(torch.zeros(1, 1), count)
        self.register_buffer("overlaps", overlaps(spec), persistent=False)
        lengths = marks(spec.footprint.sum(-1).long().cpu(), spec.footprint.shape[1] + 1)
        self.register_buffer("lengths", lengths, persistent=False)

    def leans(self) -> tuple[Tensor, Tensor]:
        return self.gain * self.listen, self.gain * self.report

    def avoidance(self) -> Tensor:
        return self.overlap_gain * self.avoid * self.overlaps

    @torch.no_grad()
    def ground(self, usage: Usage) -> None:
        """Move each symbol's features towards the mean of what went with it in a batch."""
        encoder, actions = self.encoder, usage.actions_by_dcm
        _approach(encoder.dcm_features, actions @ encoder.action_features, actions.sum(-1, keepdim=True))
        _approach(encoder.dcm_lengths, actions @ self.lengths, actions.sum(-1, keepdim=True))
        _approach(encoder.ucm_features, usage.seen_by_ucm, usage.ucms_by_level.sum(1)[..., None])


def _approach(features: Tensor, totals: Tensor, uses: Tensor) -> None:
    features += (totals - uses * features) / (uses + HALFWAY_USES)
