"""The signalling prior: starting features and logit biases that plant grants and buffer reports."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from emergentmac.core.protocol import Observation
from emergentmac.core.scenario import Scenario, Spec
from emergentmac.learners.settings import GrantSettings, PriorSettings, SignallingSettings

MAX_PACKING_GAP = 2


@dataclass(frozen=True)
class Prior:
    """Features of the symbols, and biases that are added to the networks' logits."""

    action_features: Tensor  # [A, E_action]
    ucm_features: Tensor  # [V_UCM, E_ucm]
    dcm_features: Tensor  # [V_DCM, E_dcm]
    listen: Tensor  # [V_DCM, A]: for a UE's action, by the DCM that it read
    report: Tensor  # [levels, V_UCM]: for a UE's UCM, by its buffer level
    avoid: Tensor  # [E_dcm, E_dcm]: for a DCM's features, by the sum of those already picked
    lengths: Tensor  # int64 [V_DCM]: the resources that each DCM grants
    dcm_lengths: Tensor  # [V_DCM, longest + 1]: those as features
    place: Tensor  # [U, resources + 1, V_DCM]: for a UE's DCM, by the resources already granted
    confirm: Tensor  # [V_DCM]: for the DCM to a UE that was just decoded
    bs_features: Callable[[Observation], Tensor] | None = None  # [B, U, F], in place of the scenario's own
    quiet: float = 0.0  # for DCM 0
    standing: tuple[bool, bool] = (False, False)  # downlink, uplink: messages are `SemiPersistent`
    resend: bool = False  # and are sent even so
    stay: float = 0.0  # for repeating a semi-persistent message


def build_prior(scenario: Scenario[Any], settings: PriorSettings) -> Prior:
    """The prior for a scenario. A direction with one symbol gets none, and spare symbols stay free."""
    spec, down, up = scenario.spec, scenario.spec.vocabulary.downlink, scenario.spec.vocabulary.uplink
    if isinstance(settings, GrantSettings) and settings.standing:
        return semi_persistent(scenario, settings.stay)
    if not isinstance(settings, SignallingSettings):
        return _blank(scenario, down, up)
    parts: dict[str, Any] = {"quiet": settings.quiet}
    if settings.standing:
        stay = 0.0 if settings.resend else settings.stay * spec.message_cost / spec.block_worth
        parts |= {"standing": (down > 2, up > 2), "resend": settings.resend, "stay": stay}
        down, up = down - (down > 2), up - (up > 2)  # one symbol is spent on silence
    if up > 1:
        parts |= _reports(scenario.reports(up), up, settings)
    if down > 1:
        grants = scenario.grants(down, settings.ues)
        parts |= _grants(spec, grants, down, settings)
        if scenario.acknowledgement:
            acknowledges = settings.confirm * (grants == scenario.acknowledgement.action)
            parts["confirm"] = torch.nn.functional.pad(acknowledges, (0, down - len(grants)))
    return replace(_blank(scenario, down, up), **parts)


def semi_persistent(scenario: Scenario[Any], stay: float) -> Prior:
    """Blank symbols, where a DCM holds until the next. That spends one on silence, so it takes three or more."""
    spec, down, up = scenario.spec, scenario.spec.vocabulary.downlink, scenario.spec.vocabulary.uplink
    if down <= 2:
        return _blank(scenario, down, up)
    stay *= spec.message_cost / spec.block_worth
    return replace(_blank(scenario, down - 1, up), standing=(True, False), stay=stay)


def _blank(scenario: Scenario[Any], down: int, up: int) -> Prior:
    return Prior(
        action_features=scenario.spec.action_features.cpu(),
        ucm_features=torch.eye(up),
        dcm_features=torch.eye(down),
        listen=torch.zeros(down, len(scenario.spec.footprint)),
        report=torch.zeros(1, up),
        avoid=torch.zeros(down, down),
        lengths=torch.zeros(down, dtype=torch.int64),
        dcm_lengths=torch.ones(down, 1),
        place=torch.zeros(scenario.spec.ues, 1, down),
        confirm=torch.zeros(down),
    )


def overlaps(spec: Spec) -> Tensor:
    """The matrix [E, E] by which two actions' features give the resources that both occupy."""
    to_footprint: Tensor = torch.linalg.pinv(spec.action_features.cpu().double()).float() @ spec.footprint.cpu()
    return to_footprint @ to_footprint.T


def _reports(reports: Tensor, symbols: int, strength: SignallingSettings) -> dict[str, Tensor]:
    used = torch.arange(int(reports.max()) + 1)
    spare = symbols - len(used)
    levels_off = (reports[:, None] - used).abs()
    features = torch.stack([used > 0, used / used[-1]], dim=-1)
    return {
        "ucm_features": torch.block_diag(features, torch.eye(spare)),
        "report": -strength.report * torch.nn.functional.pad(levels_off, (0, spare), value=1),
    }


def _grants(spec: Spec, grants: Tensor, symbols: int, strength: SignallingSettings) -> dict[str, Tensor]:
    spare = symbols - len(grants)
    features, footprint = spec.action_features[grants].cpu(), spec.footprint[grants].cpu()
    lengths, resources = footprint.sum(-1), footprint.shape[1]
    granted = torch.arange(resources + 1)[:, None]
    gap = (granted - footprint.argmax(-1)).abs().clamp(max=MAX_PACKING_GAP)
    fair_share = (resources - granted) / torch.arange(spec.ues, 0, -1)[:, None, None]  # of what is left
    place = -strength.share * (lengths - fair_share).abs() - strength.pack * gap * (lengths > 0)
    listen = strength.listen * torch.eye(len(spec.footprint))[grants]
    pad = torch.nn.functional.pad
    granted_rbs = pad(lengths.long(), (0, spare))
    return {
        "dcm_features": torch.block_diag(features, torch.eye(spare)),
        "listen": pad(listen, (0, 0, 0, spare)),
        "avoid": pad(-strength.avoid * overlaps(spec), (0, spare, 0, spare)),
        "lengths": granted_rbs,
        "dcm_lengths": torch.nn.functional.one_hot(granted_rbs).float(),
        "place": pad(place, (0, spare), value=-strength.listen),
    }
