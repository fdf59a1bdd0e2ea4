import pytest
import torch

from emergentmac.api.assembly import build_actors, build_scenario
from emergentmac.api.mac import MacExperiment
from emergentmac.api.settings import resolve
from emergentmac.baselines.grid import Static
from emergentmac.core.protocol import UNSENT
from emergentmac.core.random import Streams, generator
from emergentmac.core.rollout import play
from emergentmac.evaluation.scoring import Episodes, mean
from emergentmac.learners.actor_critic import Head, generalised_advantages
from emergentmac.learners.maddpg_plus import actor_loss
from emergentmac.learners.persistence import SemiPersistent
from emergentmac.learners.policy import Policy
from emergentmac.learners.replay import Replay
from emergentmac.training.population import load_members, member_weights
from emergentmac.training.trainer import fit


def test_advantages_against_plain_sums():
    reward, value = torch.rand(2, 1, 7, 1, generator=generator("test", 0))
    r, v = reward.flatten().tolist(), [*value.flatten().tolist(), 0]
    gae = [sum(0.72 ** (s - t) * (r[s] + 0.9 * v[s + 1] - v[s]) for s in range(t, 7)) for t in range(7)]
    assert generalised_advantages(reward, value, 0.9, 0.8, False).flatten().tolist() == pytest.approx(gae, abs=1e-6)
    gae = [sum(0.72 ** (s - t) * (r[s] + 0.9 * v[s + 1] - v[s]) for s in range(t, 6)) for t in range(7)]
    assert generalised_advantages(reward, value, 0.9, 0.8, True).flatten().tolist() == pytest.approx(gae, abs=1e-6)


def test_the_actor_surrogate_has_the_gradient_of_the_objective_written_out():
    rng = generator("test", 0)
    logits, scores = torch.randn(2, 6, 2, 5, generator=rng)
    logs = logits.requires_grad_().log_softmax(-1)
    taken, then = torch.randint(5, (6, 2, 1), generator=rng), torch.exp(torch.randn(6, 2, 1, generator=rng) / 2)
    then *= logs.detach().gather(-1, taken).exp()
    matters, residual = torch.randint(2, (6, 2, 1), generator=rng).float(), torch.randn(6, generator=rng)
    log_taken = logs.gather(-1, taken)
    ratio, gain = log_taken.exp() / then, residual[:, None, None]
    paid = torch.minimum(ratio * gain, ratio.clamp(0.8, 1.2) * gain) * (2 / ratio).clamp(max=1).detach()
    trusted = scores * ((ratio - 1).abs() < 0.2)
    objective = (((logs.exp() * (trusted - 0.3 * logs)).sum(-1, keepdim=True) + paid) * matters).mean()
    loss = actor_loss(Head(logs, taken, then, matters), logs.detach().exp(), scores, residual, 0.3, 0.2)
    found, expected = (torch.autograd.grad(x, logits, retain_graph=True)[0] for x in (loss, -objective))
    assert torch.allclose(found, expected, atol=1e-6)


def test_replay_wraps_and_keeps_members_groups_and_histories_apart():
    replay = Replay(members=2, episodes=6, group=2, slots=4, padding=2)
    for round_ in (1, 2):  # two groups each, into room for three
        member, group, repeat, slot = torch.meshgrid(*map(torch.arange, (2, 2, 2, 4)), indexing="ij")
        code = round_ * 10_000 + member * 1000 + group * 100 + repeat * 10 + slot
        replay.add({"x": code.reshape(8, 4, 1, 1)})
    batch = replay.sample(Streams.of("test", [0, 1], 200).world)
    now = batch["x"].view(2, 200, 2)
    assert set((now[0] // 100).flatten().tolist()) == {101, 200, 201}
    assert (now[1] // 1000 % 10 == 1).all()
    assert (now[..., 1] - now[..., 0] == 10).all()
    before, current = batch.history("x", 2)[:, 0].T
    assert torch.equal(before, (current - 1) * (batch.slot > 0))


def test_a_semi_persistent_message_is_sent_only_when_it_changes():
    link, sent, read = SemiPersistent(torch.zeros(1, dtype=torch.int64)), [], []
    for symbol in (0, 3, 3, 0, 0, 1):
        sent.append(link.say(torch.tensor([symbol])).item())
        read.append(link.read(torch.tensor([max(sent[-1], 0)])).item())
    assert sent == [UNSENT, 4, UNSENT, 1, UNSENT, 2]
    assert read == [0, 3, 3, 0, 0, 1]


@pytest.mark.parametrize(("down", "up"), [(4, 1), (16, 2), (37, 9), (48, 16)])
def test_the_prior_gives_a_working_start_at_any_vocabulary(small, cell, down, up):
    keys = {"scenario": "contiguous", "U": 3, "V_DCM": down, "V_UCM": up}
    scenario = cell(**keys)
    episodes = Episodes(scenario, "test", 100)
    planted, blank = (
        episodes.score(Policy(build_actors(small(**keys, algorithm="maddpg_plus", prior=prior), scenario, [0])))
        for prior in ("signalling", "none")
    )
    assert mean(planted, "collision_rate") == 0 < mean(blank, "collision_rate")
    assert mean(planted, "objective") > 0.99 * mean(episodes.score(Static(scenario)), "objective")


def test_without_the_prior_no_symbol_or_action_is_favoured(small):
    learner = MacExperiment(small(scenario="contiguous", prior="none", network="set")).learner
    learner.collect()
    for name, options in [("action", 37), ("ucm", 9), ("dcm", 37)]:
        head = learner.heads(learner.batches()[0])[name]
        assert (head.log_chances.exp() * options - 1).abs().max() < 0.3
    assert torch.equal(learner.actors.encoder.dcm_features, torch.eye(37))


@pytest.mark.parametrize("name", ["slotted", "contiguous", "bitmap"])
def test_the_thesis_heads_can_stand_for_what_an_expert_played(small, name):
    learner = MacExperiment(small(scenario=name, algorithm="jsrl")).learner
    slots = list(play(learner.task.scenario, learner.task.expert, Streams.of("test", [0], 8)))
    picks = learner.actors.picks_for(slots)
    assert learner.spec.heads.shape == {"slotted": (3,), "contiguous": (2, 8, 8), "bitmap": (2, 2, 2, 2)}[name]
    actions = learner.spec.heads[tuple(picks[head] for head in learner.actors.action_heads)]
    assert torch.equal(actions, torch.stack([slot.action for slot in slots], dim=1))


def test_the_jump_start_shrinks_only_while_the_mix_keeps_up(small):
    def guide_slots(threshold):
        keys = {"algorithm.threshold": threshold, "algorithm.check_episodes": 32, "algorithm.updates": 1}
        training = MacExperiment(small(algorithm="jsrl", episodes=96, **keys))
        fit(training.learner)
        return training.learner.guide_slots.item()

    assert (guide_slots(0), guide_slots(2)) == (17, 20)


def test_bonuses_pay_the_information_that_the_round_held(small):
    plain, paid = (MacExperiment(small(**{"reward.ic_bonus": b, "reward.ir_bonus": 2 * b})).learner for b in (0, 1))
    slots = list(play(plain.task.scenario, plain.task.expert, Streams.of("test", [0], 2000)))
    bonus = [
        (with_ - without).sum(-1).mean()
        for with_, without in zip(paid.rewards(slots), plain.rewards(slots), strict=True)
    ]
    assert bonus == pytest.approx([0.78, 2 * 1.64], abs=0.04)


def test_with_lossy_messages_the_prior_starts_as_robust_as_a_configured_grant(small):
    def scores(**keys):
        untrained = MacExperiment(small(scenario="bitmap", prior="signalling", cbler=0.3, **keys))
        protocols = untrained.test(untrained.protocol()).summary["protocols"]
        return protocols["untrained"]["objective"]["mean"] / protocols["static"]["objective"]["mean"]

    assert scores() == pytest.approx(1)
    assert scores(**{"prior.standing": False}) < 0.9


@pytest.mark.parametrize(
    ("keys", "visits"),
    [({"algorithm.updates": 12}, 1), ({"algorithm": "mappo"}, 1), ({"algorithm": "mappo", "algorithm.passes": 3}, 3)],
)
def test_a_round_visits_every_stored_slot_equally_often(small, keys, visits):
    learner = MacExperiment(small(seeds=2, **keys, **{"algorithm.running": 0})).learner
    learner.collect()
    rows = torch.cat([batch.start + batch.slot for batch in learner.batches()])
    assert rows.unique(return_counts=True)[1].tolist() == [visits] * (2 * 32 * 24)


def test_with_many_ues_the_untrained_bs_acknowledges_and_is_otherwise_quiet():
    settings = resolve({"prior": "signalling", "U": 32, "p_a": 0.02})
    actors = build_actors(settings, build_scenario(settings), [0])
    history, nothing = torch.zeros(1, 32, 4 * actors.encoder.bs_width), torch.zeros(1, 32, dtype=torch.int64)
    history[0, 5, 3 * actors.encoder.bs_width] = history[0, 9, 2 * actors.encoder.bs_width] = (
        1  # decoded now, and before
    )
    assert actors.bs_logits(history, nothing, nothing).argmax(-1).tolist() == [[2 * (ue == 5) for ue in range(32)]]


def test_weights_stored_without_the_bias_to_acknowledge_play_without_it():
    biased, plain = (resolve({"prior": "signalling", "U": 32, **keys}) for keys in ({}, {"prior.confirm": 0}))
    scenario = build_scenario(plain)
    stored, loaded = (build_actors(settings, scenario, [0]) for settings in (plain, biased))
    weights = member_weights(stored, 0)
    del weights["confirm"]
    history, nothing = torch.ones(1, 32, 4 * stored.encoder.bs_width), torch.zeros(1, 32, dtype=torch.int64)
    assert not torch.equal(*(x.bs_logits(history, nothing, nothing) for x in (stored, loaded)))
    load_members(loaded, [weights])
    assert torch.equal(*(x.bs_logits(history, nothing, nothing) for x in (stored, loaded)))


def test_batches_pass_once_over_the_newest_round_and_then_replay_the_others():
    replay = Replay(members=1, episodes=12, group=2, slots=3, padding=1)
    for number in range(4):  # the ring wraps
        replay.add({"id": 100 * number + torch.arange(12).view(4, 3, 1)})
    batches = replay.shuffled(Streams.of("test", [0], 1).choice, count=8, size=3)
    assert [batch.replayed for batch in batches] == [False] * 2 + [True] * 6
    newest, replayed = (torch.cat([x["id"] for x in part]).flatten().sort()[0] for part in (batches[:2], batches[2:]))
    assert newest.tolist() == list(range(300, 312))
    assert replayed.tolist() == [100 * number + n for number in (1, 2, 3) for n in range(12)]
