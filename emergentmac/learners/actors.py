"""Actors over a set of UEs. No weight depends on U."""

from typing import Any

import torch
from torch import Tensor

from emergentmac.core.protocol import BsFrame, UeFrame, unless_zero
from emergentmac.core.random import Draws
from emergentmac.core.scenario import Scenario, State
from emergentmac.learners.layers import (
    Dense,
    Generators,
    OptionHead,
    Repeat,
    SetTrunk,
    before,
    look_up,
    per_member,
    project,
)
from emergentmac.learners.policy import Choices, Pick, RowActors
from emergentmac.learners.prior import Prior
from emergentmac.learners.replay import Batch
from emergentmac.learners.settings import NetworkSettings
from emergentmac.learners.usage import Counts, Usage, information, listening, probe


class SetActors(RowActors):
    """The BS picks its DCMs one UE after another, each given the features of those before.

    Picked all at once, like UEs would get the same grant and collide.
    """

    report: Tensor
    place: Tensor
    stay: Tensor
    confirm: Tensor

    def __init__(self, scenario: Scenario[State], network: NetworkSettings, prior: Prior, members: Generators) -> None:
        super().__init__(scenario, network, prior)
        encoder, width = self.encoder, network.width
        self.ue_first = Dense(members, self.memory * encoder.ue_width, width)
        self.ue_second = Dense(members, width, width)
        self.action_head = Dense(members, width, len(self.spec.footprint), gain=0.01)
        self.ucm_head = Dense(members, width, len(encoder.ucm_features), gain=0.01)
        bs_inputs = self.memory * encoder.bs_width + encoder.places.shape[1]
        self.bs_trunk = SetTrunk(members, bs_inputs, width, maximum=encoder.running)
        self.bs_picked = Dense(members, encoder.dcm_width, width, gain=1.0)
        self.dcm_head = OptionHead(members, width, encoder.dcm_kinds())
        self.dcm_head.scores.bias.data[..., 0] = prior.quiet
        self.dcm_repeat, self.ucm_repeat = (Repeat(members, width, persists) for persists in prior.standing)
        self.register_buffer("stay", torch.tensor(prior.stay), persistent=any(prior.standing))
        self.listen = per_member(prior.listen, len(members))
        self.avoid = per_member(prior.avoid, len(members))
        self.register_buffer("report", prior.report)
        self.register_buffer("place", prior.place, persistent=False)  # follows U
        self.register_buffer("confirm", prior.confirm)
        self.placed, self.confirms = bool(prior.place.any()), bool(prior.confirm.any())
        self.register_load_state_dict_pre_hook(SetActors._before_loading)  # type: ignore[no-untyped-call]
        self.decoded = scenario.acknowledgement.feature - encoder.bs_width if scenario.acknowledgement else 0

    def _before_loading(self, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
        """Weights stored without a bias to acknowledge were trained without one."""
        self.confirms = bool(state.setdefault(f"{prefix}confirm", torch.zeros_like(self.confirm)).any())

    def ue_logits(self, history: Tensor, dcm: Tensor, last_ucm: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
        """For the action and for the UCM, given the DCM read, the UCM before and the buffer level."""
        hidden = self.ue_second(self.ue_first(history).relu()).relu()
        listen, report = self.biases()
        ucm = self.ucm_head(hidden) + look_up(report, level.clamp(max=report.shape[-2] - 1))
        return self.action_head(hidden) + look_up(listen, dcm), self.ucm_repeat(ucm, hidden, last_ucm, self.stay)

    def biases(self) -> tuple[Tensor, Tensor]:
        """Logit biases of a UE: for its action by the DCM read, and for its UCM by its buffer level."""
        return self.listen, self.report

    def act(self, history: Tensor, frame: UeFrame, pick: Pick) -> tuple[Tensor, Tensor]:
        action, ucm = self.ue_logits(history, frame.dcm, frame.ucm, frame.seen["level"])
        return pick("action", action), unless_zero(pick("ucm", ucm))

    def bs_logits(self, history: Tensor, dcm: Tensor, last: Tensor) -> Tensor:
        """For every UE's DCM at once, given the DCMs that were picked and those of the slot before."""
        picked = before(look_up(self.encoder.dcm_features, dcm))
        trunk = self.bs_trunk(self.encoder.with_places(history))
        logits = self._dcm_logits(trunk, picked, last, self._head())
        if (bias := self.dcm_bias(history, trunk)) is not None:
            logits = logits + bias
        if not self.placed:
            return logits
        granted = before(self.encoder.lengths.take(dcm)).clamp(max=self.place.shape[1] - 1)
        rows = granted + self.place.shape[1] * torch.arange(self.spec.ues, device=dcm.device)
        return logits + torch.embedding(self.place.flatten(0, 1), rows)

    def schedule(self, history: Tensor, frame: BsFrame, pick: Pick) -> Tensor:
        encoder, head = self.encoder, self._head()
        trunk, features, lengths = self.bs_trunk(encoder.with_places(history)), encoder.dcm_features, encoder.lengths
        picked, granted = trunk.new_zeros(len(trunk), 1, encoder.dcm_width), lengths.new_zeros(len(trunk), 1)
        dcms: list[Tensor] = []
        bias = self.dcm_bias(history, trunk)
        for row, last, place in zip(trunk.split(1, dim=1), frame.dcm.split(1, dim=1), self.place, strict=True):
            if dcms:
                picked = picked + look_up(features, dcms[-1])
            logits = self._dcm_logits(row, picked, last, head)
            if bias is not None:
                logits = logits + bias[:, len(dcms), None]
            if self.placed:
                if dcms:
                    granted = (granted + lengths.take(dcms[-1])).clamp_(max=len(place) - 1)
                logits = logits + torch.embedding(place, granted)
            dcm = pick("dcm", logits)
            dcms.append(dcm if frame.present is None else dcm * frame.present[:, len(dcms), None])
        return unless_zero(torch.cat(dcms, dim=1))

    def choices(self, batch: Batch) -> Choices:
        action, ucm = self.ue_logits(batch["ue_history"], batch["heard"], batch["last_ucm"], batch["level"])
        dcm = self.bs_logits(batch["bs_history"], batch["dcm"], batch.at("dcm", -1))
        return {"action": (action, batch["action"]), "ucm": (ucm, batch["ucm"]), "dcm": (dcm, batch["dcm"])}

    def usage(self, batch: Batch, draws: Draws) -> Usage:
        counts = probe(self, batch, draws)
        return Usage(listening(counts.actions_by_dcm), information(counts.ucms_by_level).mean(), self.measured(counts))

    def measured(self, counts: Counts) -> list[tuple[Tensor, Tensor, Tensor]]:
        return []

    def avoidance(self) -> Tensor:
        """Logits for a DCM's features, by the sum of those already picked: [P, E, E]."""
        return self.avoid

    def dcm_bias(self, history: Tensor, trunk: Tensor) -> Tensor | None:
        """Logits that do not depend on the DCMs already picked: [B, U, V_DCM]."""
        return history[..., self.decoded, None] * self.confirm if self.confirms else None

    def _head(self) -> tuple[Tensor, Tensor, Tensor]:
        return *self.dcm_head.folded(self.encoder.dcm_kinds()), self.avoidance() @ self.encoder.dcm_features.mT

    def _dcm_logits(self, trunk: Tensor, picked: Tensor, last: Tensor, head: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        weight, bias, avoid = head
        hidden = (trunk + self.bs_picked(picked)).relu()
        # A UE without a grant is not biased to stay without one.
        stay = self.stay * (last > 0)[..., None] if self.standing[0] else 0.0
        logits: Tensor = self.dcm_repeat(project(hidden, weight, bias) + project(picked, avoid), hidden, last, stay)
        return logits
