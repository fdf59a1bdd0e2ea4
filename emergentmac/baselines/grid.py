"""Hand-made schedulers for the grid scenarios. A grant's symbol is the number of its action."""

import math
from abc import abstractmethod
from collections.abc import Callable
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d_with_indices, pad

from emergentmac.baselines.memory import Remembering
from emergentmac.core.knapsack import report_step
from emergentmac.core.protocol import BsFrame, Genie, Observation, Protocol, UeFrame, Vocabulary, unless_zero
from emergentmac.core.random import Draws
from emergentmac.radio.allocation import even_split
from emergentmac.radio.link import LEAST_EFFICIENCY, RES_PER_RB
from emergentmac.scenarios.grid import Grid, GridState

Parameter = Tensor | float

FEW_CLAIMS, FEW_UES = 128, 2048
"""Up to this many in a cell, or in a batch, it is quicker to work out every UE's claim to every unit at once."""
ABSENT = -1e4
"""Added to the claims of an absent UE."""


def hand_out(scenario: Grid, claim: Callable[..., Tensor], *facts: Tensor) -> Tensor:
    """Give each unit in turn to the UE with the highest claim: int64 [B, units], U for nobody.

    `claim` maps a UE's RBs so far, and its `facts` [B, U], to a float. -inf declines.
    """
    table = torch.stack([torch.zeros_like(facts[0]), *facts])  # so that one look-up finds all of a UE's
    # Pooling over channels-last rows is `max(-1)`, ties included, and vectorised across episodes: 8 times as fast.
    rows = claim(*table)[None, ..., None].contiguous(memory_format=torch.channels_last)
    claims, granted, pooled = rows[0, ..., 0], table[0], []
    for rbs in scenario.units:
        pooled.append(max_pool2d_with_indices(rows, (scenario.spec.ues, 1)))
        owner = pooled[-1][1].view(-1, 1)
        granted.scatter_(1, owner, rbs, reduce="add")
        own = table.gather(2, owner.expand(len(table), -1, -1))
        claims.scatter_(1, owner, claim(*own.unbind()))  # the others' stand
    best, owners = (torch.cat(x, dim=2)[0, ..., 0] for x in zip(*pooled, strict=True))
    return owners.masked_fill(best == -torch.inf, scenario.spec.ues)


def grants(scenario: Grid, owners: Tensor) -> Tensor:
    """Each UE's action, from each unit's owner."""
    return scenario.number(owners[:, None] == torch.arange(scenario.spec.ues, device=owners.device)[:, None])


def unless_absent(claim: Tensor, seen: Observation) -> Tensor:
    return claim.masked_fill(~seen["present"], ABSENT) if "present" in seen else claim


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


class WorkConserving(ProportionalFair, Remembering):
    """Schedulers that leave no RB idle, and allow for grants in flight and for blocks that failed.

    They differ in each UE's claim to one more RB.
    """

    def __init__(self, scenario: Grid) -> None:
        super().__init__(scenario)
        self.runs, self.delay = scenario.run_actions(), scenario.spec.control_delay
        self.masks = scenario.spec.footprint  # of each DCM
        self.rbs = self.masks.sum(-1)

    def reset(self, draws: Draws) -> None:
        none = draws.zeros(self.scenario.spec.ues)
        earlier = [none.float()] * self.delay
        self.memory = SimpleNamespace(dcms=[none] * (self.delay + 1), carried=earlier, failed=earlier)

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        unserved = frame.seen["level"] - self.scenario.rbs.take(frame.dcm)
        return frame.dcm, unless_zero(unserved.clamp(0, self.scenario.settings.M))

    def bs(self, frame: BsFrame) -> Tensor:
        return unless_zero(self.schedule(frame.seen, *self.requests(frame, frame.ucm)))

    def requests(self, frame: BsFrame, reported: Tensor) -> tuple[Tensor, Tensor]:
        """The RBs that each UE will still need when this slot's grant reaches it, and those in flight.

        A report counts on the block of its own slot getting through, and knows nothing of later grants.
        """
        memory, seen = self.memory, frame.seen
        used, *flying = memory.dcms = [*memory.dcms[1:], frame.dcm]
        decoded = seen["decoded_rbs"].sum(-1)
        failed = torch.embedding(self.masks, used).mul_(seen["busy_rbs"].float()[:, None]).sum(-1) - decoded
        memory.carried, memory.failed = [*memory.carried[1:], decoded], [*memory.failed[1:], failed]
        in_flight = sum(map(self.rbs.take, flying[1:]), self.rbs.take(flying[0]))
        return (reported + memory.failed[0] - sum(memory.carried[1:], in_flight)).clamp(min=0), in_flight

    @abstractmethod
    def facts(self, seen: Observation, request: Tensor, in_flight: Tensor | int) -> tuple[Tensor, ...]:
        """What `claim` needs to know of each UE: floats [B, U]. Called once a slot."""

    @abstractmethod
    def claim(self, granted: Tensor, request: Tensor, *facts: Tensor) -> Tensor:
        """A UE's claim to one more RB."""

    def schedule(self, seen: Observation, request: Tensor, in_flight: Tensor | int) -> Tensor:
        """Each UE's action, given the RBs that it wants and those already on their way."""
        scenario = self.scenario
        facts = (request, *self.facts(seen, request, in_flight))
        if len(set(scenario.units)) > 1:
            return grants(scenario, hand_out(scenario, self.claim, *facts))
        counts = self.counts(facts)  # the units are interchangeable, so each UE's can lie side by side
        return self.runs.take((counts.cumsum(-1) - counts) * len(self.runs) + counts)

    def counts(self, facts: tuple[Tensor, ...]) -> Tensor:
        """How many equal units each UE gets. Its claims never rise, so the highest of all would win in turn."""
        (cells, ues), units = facts[0].shape, self.scenario.units
        few = ues * len(units) <= FEW_CLAIMS
        if not few and cells * ues > FEW_UES:
            owners = hand_out(self.scenario, self.claim, *facts)
        else:
            granted = torch.arange(0.0, sum(units), units[0], device=facts[0].device)[:, None, None]
            claims = self.claim(granted, *facts)
            highest, places = claims.transpose(0, 1).flatten(1).topk(len(units), sorted=False)
            if not few:  # ties go to the first UE, as in `hand_out`, so that the batch's size changes nothing
                bar = highest.amin(-1, keepdim=True)
                above, tied = (claims > bar).sum(0), (claims == bar).sum(0)
                left = len(units) - above.sum(-1, keepdim=True) - (tied.cumsum(-1) - tied)
                return above + left.clamp(min=0).minimum(tied)
            owners = places % ues
        return owners.new_zeros(cells, ues + 1).scatter_(-1, owners, 1, reduce="add")[:, :-1]


class RoundRobin(WorkConserving):
    """Blind to the channel: units are dealt one at a time, to requesters first. The first UE in turn moves on."""

    def reset(self, draws: Draws) -> None:
        super().reset(draws)
        ues = self.scenario.spec.ues
        self.turn = draws.zeros(ues) - torch.arange(ues, device=draws.device) / ues

    def facts(self, seen: Observation, request: Tensor, in_flight: Tensor | int) -> tuple[Tensor, ...]:
        self.turn = self.turn.roll(len(self.scenario.units) % self.scenario.spec.ues or 1, -1)
        return (unless_absent(self.turn, seen),)

    def claim(self, granted: Tensor, request: Tensor, *facts: Tensor) -> Tensor:
        (turn,) = facts
        return turn - granted + self.scenario.settings.M * (granted < request)


class AlphaFair(WorkConserving):
    """An alpha-fair scheduler; at `alpha` = 0, max-rate. `spare` weighs an RB beyond a request against one within.

    It forgets what a UE has received over `averaging` slots.
    """

    def __init__(self, scenario: Grid, alpha: Parameter, spare: Parameter, averaging: Parameter = math.inf) -> None:
        super().__init__(scenario)
        self.alpha, self.spare, self.decay = alpha, torch.as_tensor(spare, device=scenario.device), 1 - 1 / averaging

    def reset(self, draws: Draws) -> None:
        super().reset(draws)
        self.memory.total = self.memory.recent = self.memory.dcms[0]

    def facts(self, seen: Observation, request: Tensor, in_flight: Tensor | int) -> tuple[Tensor, ...]:
        memory, per_share = self.memory, self.scenario.per_share
        memory.recent = memory.recent * self.decay + (seen["received_bits"] - memory.total)
        memory.total = seen["received_bits"]
        per_rb = seen["efficiency"] * (RES_PER_RB * per_share)
        # The RB at stake counts half, which makes the claim its utility at the midpoint.
        return unless_absent(per_rb.log(), seen), per_rb, memory.recent * per_share + 1 + (in_flight + 0.5) * per_rb

    def claim(self, granted: Tensor, request: Tensor, *facts: Tensor) -> Tensor:
        """The logarithm of the RB's utility."""
        worth, per_rb, served = facts
        return worth + self.discount(granted - request) - self.alpha * served.addcmul(granted, per_rb).log()

    def discount(self, excess: Tensor) -> Tensor:
        """The logarithm of the weight of an RB that lies `excess` past a request."""
        return (self.spare / (1 + excess.clamp(min=0))).log() * (excess >= 0)


class CoarseAlphaFair(AlphaFair):
    """`AlphaFair` in the cell's own vocabulary: of the splits that its DCMs can name, the one with most utility.

    A report counts steps, the top one being `reach` fair shares of the band. It is rounded up once it
    passes the share `slack` of a step.
    """

    def __init__(
        self,
        scenario: Grid,
        alpha: Parameter,
        spare: Parameter,
        reach: Parameter,
        slack: Parameter,
        averaging: Parameter = math.inf,
    ) -> None:
        super().__init__(scenario, alpha, spare, averaging)
        cell, self.vocabulary, self.slack = scenario.settings, scenario.spec.vocabulary, slack
        self.book = scenario.grant_table(cell.V_DCM)
        self.masks = self.masks[self.book.actions]
        self.rbs = self.masks.sum(-1)
        self.step = report_step(reach, cell.M, cell.U, cell.V_UCM)

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        steps = (frame.seen["level"] - self.rbs.take(frame.dcm)) / self.step
        report = (steps - self.slack).ceil().long().clamp(0, self.vocabulary.uplink - 1)
        return self.book.actions.take(frame.dcm), unless_zero(report)

    def bs(self, frame: BsFrame) -> Tensor:
        book, (request, in_flight) = self.book, self.requests(frame, (frame.ucm * self.step).round())
        if self.vocabulary.downlink >= self.scenario.settings.actions:  # every split has a name, and this is quicker
            return unless_zero(self.schedule(frame.seen, request, in_flight))
        granted = torch.arange(book.units, device=in_flight.device) * (self.scenario.settings.M / book.units)
        facts = self.facts(frame.seen, request, in_flight)
        claims = self.claim(granted[:, None, None], request, *facts)  # [units, B, U]
        utility = pad((claims - claims.amax((0, 2), keepdim=True)).exp().cumsum(0), (0, 0, 0, 0, 1, 0))
        return unless_zero(book.lay_out(book.best(utility[book.sizes].permute(1, 2, 0))))


class MaxWeight(CoarseAlphaFair):
    """For delay: a claim is efficiency^`rate` x age^`age` x backlog^`backlog`, in the cell's own vocabulary.

    So it spans oldest-first, M-LWDF (Andrews et al. 2001), max-weight and shortest-first. The BS estimates the age of
    a UE's oldest SDU: it grows while the UE asks, and shrinks by the share of the backlog that is served.
    RBs that nobody has asked for are spread over all, and over those who ask a little more.
    """

    SPARE = -8.0
    """The logarithm of the claim to such an RB."""

    def __init__(
        self, scenario: Grid, rate: Parameter, age: Parameter, backlog: Parameter, reach: Parameter, slack: Parameter
    ) -> None:
        super().__init__(scenario, alpha=0, spare=1, reach=reach, slack=slack)
        self.rate, self.age, self.backlog = rate, age, backlog

    def reset(self, draws: Draws) -> None:
        super().reset(draws)
        self.memory.age = self.memory.total

    def facts(self, seen: Observation, request: Tensor, in_flight: Tensor | int) -> tuple[Tensor, ...]:
        memory, left, asks = self.memory, request + in_flight, (request > 0).float()
        memory.age = (memory.age * left / (left + memory.carried[-1] + 1e-6) + 1) * asks
        weight = (
            self.rate * (seen["efficiency"] / LEAST_EFFICIENCY).log()
            + self.age * memory.age.log1p()
            + self.backlog * request.log1p()
        )
        return unless_absent(weight, seen), unless_absent(self.SPARE + asks, seen)

    def claim(self, granted: Tensor, request: Tensor, *facts: Tensor) -> Tensor:
        (weight, spare), excess = facts, granted - request
        return torch.where(excess < 0, weight, spare - excess.clamp(min=0).log1p())


class GridGenie(Genie):
    """`AlphaFair` with true buffers and no signalling delay: a reference, not a bound."""

    state: GridState

    def __init__(self, scenario: Grid, alpha: Parameter) -> None:
        super().__init__()
        self.scheduler = AlphaFair(scenario, alpha, spare=1e-20)
        self.reset, self.forget = self.scheduler.reset, self.scheduler.forget  # type: ignore[method-assign]

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        ue_sees, bs_sees = self.scheduler.scenario.observe(self.state)
        return self.scheduler.schedule(bs_sees, ue_sees["level"].float(), in_flight=0), frame.ucm


class Static(Remembering):
    """A configured grant: one DCM tells each UE its place in an even split of the band.

    With more UEs than units, the places rotate. Where control messages can be lost, the BS repeats
    a UE's place until it has decoded a block from it.
    """

    def __init__(self, scenario: Grid) -> None:
        self.ues = scenario.spec.ues
        self.lossy = scenario.conditions.cbler > 0
        self.vocabulary = Vocabulary(downlink=self.ues + 1, uplink=1)
        parts = [
            scenario.action_for(run) for run in even_split(len(scenario.units), min(self.ues, len(scenario.units)))
        ]
        self.actions = torch.tensor([0, *parts, *[0] * (self.ues - len(parts))], device=scenario.device)
        self.stride = len(parts)

    def reset(self, draws: Draws) -> None:
        none = draws.zeros(self.ues)
        self.memory = SimpleNamespace(place=none, told=none.bool())  # a UE's place is 0 until it is told
        self.plan = none + torch.arange(1, self.ues + 1, device=draws.device)  # what the BS does

    def rotated(self, place: Tensor) -> Tensor:
        return ((place - 1 - self.stride) % self.ues + 1) * (place > 0)

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        self.memory.place = torch.where(frame.dcm > 0, frame.dcm, self.rotated(self.memory.place))
        return self.actions[self.memory.place], frame.ucm

    def bs(self, frame: BsFrame) -> Tensor:
        tell = (frame.seen["received_bits"] == 0) & (~self.memory.told | self.lossy)
        dcm, self.plan, self.memory.told = self.plan * tell, self.rotated(self.plan), torch.ones_like(tell)
        return unless_zero(dcm)
