from dataclasses import replace
from itertools import product

import pytest
import torch

from emergentmac.api.assembly import build_actors
from emergentmac.api.mac import MacExperiment
from emergentmac.baselines.grid import ProportionalFair, Static
from emergentmac.baselines.slotted import ContentionFree
from emergentmac.core.protocol import UNSENT, Genie
from emergentmac.core.random import Streams, generator
from emergentmac.core.rollout import play
from emergentmac.evaluation.scoring import Episodes, mean
from emergentmac.learners.policy import Policy


def test_sdu_size_holds_the_load_over_u_and_m_but_not_over_p_a(cell):
    assert cell(scenario="contiguous").sdu_bits == 3564
    assert cell(scenario="bitmap").sdu_bits == 1960
    assert cell(scenario="contiguous", U=7, M=5).density == pytest.approx(1, abs=1e-3)
    assert cell(scenario="contiguous", p_a=0.165).density == pytest.approx(0.5, abs=1e-3)
    assert cell(scenario="contiguous", p_a=0.165, density=0.8).density == pytest.approx(0.8, abs=1e-3)
    assert cell(scenario="contiguous", U=6, L_SDU=18_000).density == pytest.approx(7.58, abs=0.01)


def test_nominal_efficiency_follows_the_cell(cell):
    assert cell(scenario="contiguous").eta_ref == 3.5
    assert cell(scenario="contiguous", **{"scenario.shadowing_db": 7.82}).eta_ref == 3.42


def test_a_request_is_granted_a_slot_later_and_used_the_next(cell):
    scenario = cell(U=1, p_a=1, tbler=0, T=6)
    slots = list(play(scenario, ContentionFree(scenario), Streams.of("test", [0], 1)))
    assert [slot.ucm.symbol.item() for slot in slots] == [0, 1, 1, 1, 1, 1]
    assert [slot.dcm.symbol.item() for slot in slots] == [0, 0, 1, 1, 2, 1]
    assert [slot.action.item() for slot in slots] == [0, 0, 0, 1, 0, 2]


def test_protocols_meet_the_same_arrivals_and_channels(cell):
    scenario = cell(scenario="contiguous", cbler=0.3)
    ends = [
        list(play(scenario, kind(scenario), Streams.of("test", [0], 9)))[-1].after
        for kind in (Static, ProportionalFair)
    ]
    assert torch.equal(ends[0].arrived, ends[1].arrived)
    assert torch.equal(ends[0].links.rate, ends[1].links.rate)
    assert not torch.equal(ends[0].received_bits, ends[1].received_bits)


@pytest.mark.parametrize("name", ["slotted", "contiguous", "bitmap"])
def test_control_channel(cell, name):
    draws, choice = Streams.of("test", [0], 20_000).control, torch.tensor([UNSENT, 0, 2, 1]).expand(20_000, -1)
    message = cell(scenario=name, cbler=0.1, kappa=0.1).deliver(choice, 3, draws)
    assert message.symbol[0].tolist() == [0, 0, 2, 1]
    assert message.sent[0].tolist() == [False, True, True, True]
    assert set(message.heard[:, 2].tolist()) == {0, 2}
    assert (message.heard[:, 2:] == 0).float().mean() == pytest.approx(0.1, abs=0.006)  # four s.e.
    ungated = cell(scenario=name, **{"scenario.gating": False})
    assert ungated.deliver(choice, 3, draws).sent.all()
    assert not ungated.deliver(0 * choice, 1, draws).sent.any()


def test_control_rate_and_its_price_for_a_configured_grant(cell):
    scenario = cell(scenario="bitmap", kappa=0.5)
    scores = Episodes(scenario, "test", 10).score(Static(scenario))
    assert mean(scores, "control_kbps") == pytest.approx(4 * 3 / 12)  # 4 DCMs of 3 bits in 12 ms
    assert mean(scores, "persistent_kbps") == pytest.approx(4 * 3 / 0.5)
    assert mean(scores, "objective") - mean(scores, "fitness") == pytest.approx(0.5 * 4 / (2 * 4 * 24), abs=1e-6)


def test_running_reward_is_the_objective_so_far(cell):
    scenario = cell(scenario="contiguous", reward="jfi", **{"reward.form": "running"})
    last = list(play(scenario, Static(scenario), Streams.of("test", [0], 9)))[-1]
    paid = scenario.reward(last.before, last.after).sum(-1)
    assert paid.tolist() == pytest.approx(scenario.kpis(last.after)["objective"].tolist(), abs=1e-4)


class Tampered:
    """A scenario whose state is changed before it is observed in one slot."""

    def __init__(self, scenario, change):
        self.scenario, self.change = scenario, change

    def __getattr__(self, name):
        return getattr(self.scenario, name)

    def step(self, state, action, draws):
        after = self.scenario.step(state, action, draws)
        return self.change(after) if after.slot == self.spec.slots - 1 else after


def hide_changes(state):
    """Change what the BS and UE 0 may not know: the other UEs' buffers, and what only the simulator holds."""
    others = torch.arange(4) > 0
    unseen = {"arrived": state.arrived + 5, "arrival_rate": state.arrival_rate / 2, "collided": state.collided + 3}
    queue = state.queue
    if hasattr(state, "queued"):
        return replace(
            state, queue=replace(queue, length=queue.length + 3 * others), delivered=~state.delivered, **unseen
        )
    return replace(state, queue=replace(queue, bits=(queue.bits == 0) * others * 9000 + queue.bits * ~others), **unseen)


def scrambled(settings, scenario):
    """Random weights, large enough that every input sways a choice, and small enough that no bid overflows."""
    actors = build_actors(settings, scenario, [0])
    for weight in actors.parameters():
        if weight.requires_grad:
            torch.nn.init.normal_(weight, std=0.3, generator=generator("test", weight.numel()))
    getattr(actors, "before_round", lambda: None)()
    return Policy(actors)


@pytest.mark.parametrize(
    ("name", "algorithm"),
    [
        pair
        for pair in product(["slotted", "contiguous", "bitmap"], ["maddpg_plus", "maddpg", "knapsack"])
        if pair != ("slotted", "knapsack")
    ],
)
def test_only_a_genie_sees_hidden_state(small, name, algorithm):
    evaluator = MacExperiment(settings := small(scenario=name, algorithm=algorithm, T=10)).evaluator
    for protocol in [
        *map(evaluator.baseline, evaluator.rivals.baselines),
        scrambled(settings, evaluator.scenario),
    ]:
        plain, tampered = (
            list(play(scenario, protocol, Streams.of("test", [0], 64)))[-1]
            for scenario in (evaluator.scenario, Tampered(evaluator.scenario, hide_changes))
        )
        same_ue = all(
            torch.equal(a[:, 0], b[:, 0]) for a, b in [(plain.action, tampered.action), (plain.ucm[0], tampered.ucm[0])]
        )
        assert (same_ue and torch.equal(plain.dcm.symbol, tampered.dcm.symbol)) != isinstance(protocol, Genie)


@pytest.mark.parametrize("algorithm", ["maddpg_plus", "maddpg", "knapsack"])
def test_a_ue_is_told_neither_its_index_nor_what_the_bs_saw(small, algorithm):
    evaluator = MacExperiment(settings := small(scenario="contiguous", algorithm=algorithm)).evaluator
    policy, order = scrambled(settings, evaluator.scenario), [2, 0, 3, 1]
    slots = list(play(evaluator.scenario, policy, Streams.of("test", [0], 16)))
    policy.reset(Streams.of("test", [0], 16).choice)
    for slot in slots:  # the UEs alone, in another order
        frame = slot.ue
        seen = {name: column[:, order] for name, column in frame.seen.items()}
        action, ucm = policy.ue(type(frame)(seen, frame.action[:, order], frame.ucm[:, order], frame.dcm[:, order]))
        assert torch.equal(action, slot.action[:, order])
        assert torch.equal(ucm.clamp(min=0), slot.ucm.symbol[:, order])
    assert slots[-1].action.unique().numel() > 1
