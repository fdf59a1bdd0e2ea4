"""Learning from scratch: nothing is planted, the bonuses measure what they say, and a language emerges."""

import math

import pytest
import torch

from emergentmac.analysis.interventions import fitness_of, intervene
from emergentmac.api.mac import MacExperiment
from emergentmac.api.settings import resolve
from emergentmac.core.random import Streams, generator
from emergentmac.core.rollout import play
from emergentmac.learners.grounding import PRIORITY_GAIN
from emergentmac.learners.usage import Usage, information, probe
from emergentmac.training.trainer import fit


def probed(learner):
    learner.collect()
    return probe(learner.actors, learner.batches()[0], learner.draws("probe", 1))


@pytest.fixture
def learner(small):
    keys = {"scenario": "contiguous", "M": 3, "network": "grounded", "seeds": 2, "episodes": 10_000}
    return MacExperiment(small(**keys, **{"algorithm.round_episodes": 128, "algorithm.batch": 2048})).learner


@pytest.mark.parametrize(
    ("keys", "chosen"),
    [
        ({}, "maddpg_plus grounded none"),
        ({"scenario": "contiguous"}, "maddpg_plus planner none"),
        ({"scenario": "bitmap", "kappa": 0.1, "cbler": 0.1}, "maddpg_plus planner none"),
        ({"scenario": "bitmap", "prior": "grants"}, "knapsack bids grants"),
        ({"scenario": "bitmap", "algorithm": "knapsack"}, "knapsack bids grants"),
        ({"scenario": "bitmap", "prior": "signalling"}, "maddpg_plus set signalling"),
        ({"scenario": "bitmap", "network": "set"}, "maddpg_plus set signalling"),
        ({"scenario": "bitmap", "mode": "access_learning"}, "maddpg_plus set signalling"),
        ({"scenario": "bitmap", "mode": "access_learning", "prior": "none"}, "maddpg_plus grounded none"),
        ({"mode": "access_learning", "algorithm": "maddpg"}, "maddpg mlp none"),
        ({"algorithm": "mappo", "prior": "none"}, "mappo grounded none"),
    ],
    ids=str,
)
def test_the_default_learns_from_scratch_and_a_choice_brings_the_rest(keys, chosen):
    flat = resolve(keys).flat
    assert [flat["algorithm"], flat["network"], flat["prior"]] == chosen.split()


def test_information_has_its_closed_forms():
    flip = 0.1
    tables = torch.tensor([[[5.0, 0], [0, 5]], [[2, 6], [1, 3]], [[1 - flip, flip], [flip, 1 - flip]]])
    symmetric_channel = math.log(2) + flip * math.log(flip) + (1 - flip) * math.log(1 - flip)
    assert information(tables).tolist() == pytest.approx([math.log(2), 0, symmetric_channel], abs=1e-4)


def test_at_the_start_no_symbol_differs_from_another(learner):
    actors = learner.actors
    for table in (*actors.biases(), actors.avoidance(), actors.encoder.dcm_kinds(), actors.encoder.ucm_features):
        assert not table.any()
    usage = probed(learner)
    assert information(usage.actions_by_dcm).max() < 1e-3
    assert information(usage.ucms_by_level).max() < 1e-3


def test_a_ue_that_only_shares_a_routine_with_the_bs_earns_no_listening_bonus(learner):
    """The stored DCMs are made to match the actions exactly, and the UE still does not read them."""
    learner.actors.action_head.weight.data *= 1000
    learner.collect()
    fields = learner.replay.fields
    fields["heard"].copy_(fields["action"])
    usage = probe(learner.actors, learner.batches()[0], learner.draws("probe", 1))
    assert information(usage.actions_by_dcm).max() < 0.05


def test_each_members_symbols_take_the_features_of_what_they_cause(learner):
    actors, encoder = learner.actors, learner.actors.encoder
    codes = torch.stack([torch.randperm(7, generator=generator("code", member)) for member in range(2)])
    actors.listen.data = torch.eye(7)[codes]
    actors.report.data[:, 0, 3] = actors.report.data[:, 1:, 1] = 1
    usage = probed(learner)
    for _ in range(20):
        Usage(0, 0, actors.measured(usage)).ground()
    assert information(usage.actions_by_dcm).tolist() == pytest.approx([math.log(7)] * 2, abs=0.02)
    assert torch.allclose(encoder.dcm_features, encoder.action_features[codes], atol=1e-3)
    assert torch.equal(encoder.dcm_lengths.argmax(-1), learner.spec.footprint.sum(-1).long()[codes])
    has_data = encoder.ucm_features[..., 0]
    assert has_data[:, [3, 1]].flatten().tolist() == pytest.approx([0, 1, 0, 1], abs=1e-3)


def test_a_grant_goes_to_the_highest_priority_among_any_number_of_ues(small):
    """Picked one after another, the first UE to get it is distributed as a softmax over all UEs and nobody."""
    actors = MacExperiment(small(U=7)).learner.actors
    actors.encoder.dcm_lengths.data[0] = torch.tensor([[1.0, 0], [0, 1], [1, 0]])
    actors.priority.weight.data *= 100
    trunk = torch.randn(3, 7, 32, generator=generator("test", 0))
    grant = actors.dcm_bias(torch.zeros(3, 7, actors.encoder.bs_width), trunk)[..., 1].sigmoid()
    first = grant * torch.nn.functional.pad(1 - grant, (1, -1), value=1).cumprod(-1)
    priorities = torch.nn.functional.pad(PRIORITY_GAIN * actors.priority(trunk.relu())[..., 0], (0, 1))
    torch.testing.assert_close(first, priorities.softmax(-1)[:, :-1])


def test_penalties_grow_to_their_full_size(small):
    learner = MacExperiment(small(prior="none", **{"algorithm.lenient_episodes": 100})).learner
    slots = list(play(learner.task.scenario, learner.explorer(), Streams.of("test", [0], 50)))
    received, discarded = slots[-1].after.received_bits.sum().item() / 1024, slots[-1].after.discarded.sum().item()
    assert discarded > 100
    for learner.episodes, share in [(0, 0), (25, 0.25), (100, 1), (500, 1)]:
        assert learner.rewards(slots)[0].sum().item() == pytest.approx(received - share * discarded, abs=0.1)


def test_a_language_emerges_that_beats_the_thesis_baseline_and_is_needed():
    brief = {"episodes": 10_000, "algorithm.running": 0, "evaluation.test_episodes": 500, "evaluation.checks": 4}
    training = MacExperiment(resolve({"prior": "none", **brief}))
    fit(training.learner)
    evaluator = training.evaluator
    learned = training.player(training.learner.validation.best[0])
    intact = fitness_of(evaluator.test, learned)
    assert intact.mean() > 1.05 * fitness_of(evaluator.test, evaluator.baseline("contention_free")).mean()
    for trial in intervene(evaluator.test, learned, intact):
        if trial["direction"] == "downlink":
            assert trial["fitness"]["mean"] < 0.9 * intact.mean()


def test_beside_a_hand_made_bs_no_bonus_starts_another_language():
    ours, theirs = (resolve({"prior": "none", "mode": mode}).algorithm for mode in ("emergence", "protocol_learning"))
    assert (ours.listening > 0, ours.telling > 0, theirs.listening, theirs.telling) == (True, True, 0, 0)
