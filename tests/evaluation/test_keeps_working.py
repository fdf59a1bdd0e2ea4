"""Ways in which release 0.3.0's default protocols stopped working. Trials must see each, and today's must show none."""

import shutil
from functools import cache
from pathlib import Path

import pytest
import torch

from emergentmac.api.mac import MacExperiment
from emergentmac.api.settings import resolve
from emergentmac.core.random import Streams
from emergentmac.core.rollout import Rollout
from emergentmac.evaluation.long_runs import LongRun
from emergentmac.evaluation.scoring import pooled
from emergentmac.store.folders import upgraded
from emergentmac.store.tensors import read_protocol
from emergentmac.training.population import fittest_member

SHORT = LongRun("test", cells=16, warm_up=100, slots=400)
GRID, JFI = {"scenario": "contiguous"}, {"scenario": "contiguous", "reward": "jfi"}
UNEVEN = {"p_a": 0.15, "scenario.rate_spread": 0.9, "scenario.fading": "jakes"}
JAKES = {"p_a": 0.2, "scenario.fading": "jakes"}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(Path(__file__).with_name("protocols_0.3.0.zip"), folder)
    return lambda name: read_protocol(folder / f"{name}.pt")


@cache
def _trained(keys):
    from emergentmac.training.trainer import fit

    experiment = MacExperiment(resolve(dict(keys)))
    fit(experiment.learner)
    return experiment.protocol()


def trained(keys):
    return _trained(tuple(keys.items()))


def placed(protocol, keys):
    settings = resolve(
        upgraded(protocol["config"]) | {"algorithm.fewest_ues": None, "evaluation.trials": ["long"]} | keys
    )
    return MacExperiment(settings), fittest_member(protocol)


def outcome(protocol, trial, keys, run=SHORT):
    experiment, member = placed(protocol, keys | {"evaluation.trials": [trial]})
    return experiment.evaluator.trials.play(run, experiment.anywhere([member["weights"]]))[0][trial]


def rate_beside_a_silent_ue(protocol):
    """The SDUs a slot of each of the others, in slots 500 to 1,000."""
    experiment, member = placed(protocol, JAKES)
    scenario, player = experiment.scenario.under(load=torch.tensor([[0.0, 1, 1, 1]])), experiment.player(member)
    streams = Streams.of("test", [0], 16)
    player.reset(streams.choice)
    rollout = Rollout(scenario, player.vocabulary, streams)
    with torch.inference_mode():
        first, last = (list(rollout.play(player, 500))[-1].after.received_bits[:, 1:] for _ in range(2))
    return (last - first).float().mean().item() / (500 * scenario.sdu_bits)


@pytest.mark.parametrize(
    ("name", "trial", "rival", "keys", "fault"),
    [
        ("quick_start", "crowd", "hybrid", {}, "loses"),
        ("geomean", "uneven", "round_robin", {}, "loses|delivers|p99"),
        ("jfi", "long", "round_robin", UNEVEN, "loses"),
        ("jfi", "churn", "round_robin", {}, "loses"),
        ("quick_start", "long", "hybrid", {"control_delay": 2}, "loses"),
    ],
)
def test_a_released_protocol_fails_the_trial_that_it_should(released, name, trial, rival, keys, fault):
    failed = outcome(released(name), trial, keys | {"evaluation.baselines": [rival]})
    assert any(word in failed.reason for word in fault.split("|"))


def test_a_released_protocol_passes_where_it_worked(released):
    assert outcome(released("quick_start"), "long", {"evaluation.baselines": ["hybrid"]}).passed


@pytest.mark.study
@pytest.mark.parametrize(
    ("training", "keys"),
    [
        ({}, {"U": 8, "p_a": 0.08}),
        ({}, {"U": 6, "p_a": 0.1}),
        ({}, {"U": 2, "p_a": 0.2}),
        ({}, {}),
        (GRID, JAKES),
        (JFI, UNEVEN),
        (JFI, UNEVEN | {"U": 2, "L_SDU": 3564}),
        (JFI, {}),
        ({"control_delay": 2}, {}),
    ],
    ids=str,
)
def test_a_default_protocol_keeps_working(training, keys):
    result = outcome(trained(training), "long", keys, LongRun("test", 32, 200, 1000))
    assert result.passed, result.reason
    assert "scenario" in training or pooled(result.scores["lost_share"]) < 0.001


@pytest.mark.study
def test_a_silent_ue_no_longer_starves_the_others(released):
    assert rate_beside_a_silent_ue(released("geomean")) < 0.15
    assert rate_beside_a_silent_ue(trained(GRID)) > 0.19
