"""Actors for learning from scratch: a symbol starts with no features, and takes them from its use."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from emergentmac.core.scenario import Scenario, State
from emergentmac.learners.actors import SetActors
from emergentmac.learners.layers import Dense, Generators, marks, per_member, project
from emergentmac.learners.policy import any_state
from emergentmac.learners.prior import Prior, overlaps
from emergentmac.learners.settings import GroundedSettings
from emergentmac.learners.usage import Counts, reported_levels

PRIORITY_GAIN = 2.0


class GroundedActors(SetActors):
    """A DCM's features are those of the actions taken on it, and a UCM's those of what its senders saw.

    So the BS weighs a DCM by the resources that it will occupy, and what it learns of one carries to
    like ones, whichever symbols those turn out to be. Every table here starts at zero.
    """

    grounded = True
    overlaps: Tensor
    lengths: Tensor

    def __init__(self, scenario: Scenario[State], network: GroundedSettings, prior: Prior, members: Generators) -> None:
        spec, count = scenario.spec, len(members)
        down, up = spec.vocabulary.downlink, spec.vocabulary.uplink
        blank: dict[str, Any] = {
            "dcm_features": torch.zeros(down, spec.action_features.shape[1]),
            "ucm_features": torch.zeros(up, scenario.ue_features(scenario.observe(any_state(scenario))[0]).shape[-1]),
            "dcm_lengths": torch.zeros(down, spec.footprint.shape[1] + 1),
        }
        super().__init__(scenario, network, replace(prior, **blank), members)
        for name, zeros in blank.items():  # each member has a language of its own
            setattr(self.encoder, name, per_member(zeros, count).requires_grad_(False))
        self.gain, self.overlap_gain = network.gain, network.overlap_gain
        self.report = per_member(torch.zeros(reported_levels(spec), up), count)
        self.avoid = per_member(torch.zeros(1, 1), count)
        self.priority = Dense(members, network.width, 1, gain=0.01) if network.priorities else None
        if network.priorities:
            self.answer = per_member(torch.zeros(self.encoder.bs_width - self.encoder.dcm_width, down), count)
        self.register_buffer("overlaps", overlaps(spec), persistent=False)
        lengths = marks(spec.footprint.sum(-1).long().cpu(), spec.footprint.shape[1] + 1)
        self.register_buffer("lengths", lengths, persistent=False)

    def dcm_bias(self, history: Tensor, trunk: Tensor) -> Tensor | None:
        """A table from what the BS has just seen of a UE, and the UE's priority if the DCM occupies resources.

        That enters as its log odds in a softmax over it, the UEs after it, and nobody. So a grant goes to the UE of
        the highest priority, wherever it stands among however many.
        """
        if self.priority is None:
            return None
        own, ues = (PRIORITY_GAIN * self.priority(trunk.relu())[..., 0]).clamp(max=60), trunk.shape[1]
        later = (1 + own.exp() @ own.new_ones(ues, ues).tril(-1)).log()
        seen = history[..., -self.encoder.bs_width : -self.encoder.dcm_width]
        occupies = self.encoder.dcm_lengths[..., 1:].sum(-1)[:, None]
        return project(seen, self.gain / 2 * self.answer) + project((own - later)[..., None], occupies)

    def biases(self) -> tuple[Tensor, Tensor]:
        return self.gain * self.listen, self.gain * self.report

    def avoidance(self) -> Tensor:
        return self.overlap_gain * self.avoid * self.overlaps

    def measured(self, counts: Counts) -> list[tuple[Tensor, Tensor, Tensor]]:
        encoder, actions = self.encoder, counts.actions_by_dcm.detach()
        return [
            (encoder.dcm_features, actions @ encoder.action_features, actions.sum(-1, keepdim=True)),
            (encoder.dcm_lengths, actions @ self.lengths, actions.sum(-1, keepdim=True)),
            (encoder.ucm_features, counts.seen_by_ucm, counts.ucms_by_level.sum(1)[..., None]),
        ]
