"""The one loop that plays episodes, for training, evaluation and analysis alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic

from torch import Tensor

from emergentmac.core.protocol import BsFrame, Genie, Protocol, UeFrame, Vocabulary
from emergentmac.core.random import Streams
from emergentmac.core.scenario import Message, Scenario, State


@dataclass(frozen=True)
class Slot(Generic[State]):
    """What happened in one slot."""

    before: State
    ue: UeFrame
    bs: BsFrame
    action: Tensor
    ucm: Message
    dcm: Message
    after: State

    @property
    def on_air(self) -> Tensor:
        """The action, or 0 for a UE that had nothing to send."""
        return self.action * (self.ue.seen["level"] > 0)


class Rollout(Generic[State]):
    """A batch of episodes between two slots. `ue` and `bs` are the frames on which the nodes now choose.

    All nodes choose at once, from the messages of the slot before. So a request sent in slot t is
    granted in t + 1 and used in t + 2.
    """

    def __init__(self, scenario: Scenario[State], vocabulary: Vocabulary, streams: Streams) -> None:
        self.scenario, self.vocabulary, self.streams = scenario, vocabulary, streams
        nothing = streams.world.zeros(scenario.spec.ues)
        silence = Message(nothing, nothing.bool(), nothing)
        self._enter(scenario.reset(streams.world), nothing, silence, silence)

    def advance(self, chosen: Tensor, report: Tensor, command: Tensor) -> Slot[State]:
        """Play one slot, with each UE's action and UCM, and the DCM for each."""
        scenario, streams = self.scenario, self.streams
        action = scenario.effective(self.state, chosen)
        ucm = scenario.deliver(report, self.vocabulary.uplink, streams.control)
        dcm = scenario.deliver(command, self.vocabulary.downlink, streams.control)
        slot = Slot(self.state, self.ue, self.bs, action, ucm, dcm, scenario.step(self.state, action, streams.world))
        self._enter(slot.after, action, ucm, dcm)
        return slot

    def _enter(self, state: State, action: Tensor, ucm: Message, dcm: Message) -> None:
        ue_sees, bs_sees = self.scenario.observe(state)
        self.state = state
        self.ue = UeFrame(ue_sees, action, ucm.symbol, dcm.heard)
        self.bs = BsFrame(bs_sees, ucm.heard, dcm.symbol)


def play(scenario: Scenario[State], protocol: Protocol, streams: Streams) -> Iterator[Slot[State]]:
    """Play a batch of episodes, slot by slot."""
    protocol.reset(streams.choice)
    rollout = Rollout(scenario, protocol.vocabulary, streams)
    for _ in range(scenario.spec.slots):
        if isinstance(protocol, Genie):
            protocol.state = rollout.state
        yield rollout.advance(*protocol.ue(rollout.ue), protocol.bs(rollout.bs))
