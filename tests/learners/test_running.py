"""Training on cells that keep running."""

from types import SimpleNamespace

import pytest
import torch

from emergentmac.api.assembly import build_actors, build_scenario
from emergentmac.api.checking import check_parts
from emergentmac.api.mac import MacExperiment
from emergentmac.core.random import Streams, generator
from emergentmac.core.rollout import Rollout, play
from emergentmac.learners.policy import Explorer, Policy


@pytest.mark.parametrize(
    "keys",
    [
        {"reward": "delay"},
        {"control_delay": 3, "algorithm": "mappo"},
        {"scenario": "contiguous", "U": 5, "prior": "signalling"},
        {"scenario": "bitmap", "kappa": 0.02, "prior": "signalling"},
        {"scenario": "contiguous", "V_DCM": 16, "V_UCM": 2, "control_delay": 2},
        {"scenario": "bitmap", "kappa": 0.2},
        {"scenario": "bitmap", "kappa": 0.2, "control_delay": 2, "algorithm": "knapsack"},
    ],
    ids=str,
)
def test_an_update_sees_the_probabilities_that_were_played_in_every_kind_of_cell(small, keys):
    """So picking DCMs in turn agrees with scoring them at once, and each lines up with its slot and its history."""
    learner, kinds = MacExperiment(small(seeds=2, T=8, episodes=160, **keys)).learner, set()
    for weight in learner.actors.parameters():
        weight.data += 0.1 * weight.requires_grad * torch.randn(weight.shape, generator=generator("test", 0))
    learner.actors.before_round()
    for _ in range(5):
        learner.collect()
        for batch in learner.batches():
            kinds.add((learner.is_running(batch), batch["level"].shape[1] / learner.spec.ues > 1))
            for head in learner.heads(batch).values():
                now = head.log_chances.gather(-1, head.taken).exp()
                assert torch.allclose(now * head.matters, head.old_prob * head.matters, atol=1e-4)
    assert kinds == {(False, False), (True, False), (True, True)}


def test_cells_outlive_a_window_and_differ_in_their_conditions(small):
    learner = MacExperiment(small(**{"algorithm.round_episodes": 512, "algorithm.group": 2})).learner
    cells, explorer = learner.running[0], Explorer(learner.actors)
    with torch.no_grad():
        first, second = (cells.play(explorer, explorer, Streams.of(name, [0], 128, 2)) for name in "ab")
    ended, started = first[-1].after, second[0].before
    kept = started.elapsed[::2, 0] > 0
    assert 0.85 < kept.float().mean() < 1
    assert torch.equal(started.queued[::2][kept], ended.queued[::2][kept])
    assert torch.equal(started.queued[::2], started.queued[1::2])
    assert not torch.equal(ended.queued[::2], ended.queued[1::2])
    conditions = cells.scenario.conditions
    density = (conditions.load / (1 + conditions.leave / conditions.join)).mean(-1) * cells.scenario.density
    assert (density.min() < 0.1, density.max() > 0.9) == (True, True)
    assert (conditions.cbler.unique().numel(), conditions.leave.unique().numel()) == (2, 2)
    assert [each.scenario.spec.ues for each in learner.running] == [4, 8, 2]


def test_a_large_cell_is_grown_from_a_small_one_and_resumes_exactly(small):
    settings = small(U=16, p_a=0.04, T=4, episodes=320)
    learner, played = MacExperiment(settings).learner, []
    for learner.episodes in range(0, 320, 64):
        played.append((learner.cells_in_turn()[0].scenario.spec.ues, learner.cells_in_turn()[0].scenario.density))
    assert played == [(ues, pytest.approx(0.64)) for ues in (4, 8, 16, 16, 16)]
    assert "algorithm=maddpg_plus" in check_parts(settings)


def test_a_window_bootstraps_where_an_episode_ends(small, monkeypatch):
    """With a reward of 1 in every slot, and a critic that says 1 / (1 - discount), only an episode's end surprises."""
    learner = MacExperiment(small(**{"algorithm.discount": 0.9, "algorithm.batch": 512}, prior="signalling")).learner
    learner.target.value.weight.data.zero_()
    learner.target.value.bias.data.fill_(10)
    rewards = learner.rewards
    monkeypatch.setattr(learner, "rewards", lambda slots: ((now := rewards(slots)[0]) * 0 + 1, now * 0))
    learner.collect()
    errors = {learner.is_running(batch): batch["error"].square().mean().item() for batch in learner.batches()}
    assert errors[True] < 1e-9
    assert errors[False] > 1


@pytest.mark.parametrize("keys", [{}, {"scenario": "bitmap"}, {"scenario": "bitmap", "network": "grounded"}], ids=str)
def test_no_input_grows_with_time_even_beside_a_silent_ue(small, keys):
    settings = small(**keys, **{"scenario.averaging_slots": 20})
    scenario = build_scenario(settings).under(load=torch.tensor([[0.0, 1, 1, 1]]))
    policy, streams = Explorer(build_actors(settings, scenario, [0])), Streams.of("test", [0], 16)
    policy.reset(streams.choice)
    with torch.no_grad():
        list(Rollout(scenario, policy.vocabulary, streams).play(policy, 600))
    for side in ("ue", "bs"):
        early, late = (
            policy.noted(f"{side}_history")[:, part].mean((0, 1)) for part in (slice(200, 300), slice(500, 600))
        )
        assert (late - early).abs().max() < 0.4


@pytest.mark.parametrize("delay", [1, 3])
def test_the_bs_knows_what_a_ue_will_need_when_its_grant_arrives(small, delay):
    """With exact reports, and but for what has arrived since."""
    keys = {"V_UCM": 300, "network.reach": 0, "network.stretch": 1, "network.report": 100, "p_a": 0.05}
    settings = small(scenario="contiguous", prior="grants", U=2, L_SDU=9000, control_delay=delay, T=40, **keys)
    scenario = build_scenario(settings)
    actors = build_actors(settings, scenario, [0])
    policy, checked = Explorer(actors), 0
    with torch.no_grad():
        slots = list(play(scenario, policy, Streams.of("test", [0], 64)))
    for now in range(2 * delay, 40 - delay):
        told = actors.demands(policy.noted("bs_history")[:, now])[..., 0] * actors.share
        in_flight = sum(scenario.rbs[slot.dcm.symbol] for slot in slots[now - delay : now])
        needed = slots[now].ue.seen["level"] - in_flight
        unchanged = slots[now].before.arrived == slots[now - delay].before.arrived
        sure = unchanged & (needed > 0) & (needed < 8) & (slots[now - delay].ucm.symbol > 0)
        checked += sure.sum()
        assert ((told - needed).abs() < 1.01)[sure].all()
    assert checked > 30


def test_an_absent_ue_gets_no_grant(small):
    settings = small(scenario="contiguous", prior="grants", **{"scenario.session_slots": 5})
    scenario = build_scenario(settings)
    for slot in play(scenario, Policy(build_actors(settings, scenario, [0])), Streams.of("test", [0], 16)):
        assert torch.equal(scenario.rbs[slot.dcm.symbol].sum(-1), 8 * slot.bs.present.any(-1))


def test_dear_messages_make_the_grants_semi_persistent(small):
    def downlink(kappa):
        experiment = MacExperiment(small(scenario="bitmap", prior="grants", kappa=kappa))
        return experiment.evaluator.test.score(experiment.player({"seed": 0}))["downlink_kbps"].mean()

    assert downlink(0.5) < 0.15 * downlink(0.02)


def test_the_best_policy_is_the_fittest_late_one_that_falls_least_short_in_the_trials(small, monkeypatch):
    validation = MacExperiment(small(seeds=3)).learner.validation
    late = [(0.4, 0.495, 0.497, 0.5), (0.5, 0.499), (0.3, 0.2)]  # the last seed has collapsed
    validation.shortlists = [[{"fitness": fitness, "weights": None} for fitness in each] for each in late]
    validation.best = [{"fitness": 0.5, "weights": None}] * 3
    outcomes = [{"long": SimpleNamespace(margin=x, scores=True)} for x in (0.3, 0.1, -0.1, -0.2, -0.1, -0.5)]
    monkeypatch.setattr(validation.evaluator.trials, "play", lambda *_: outcomes)
    validation.choose_by_trials()
    assert [best["fitness"] for best in validation.best] == [0.497, 0.499, 0.5]
    assert validation.protocol()["fittest"] == 0
