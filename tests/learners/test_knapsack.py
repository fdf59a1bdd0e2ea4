from dataclasses import replace

import pytest
import torch

from emergentmac.api.assembly import build_actors, build_scenario, check_fits
from emergentmac.api.checking import check_parts
from emergentmac.api.mac import MacExperiment, drawn_cell
from emergentmac.api.settings import resolve
from emergentmac.core.errors import ConfigError, DivergedError
from emergentmac.core.random import Streams, generator
from emergentmac.core.rollout import play
from emergentmac.evaluation.scoring import mean
from emergentmac.learners.policy import Explorer
from emergentmac.training.trainer import fit

RANGES = {"algorithm.fewest_ues": 2, "algorithm.lightest_load": 0.5}
KNAPSACK = {"scenario": "contiguous", "algorithm": "knapsack"}
ONE_ROUND = {"algorithm.replay_episodes": 32}


def actors_of(**keys):
    settings = resolve(KNAPSACK | keys)
    scenario = build_scenario(settings)
    return scenario, build_actors(settings, scenario, [0])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"scenario": "slotted", "algorithm": "knapsack"}, "scenario=slotted"),
        ({"algorithm": "knapsack", "V_DCM": 1}, "V_DCM=1"),
        ({"algorithm": "knapsack", "mode": "access_learning"}, "mode=access_learning"),
        ({"algorithm": "mappo", "prior": "grants"}, "prior=grants"),
        ({"prior.listen": 1}, "prior=signalling"),
        ({"algorithm": "knapsack", "algorithm.telling": 0.2}, "prior=signalling"),
        ({"network.memory": 1}, "network.memory=2"),
        ({"algorithm.fewest_ues": 5}, "over U=4"),
        ({"scenario": "slotted", "network": "planner"}, "scenario=slotted"),
        ({"network": "planner", "prior": "signalling"}, "Add prior=none"),
        ({"network": "planner", "prior": "none", "mode": "access_learning"}, "mode=access_learning"),
    ],
)
def test_refusals(keys, cause):
    with pytest.raises(ConfigError, match=cause):
        resolve({"scenario": "contiguous", **keys}).check_trainable()


def test_divergence_is_reported(small):
    with pytest.raises(DivergedError, match="loss is"):
        fit(MacExperiment(small(scenario="contiguous", episodes=256, **{"algorithm.lr": 1e20})).learner)


def test_no_weight_grows_with_the_ues_or_the_band():
    shapes = [
        {name: x.shape for name, x in actors_of(U=ues, M=rbs, V_UCM=4)[1].state_dict().items()}
        for ues, rbs in ((2, 4), (32, 8), (8, 52))
    ]
    assert shapes[0] == shapes[1] == shapes[2]


def test_ues_are_interchangeable():
    _, actors = actors_of(U=5)
    history, order = (
        torch.rand(7, 5, actors.memory * actors.encoder.bs_width, generator=generator("test", 0)),
        [3, 0, 4, 2, 1],
    )
    torch.testing.assert_close(actors.bids(history)[:, order], actors.bids(history[:, order]))


@pytest.mark.parametrize("keys", [{}, {"V_DCM": 8, "V_UCM": 1}, {"U": 1}, {"U": 20, "V_DCM": 48, "V_UCM": 12}])
def test_even_exploring_it_fills_the_band_and_never_collides(keys):
    scenario, actors = actors_of(**keys)
    for slot in play(scenario, Explorer(actors), Streams.of("test", [0], 20)):
        assert (scenario.spec.footprint[actors.grants.actions[slot.dcm.symbol]].sum(1) == 1).all()
    assert slot.after.collided.sum() == 0 < slot.after.received_bits.sum()


@pytest.mark.parametrize("number", [0.0, 1 - 2**-24])
def test_a_draw_at_either_end_still_fits_the_band(monkeypatch, number):
    scenario, actors = actors_of()
    streams = Streams.of("test", [0], 4)
    monkeypatch.setitem(vars(streams.choice), "uniform", lambda *shape: torch.full((4, *shape), number))
    for slot in play(scenario, Explorer(actors), streams):
        assert scenario.rbs[slot.dcm.symbol].sum(-1).max() <= 8


def test_it_passes_the_coarse_scheduler_in_seconds():
    keys = KNAPSACK | {"reward": "min", "U": 3, "M": 4, "V_DCM": 8, "V_UCM": 2, "seed": 11}
    brief = {
        "episodes": 3000,
        "algorithm.running": 0,
        "evaluation.episodes": 100,
        "evaluation.checks": 2,
        "evaluation.trials": [],
    }
    training = MacExperiment(resolve(keys | brief))
    fit(training.learner)
    found = {
        name: kpis["fitness"]["mean"] for name, kpis in training.test(training.protocol()).summary["protocols"].items()
    }
    assert found["learned"] > found["alpha_fair_coarse"] > found["untrained"]


def test_cells_are_drawn_from_the_whole_range():
    settings = resolve({"scenario": "contiguous", "U": 5, "density": 0.8, **RANGES})
    cells = [drawn_cell(settings.scenario, settings.algorithm, 256 * n) for n in range(100)]
    assert {cell.U for cell in cells} == {2, 3, 4, 5}
    loads = {round(build_scenario(replace(settings, scenario=cell)).density, 2) for cell in cells}
    assert loads == {0.4, 0.5, 0.6, 0.7, 0.8}


def test_fewer_ues_keep_the_load_where_sdus_have_one_size():
    settings = resolve({"U": 16, "p_a": 0.04, "algorithm.fewest_ues": 2})
    cells = [drawn_cell(settings.scenario, settings.algorithm, 256 * n) for n in range(20)]
    assert len({cell.U for cell in cells}) > 5
    assert [cell.U * cell.p_a for cell in cells] == pytest.approx([0.64] * 20)


@pytest.mark.parametrize("keys", [KNAPSACK, ONE_ROUND, {"scenario": "bitmap", **ONE_ROUND}])
def test_a_range_of_one_cell_trains_as_that_cell_does(small, keys):
    plain, ranged = (MacExperiment(small(**keys, **more, episodes=128)) for more in ({}, {"algorithm.fewest_ues": 4}))
    start = {name: x.clone() for name, x in plain.learner.actors.state_dict().items()}
    for training in (plain, ranged):
        fit(training.learner)
    torch.testing.assert_close(ranged.learner.state_dict(), plain.learner.state_dict())
    assert not all(torch.equal(x, start[name]) for name, x in plain.learner.actors.state_dict().items())


@pytest.mark.parametrize("keys", [{"scenario": "contiguous"}, {"mode": "protocol_learning", **ONE_ROUND}])
def test_training_over_ranges_resumes_exactly(small, keys):
    settings = small(**keys, **RANGES)
    assert f"algorithm={settings.flat['algorithm']}" in check_parts(settings)


def test_a_protocol_is_bound_to_the_meaning_of_its_reports(small):
    protocol = MacExperiment(small(**KNAPSACK)).protocol()
    with pytest.raises(ConfigError, match=r"reach=8\.0 does not fit"):
        check_fits(small(**KNAPSACK, **{"network.reach": 8}), protocol)


def test_a_protocol_plays_another_cell_as_if_it_had_been_built_for_it(small):
    weights = MacExperiment(small(**KNAPSACK, U=8, V_UCM=2)).learner.validation.best[0]["weights"]
    two = MacExperiment(small(**KNAPSACK, U=2, V_UCM=2))
    moved, built = (
        mean(two.evaluator.test.score(two.player({"seed": 0} | x)), "fitness") for x in ({"weights": weights}, {})
    )
    assert moved == built
