"""Plan, then speak: nothing is planted, the BS finds what its symbols do, and a scheduler emerges."""

import pytest
import torch

from emergentmac.analysis.interventions import fitness_of, intervene
from emergentmac.api.mac import MacExperiment
from emergentmac.api.settings import resolve
from emergentmac.core.random import Streams, generator
from emergentmac.core.rollout import play
from emergentmac.learners.policy import Explorer
from emergentmac.training.trainer import fit


def test_at_the_start_no_symbol_has_a_feature_or_sways_a_ue(small):
    actors = MacExperiment(small(scenario="contiguous")).learner.actors
    assert not any(x.any() for x in (actors.encoder.dcm_features, actors.encoder.ucm_features, actors.speak))
    actions = actors.action_logits(torch.arange(37)[None]).softmax(-1)
    level = torch.arange(40)[None]
    ucms = actors.ucm_logits(torch.zeros(1, 40, actors.memory * actors.encoder.ue_width), 0 * level, level).softmax(-1)
    assert (37 * actions - 1).abs().max() < 0.1
    assert (9 * ucms - 1).abs().max() < 0.01


@pytest.mark.parametrize("keys", [{"scenario": "contiguous", "V_DCM": 12}, {"scenario": "bitmap"}], ids=str)
def test_each_members_bs_speaks_whichever_language_its_ues_have(small, keys):
    learner = MacExperiment(small(seeds=2, U=3, **keys)).learner
    actors, scenario = learner.actors, learner.task.scenario
    for member, table in enumerate(actors.listen.data):
        order = 1 + torch.randperm(len(table) - 1, generator=generator("code", member))
        table[0, 0] = table[order, actors.grants.actions[1:]] = 1
    actors.before_round()
    assert not torch.equal(*actors.speak)
    with torch.no_grad():
        slots = list(play(scenario, Explorer(actors), Streams.of("test", [0, 1], 8)))
    for slot in slots[1:]:
        assert (scenario.spec.footprint[slot.action].sum(1) == 1).all()


def test_a_scheduler_emerges_in_seconds_that_needs_both_directions():
    cell = {"scenario": "contiguous", "reward": "jfi", "U": 3, "M": 4, "seed": 11}
    brief = {"episodes": 6000, "algorithm.running": 0, "evaluation.episodes": 100, "evaluation.checks": 2}
    training = MacExperiment(resolve(cell | brief | {"evaluation.baselines": ["round_robin"]}))
    fit(training.learner)
    test, learned = training.evaluator.test, training.player(training.learner.validation.best[0])
    intact = fitness_of(test, learned)
    assert intact.mean() > fitness_of(test, training.evaluator.baseline("round_robin")).mean()
    assert fitness_of(test, training.player({"seed": 11})).mean() < 0.05 * intact.mean()
    for trial in intervene(test, learned, intact):
        assert trial["fitness"]["mean"] < 0.98 * intact.mean()
