"""The one loop that plays episodes, for training, evaluation and analysis alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic

from torch import Tensor

from emergentmac.core.protocol import BsFrame, Genie, Protocol, UeFrame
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


def play(scenario: Scenario[State], protocol: Protocol, streams: Streams) -> Iterator[Slot[State]]:
    """Play a batch of episodes, slot by slot.

    All nodes choose at once, from the messages of the slot before. So a request sent in slot t is
    granted in t + 1 and used in t + 2.
    """
    state = scenario.reset(streams.world)
    protocol.reset(streams.choice)
    action = streams.world.zeros(scenario.spec.ues)
    ucm = dcm = Message(action, action.bool(), action)
    for _ in range(scenario.spec.slots):
        ue_sees, bs_sees = scenario.observe(state)
        ue = UeFrame(ue_sees, action, ucm.symbol, dcm.heard)
        bs = BsFrame(bs_sees, ucm.heard, dcm.symbol)
        if isinstance(protocol, Genie):
            protocol.state = state
        chosen, report = protocol.ue(ue)
        action = scenario.effective(state, chosen)
        ucm = scenario.deliver(report, protocol.vocabulary.uplink, streams.control)
        dcm = scenario.deliver(protocol.bs(bs), protocol.vocabulary.downlink, streams.control)
        before, state = state, scenario.step(state, action, streams.world)
        yield Slot(before, ue, bs, action, ucm, dcm, state)
