from dataclasses import replace
from itertools import product

import pytest
import torch

from emergentmac.api.mac import MacExperiment
from emergentmac.api.settings import resolve
from emergentmac.baselines.fluid import fluid_bound, most_valuable
from emergentmac.baselines.grid import (
    AlphaFair,
    CoarseAlphaFair,
    MaxWeight,
    ProportionalFair,
    RoundRobin,
    Static,
    hand_out,
)
from emergentmac.baselines.registry import baselines_of
from emergentmac.baselines.slotted import Backoff
from emergentmac.core.random import Streams, generator
from emergentmac.core.rollout import play
from emergentmac.evaluation.scoring import Episodes, mean


def test_slotted_baselines_give_the_published_figures():
    protocols = MacExperiment(resolve({"evaluation.trials": []})).test().summary["protocols"]
    found = {name: kpis["sdus_per_tti"]["mean"] for name, kpis in protocols.items()}
    expected = {"contention_free": 0.44, "contention_based": 0.29, "pipelined": 0.50, "genie": 0.58}
    assert found["contention_based"] < found.pop("backoff") < found["contention_free"]
    assert found["pipelined"] < found.pop("hybrid") < found["genie"]
    assert found == pytest.approx(expected, abs=0.01)
    free = {kpi: value["mean"] for kpi, value in protocols["contention_free"].items()}
    assert (free["collision_rate"], free["reliability"], free["overhead_bits"]) == (0, 1, 3)
    assert (free["energy_efficiency"], free["ic_bits"]) == pytest.approx((0.90, 0.80), abs=0.02)
    based = {kpi: value["mean"] for kpi, value in protocols["contention_based"].items()}
    assert (based["reliability"], based["overhead_bits"], based["ir_bits"]) == (1, 1, 0)
    assert based["energy_efficiency"] == pytest.approx(0.34, abs=0.04)


def bs_choices(scenario, protocol):
    """For each slot and episode: what the BS knew, and the RBs that it granted to each UE."""
    earlier = None
    for slot in play(scenario, protocol, Streams.of("test", [0], 10)):
        assert (scenario.spec.footprint[slot.dcm.symbol].sum(1) <= 1).all()
        failed = (scenario.rbs[earlier.on_air] - slot.bs.seen["decoded_rbs"].sum(-1)) if earlier else 0
        earlier, asked = slot, slot.bs.ucm + failed * isinstance(protocol, AlphaFair)
        known = (asked, slot.bs.seen["efficiency"], slot.bs.seen["received_bits"], scenario.rbs[slot.bs.dcm])
        yield from zip(*(x.tolist() for x in known), scenario.rbs[slot.dcm.symbol].tolist(), strict=True)


@pytest.mark.parametrize(("name", "ues"), [("contiguous", 3), ("contiguous", 11), ("bitmap", 4)])
def test_pf_against_a_plain_loop(cell, name, ues):
    scenario = cell(scenario=name, U=ues)
    for asked, eta, bits, _, granted in bs_choices(scenario, ProportionalFair(scenario)):
        left, expected = scenario.settings.M, [0] * ues
        for u in sorted(range(ues), key=lambda u: -eta[u] / max(bits[u], 1)):
            expected[u] = min(asked[u], left)
            left -= expected[u]
        assert granted == expected


@pytest.mark.parametrize(
    ("name", "alpha", "spare"),
    [("contiguous", 1, 0.1), ("contiguous", 4, 0.02), ("bitmap", 2, 1), ("contiguous", 0, 0.3)],
)
def test_alpha_fair_against_a_plain_loop(cell, name, alpha, spare):
    scenario = cell(scenario=name)
    share = scenario.settings.M * 168 * 3.5 / 4
    for asked, eta, bits, flying, granted in bs_choices(scenario, AlphaFair(scenario, alpha, spare)):
        # Giving out RBs one at a time is right if the weakest claim met is no less than the strongest unmet.
        met, unmet = [], []
        for u in range(4):
            for rb in range(granted[u] + 1):
                excess = rb - max(asked[u] - flying[u], 0)
                served = bits[u] + (flying[u] + rb + 0.5) * 168 * eta[u] + share
                claim = (1 if excess < 0 else spare / (1 + excess)) * eta[u] / served**alpha
                (met if rb < granted[u] else unmet).append(claim)
        assert sum(granted) == scenario.settings.M
        assert min(met) >= max(unmet) * (1 - 1e-4)


@pytest.mark.parametrize(("ues", "cbler"), [(3, 0), (8, 0), (12, 0), (12, 0.3)])
def test_static_never_collides_and_shares_the_band_evenly(cell, ues, cbler):
    scenario = cell(scenario="contiguous", U=ues, T=49, cbler=cbler)
    slots = list(play(scenario, Static(scenario), Streams.of("test", [0], 20)))
    use = scenario.spec.footprint[torch.stack([slot.action for slot in slots[13:]])]  # [T, B, U, M]
    assert (use.sum(2) == 1).all()
    per_ue = use.sum((0, 3)) / len(use)
    assert per_ue.max() - per_ue.min() <= (1 if ues == 3 else 0)
    assert cbler or (sum(slot.dcm.symbol > 0 for slot in slots) == 1).all()


def test_tuning_in_one_batch_finds_what_a_loop_does(cell):
    scenario = cell(scenario="contiguous", reward="jfi")
    episodes, baseline = Episodes(scenario, "evaluation", 40), baselines_of(scenario).baselines["alpha_fair"]
    best = max(
        product(*baseline.grid.values()), key=lambda pair: mean(episodes.score(AlphaFair(scenario, *pair)), "fitness")
    )
    assert tuple(episodes.tune(baseline).values()) == best


@pytest.mark.parametrize("reward", ["goodput", "geomean", "min", "jfi"])
@pytest.mark.parametrize("keys", [{}, {"T": 60, "U": 2, "scenario.fading": "jakes"}])
def test_the_fluid_bound_is_over_every_scheduler(small, reward, keys):
    settings = small(scenario="contiguous", reward=reward, **keys, **{"evaluation.test_episodes": 200})
    summary = MacExperiment(settings).test().summary
    found = {name: kpis["objective"]["mean"] for name, kpis in summary["protocols"].items()}
    assert (
        found["fluid_bound"]
        > found["genie"]
        > max(found[name] for name in ("alpha_fair", "pf", "static", "round_robin"))
    )
    assert found["fluid_bound"] > max(found["max_rate"], found["alpha_fair_coarse"])


def test_the_fluid_bound_is_tight_for_a_lone_ue(cell):
    scenario = cell(scenario="contiguous", U=1, tbler=0, reward="goodput", **{"scenario.power_dbm": 40})
    episodes = Episodes(scenario, "test", 100)
    genie = episodes.score(baselines_of(scenario).baselines["genie"].build(scenario, alpha=1))["objective"]
    assert fluid_bound(scenario, episodes.streams()).tolist() == pytest.approx(genie.tolist(), rel=0.005)


@pytest.mark.parametrize("seed", range(5))
def test_most_valuable_against_every_schedule(seed):
    rng = generator("test", seed)
    value, arrivals = torch.rand(1, 3, generator=rng), torch.randint(2, (3, 5), generator=rng)
    work = torch.nn.functional.pad(arrivals.cumsum(-1), (1, 0))  # usable in the slots before each cut
    schedules = torch.nn.functional.one_hot(torch.tensor(list(product(range(4), repeat=5))))[..., :3].cumsum(1)
    possible = (schedules <= work.T[1:]).all(-1).all(-1)
    best = (schedules[possible, -1] * value).sum(-1).max()
    assert (value * most_valuable(value, work[None].float(), 5 - torch.arange(6))).sum() == pytest.approx(best)


def test_units_go_to_the_highest_claim_and_ties_to_the_first_ue(cell):
    scenario = cell(scenario="contiguous", U=5, M=7)
    priority, wanted = torch.randint(3, (2, 37, 5), generator=torch.Generator().manual_seed(0)).float()
    owners = hand_out(scenario, lambda got, x, most: (x - got).where(got < most, -torch.inf), priority, wanted)
    for row, claims, most in zip(owners.tolist(), priority.tolist(), wanted.tolist(), strict=True):
        got = [0] * 6
        for owner in row:
            asking = [ue for ue in range(5) if got[ue] < most[ue]]
            assert owner == max(asking, key=lambda ue: claims[ue] - got[ue], default=5)
            got[owner] += 1


@pytest.mark.parametrize("symbols", [25, 37])
def test_coarse_alpha_fair_with_every_size_is_alpha_fair(cell, symbols):
    scenario = cell(scenario="contiguous", V_DCM=symbols)
    fine = AlphaFair(scenario, 1, 0.1)
    coarse = CoarseAlphaFair(scenario, 1, 0.1, reach=1, slack=0)
    fine.reset(Streams.of("test", [0], 50).choice)
    for slot in play(scenario, coarse, Streams.of("test", [0], 50)):
        ue, bs = (replace(frame, dcm=coarse.book.actions[frame.dcm]) for frame in (slot.ue, slot.bs))
        assert torch.equal(fine.ue(ue)[1].clamp(min=0), slot.ucm.symbol)
        granted = (fine.rbs[fine.bs(bs).clamp(min=0)], coarse.rbs[slot.dcm.symbol])
        theirs, ours = ((rbs + fine.rbs[bs.dcm]).sort().values for rbs in granted)
        assert torch.equal(theirs, ours)  # sorted, since like UEs tie


@pytest.mark.parametrize(("down", "up"), [(2, 1), (3, 2), (16, 2), (20, 5), (48, 3), (8, 30)])
def test_coarse_alpha_fair_keeps_to_its_vocabulary(cell, down, up):
    scenario = cell(scenario="contiguous", V_DCM=down, V_UCM=up, U=5)
    for slot in play(scenario, CoarseAlphaFair(scenario, 1, 0.1, 3, 0.5), Streams.of("test", [0], 20)):
        assert slot.dcm.symbol.max() < down
        assert slot.ucm.symbol.max() < up
    assert slot.after.collided.sum() == 0 < slot.after.received_bits.sum()


@pytest.mark.parametrize(
    ("keys", "offered"), [({}, True), ({"U": 16}, False), ({"U": 16, "V_UCM": 8}, True), ({"V_DCM": 1}, False)]
)
def test_coarse_alpha_fair_is_a_rival_where_symbols_or_ues_are_few(cell, keys, offered):
    assert ("alpha_fair_coarse" in baselines_of(cell(scenario="contiguous", **keys)).baselines) == offered


def test_tuning_by_turns_ends_where_no_one_parameter_helps(cell):
    scenario = cell(scenario="contiguous", reward="jfi", T=12)
    episodes, baseline = Episodes(scenario, "evaluation", 30), baselines_of(scenario).baselines["alpha_fair"]
    found = episodes.tune(replace(baseline, by_turns=True))
    nearby = [found | {name: x} for name, values in baseline.grid.items() for x in values]
    scores = [mean(episodes.score(AlphaFair(scenario, **each)), "fitness") for each in (found, *nearby)]
    assert scores[0] == max(scores) > min(scores)


@pytest.mark.parametrize("ues", [3, 12])
def test_round_robin_shares_evenly_among_full_buffers(cell, ues):
    scenario = cell(scenario="contiguous", U=ues, p_a=1, density=50, T=60)
    rbs = torch.stack(
        [scenario.rbs[slot.dcm.symbol] for slot in play(scenario, RoundRobin(scenario), Streams.of("test", [0], 4))]
    )
    assert (rbs.sum(-1) == 8).all()
    assert rbs[12:].float().mean(0).flatten().tolist() == pytest.approx([8 / ues] * 4 * ues, abs=0.03)


def test_round_robin_favours_no_ue(cell):
    scenario = cell(scenario="contiguous", U=8)
    goodputs = Episodes(scenario, "test", 2000).score(RoundRobin(scenario))["ue_goodput_mbps"].mean(0)
    assert goodputs.max() / goodputs.min() < 1.06


def test_backoff_waits_within_a_window_that_doubles(cell):
    scenario = cell(U=1, p_a=1, tbler=1, T=40)
    sent = torch.cat([slot.action for slot in play(scenario, Backoff(scenario, 2, 2), Streams.of("test", [0], 200))], 1)
    waits = torch.stack([row.nonzero()[:4, 0].diff() - 2 for row in sent])  # the answer takes two slots
    assert [column.unique().tolist() for column in waits.T] == [list(range(4)), list(range(8)), list(range(8))]


def test_backoff_alone_sends_an_sdu_every_three_slots(cell):
    scenario = cell(U=1, p_a=1, tbler=0, T=25)
    scores = Episodes(scenario, "test", 2).score(Backoff(scenario, 1, 3))
    assert (mean(scores, "sdus_per_tti"), mean(scores, "reliability")) == (pytest.approx(8 / 25), 1)


@pytest.mark.parametrize("build", [lambda x: AlphaFair(x, 1, 0.1), lambda x: MaxWeight(x, 0, 0, 0, 8, 0)])
def test_a_wide_cell_is_scheduled_alike_in_a_small_batch_and_a_large_one(cell, build):
    scenario = cell(scenario="contiguous", U=12, M=14)
    episodes = Episodes(scenario, "test", 20)
    alone, among_many = (episodes.score(build(scenario), copies)["ue_goodput_mbps"] for copies in (1, 9))
    assert torch.equal(alone, among_many[:20])
