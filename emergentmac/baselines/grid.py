"""Hand-made schedulers for the grid scenarios. A grant's symbol is the number of its action."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from emergentmac.core.protocol import BsFrame, Genie, Observation, Protocol, UeFrame, Vocabulary, unless_zero
from emergentmac.core.random import Draws
from emergentmac.radio.allocation import even_split
from emergentmac.radio.link import RES_PER_RB
from emergentmac.scenarios.grid import Grid, GridState


def hand_out(scenario: Grid, claim: Callable[..., Tensor], *facts: Tensor) -> Tensor:
    """Give each unit in turn to the UE with the highest claim: int64 [B, units], U for nobody.

    `claim` maps a UE's RBs so far, and its `facts` [B, U], to a float. -inf declines.
    """
    granted = torch.zeros_like(facts[0])
    # Pooling over channels-last rows is `max(-1)`, ties included, and vectorised across episodes: 8 times as fast.
    rows = claim(granted, *facts)[None, ..., None].contiguous(memory_format=torch.channels_last)
    claims, owners = rows[0, ..., 0], []
    for rbs in scenario.units:
        best, owner = (x[0, ..., 0] for x in max_pool2d(rows, rows.shape[2:], return_indices=True))
        wanted = best > -torch.inf
        granted.scatter_add_(-1, owner, wanted * float(rbs))
        claims.scatter_(-1, owner, claim(*(x.gather(-1, owner) for x in (granted, *facts))))  # the others' stand
        owners.append(owner.where(wanted, scenario.spec.ues))
    return torch.cat(owners, dim=-1)


def grants(scenario: Grid, owners: Tensor) -> Tensor:
    """Each UE's action, from each unit's owner."""
    return scenario.number(owners[:, None] == torch.arange(scenario.spec.ues, device=owners.device)[:, None])


class ProportionalFair(Protocol):
    """The thesis's baseline: serve requests in order of efficiency over goodput so far."""

    def __init__(self, scenario: Grid) -> None:
        self.scenario = scenario
        self.vocabulary = Vocabulary(downlink=scenario.settings.actions, uplink=scenario.settings.M + 1)

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        return frame.dcm, unless_zero(frame.seen["level"].clamp(max=self.scenario.settings.M))

    def bs(self, frame: BsFrame) -> Tensor:
        priority = frame.seen["efficiency"] / frame.seen["received_bits"].clamp(min=1)

        def claim(granted: Tensor, priority: Tensor, request: Tensor) -> Tensor:
            return priority.where(granted < request, -torch.inf)

        owners = hand_out(self.scenario, claim, priority, frame.ucm)
        return unless_zero(grants(self.scenario, owners))


class AlphaFair(ProportionalFair):
    """An alpha-fair scheduler that counts grants in flight and leaves no RB idle.

    `spare` weighs an RB beyond a UE's request against one within it.
    """

    def __init__(self, scenario: Grid, alpha: Tensor | float, spare: Tensor | float) -> None:
        super().__init__(scenario)
        self.alpha, self.spare = alpha, spare
        bounds = torch.arange(len(scenario.units) + 1, device=scenario.device)
        offset = bounds[:-1] - bounds[:, None, None]
        self.runs = scenario.number((offset >= 0) & (offset < bounds[:, None]))  # actions, by first unit and count

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        unserved = frame.seen["level"] - self.scenario.rbs.take(frame.dcm)
        return frame.dcm, unless_zero(unserved.clamp(0, self.scenario.settings.M))

    def bs(self, frame: BsFrame) -> Tensor:
        in_flight = self.scenario.rbs.take(frame.dcm)
        return unless_zero(self.schedule(frame.seen, (frame.ucm - in_flight).clamp(min=0), in_flight))

    def schedule(self, seen: Observation, request: Tensor, in_flight: Tensor | int) -> Tensor:
        """Each UE's action, given the RBs that it wants and those already on their way."""
        scenario = self.scenario
        share_bits = scenario.capacity_bits / scenario.spec.ues
        per_rb = seen["efficiency"] * (RES_PER_RB / share_bits)
        # The RB at stake counts half, which makes the claim its utility at the midpoint.
        served = seen["received_bits"] / share_bits + 1 + (in_flight + 0.5) * per_rb

        def claim(granted: Tensor, per_rb: Tensor, served: Tensor, wanted: Tensor) -> Tensor:
            excess = granted - wanted
            weight = torch.where(excess < 0, 1.0, self.spare / (1 + excess))
            return (weight * per_rb).log() - self.alpha * served.addcmul(granted, per_rb).log()

        owners = hand_out(scenario, claim, per_rb, served, request.float())
        if len(set(scenario.units)) > 1:
            return grants(scenario, owners)
        # The units are interchangeable, so each UE's can lie side by side.
        counts = owners.new_zeros(len(owners), scenario.spec.ues + 1).scatter_add_(-1, owners, torch.ones_like(owners))
        return self.runs[counts.cumsum(-1) - counts, counts][:, :-1]


class GridGenie(Genie):
    """`AlphaFair` with true buffers and no signalling delay: a reference, not a bound."""

    state: GridState

    def __init__(self, scenario: Grid, alpha: Tensor | float) -> None:
        super().__init__()
        self.scheduler = AlphaFair(scenario, alpha, spare=1e-20)

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        ue_sees, bs_sees = self.scheduler.scenario.observe(self.state)
        return self.scheduler.schedule(bs_sees, ue_sees["level"], in_flight=0), frame.ucm


class Static(Protocol):
    """A configured grant: one DCM tells each UE its place in an even split of the band.

    With more UEs than units, the places rotate. Where control messages can be lost, the BS repeats
    a UE's place until it has decoded a block from it.
    """

    def __init__(self, scenario: Grid) -> None:
        self.ues = scenario.spec.ues
        self.lossy = scenario.settings.cbler > 0
        self.vocabulary = Vocabulary(downlink=self.ues + 1, uplink=1)
        parts = [
            scenario.action_for(run) for run in even_split(len(scenario.units), min(self.ues, len(scenario.units)))
        ]
        self.actions = torch.tensor([0, *parts, *[0] * (self.ues - len(parts))], device=scenario.device)
        self.stride = len(parts)

    def reset(self, draws: Draws) -> None:
        self.place = draws.zeros(self.ues)  # what each UE remembers; 0 until it is told
        self.plan = self.place + torch.arange(1, self.ues + 1, device=draws.device)  # what the BS does
        self.told = False

    def rotated(self, place: Tensor) -> Tensor:
        return ((place - 1 - self.stride) % self.ues + 1) * (place > 0)

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        self.place = torch.where(frame.dcm > 0, frame.dcm, self.rotated(self.place))
        return self.actions[self.place], frame.ucm

    def bs(self, frame: BsFrame) -> Tensor:
        tell = (frame.seen["received_bits"] == 0) & (self.lossy or not self.told)
        dcm, self.plan, self.told = self.plan * tell, self.rotated(self.plan), True
        return unless_zero(dcm)
