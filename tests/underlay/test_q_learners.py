"""The underlay's learners, against one user's learning written out with torch's own layers."""

from collections import Counter
from itertools import product

import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn

from emergentmac.api.settings import resolve
from emergentmac.core.errors import DivergedError
from emergentmac.core.random import generator
from emergentmac.training.trainer import fit
from emergentmac.underlay.experiment import UnderlayExperiment
from emergentmac.underlay.game import FOLLOW
from emergentmac.underlay.q_learners import experiments
from emergentmac.underlay.q_phased import revise

POWER, QOE = "underlay_power", "underlay_qoe"
ALGORITHMS = ("dqn", "dqn_phased", "tabular")


def training_of(scenario, drops=3, **keys):
    """`algorithm__lr` stands for `algorithm.lr`. Unless one is named, the learner is the slides'."""
    keys = {"algorithm": "dqn_phased" if scenario == POWER else "dqn"} | keys
    dotted = {key.replace("__", "."): value for key, value in keys.items()}
    return UnderlayExperiment(resolve({"scenario": scenario, "scenario.drops": drops, **dotted}))


def recorded(learner):
    """The list to which the game will add all that it plays."""
    played, play = [], learner.game.play
    learner.game.play = lambda *arguments: played.append(play(*arguments)) or played[-1]
    return played


def transitions(steps, drop, user):
    return list(zip(*(field[drop, user].tolist() for field in steps[:4]), strict=True))


def plain_network(q, drop, user):
    first, second = nn.Linear(len(q.first) - 1, q.first.shape[-1]), nn.Linear(q.first.shape[-1], q.shape[-1])
    first.load_state_dict({"weight": q.first[:-1, drop, user].T, "bias": q.first[-1, drop, user]})
    second.load_state_dict({"weight": q.second[drop, user], "bias": q.bias[drop, user, 0]})
    return nn.Sequential(first, nn.ReLU(), second)


@pytest.mark.parametrize(
    ("scenario", "keys"),
    [
        (POWER, {"algorithm": "dqn"}),
        (QOE, {"algorithm": "dqn", "algorithm__replay": 0, "U": 3}),
        (POWER, {"algorithm__phase": 40, "algorithm__exponent": 0.6}),
        (POWER, {"algorithm__phase": 40, "algorithm__exponent": 0.6, "algorithm__optimistic": True}),
    ],
)
def test_a_network_learns_as_one_plain_learner_would(scenario, keys):
    shared = {"algorithm__batch": 10, "algorithm__refresh": 3, "algorithm__lr": 0.05, "algorithm__discount": 0.5}
    learner = training_of(scenario, **shared, **keys).learner
    network, states, played = plain_network(learner.q, 2, 1), learner.game.features, recorded(learner)
    sgd, visits, best = torch.optim.SGD(network.parameters(), 0.05), Counter(), {}
    for update in range(10):
        learner.advance()
        batch = transitions(played[-1], 2, 1)
        if update % 3 == 0:
            frozen = network(states).amax(1).tolist()
        if update % 4 == 0:
            visits.clear()
        visits.update((x, a) for x, a, _, _ in batch)
        for x, a, reward, after in batch:
            best.setdefault((x, a), []).append((reward, after))
        loss = total = 0
        for x, a, reward, after in batch:
            outcomes = best[x, a] if "algorithm__optimistic" in keys else [(reward, after)]
            weight = visits[x, a] ** -keys.get("algorithm__exponent", 0)
            loss += weight * (network(states[x])[a] - max(r + 0.5 * frozen[y] for r, y in outcomes)) ** 2
            total += weight
        sgd.zero_grad()
        (loss / total).backward()
        sgd.step()
        torch.testing.assert_close(learner.q()[2, 1], network(states))


def test_the_table_follows_the_q_learning_rule():
    learner = training_of(QOE, U=3, algorithm="tabular", algorithm__lr=0.1, algorithm__discount=0.5).learner
    table, played = learner.q()[1, 0].clone(), recorded(learner)
    for _ in range(100):
        learner.advance()
        ((x, a, reward, after),) = transitions(played[-1], 1, 0)
        table[x, a] += 0.1 * (reward + 0.5 * table[after].max() - table[x, a])
    assert table.max() > 0.1
    torch.testing.assert_close(learner.q()[1, 0], table)


def test_a_batch_moves_the_table_as_its_steps_would_one_by_one():
    q = training_of(POWER, algorithm="tabular").learner.q
    q.table.zero_()
    q.fit(torch.tensor([15, 15, 15, 2]).expand(3, 2, -1), torch.ones(3, 2, 4), None, lr=0.1)
    assert [q()[0, 0, 1, 1].item(), q()[0, 0, 0, 2].item()] == pytest.approx([1 - 0.9**3, 0.1])


def test_replay_draws_a_users_own_latest_steps_since_the_newcomer_joined():
    learner = training_of(QOE, U=3, scenario__join=12, algorithm__replay=5, algorithm__batch=200).learner
    played, fit, drawn = recorded(learner), learner.q.fit, []
    learner.q.fit = lambda cells, *rest: drawn.append(cells) or fit(cells, *rest)
    for now in range(20):
        learner.advance()
        kept = played[max(now - 4, 12 * (now >= 12)) :]
        assert drawn[-1].shape[1] == 2 + (now >= 12)
        assert set(drawn[-1][2, 1].tolist()) == {11 * x + a for each in kept for x, a, *_ in transitions(each, 2, 1)}


def test_a_new_policy_is_near_best_or_kept_by_inertia():
    values = torch.tensor([1, 0.999, 0.9]).expand(20_000, 2, 2, 3)
    revised = revise(torch.full((20_000, 2, 2), 2), values, 0.002, 0.5, generator("revise", 0))
    shares = revised[..., 0].flatten().bincount() / 40_000
    assert shares.tolist() == pytest.approx([0.25, 0.25, 0.5], abs=0.01)  # four standard errors
    kept = revised == 2
    assert torch.equal(kept[..., 0], kept[..., 1])  # a policy is kept whole, and by each user on its own
    assert kept[:, :, 0].all(1).double().mean().item() == pytest.approx(0.25, abs=0.013)


def test_a_policy_changes_only_when_a_phase_ends():
    learner = training_of(POWER, algorithm__phase=50, algorithm__batch=20, algorithm__inertia=0).learner
    changed = []
    while learner.episodes < 120:
        before = learner.held.clone()
        learner.advance()
        changed += [] if torch.equal(before, learner.held) else [learner.episodes]
    assert changed == [50, 100]


def test_experiments_are_uniform_and_come_at_each_users_rate():
    tries = experiments(torch.tensor([[0], [0.2], [1]]), 4, (200, 3, 200), generator("tries", 0))
    shares = torch.stack([(tries[:, user] - FOLLOW).flatten().bincount(minlength=5) / 40_000 for user in range(3)])
    expected = torch.tensor([[1, 0, 0, 0, 0], [0.8, *[0.05] * 4], [0, *[0.25] * 4]])
    torch.testing.assert_close(shares, expected, atol=0.009, rtol=0)  # four standard errors


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("users", "mentor"), [(5, 0), (4, 1)])
def test_the_two_arms_differ_in_the_newcomers_weights_alone(algorithm, users, mentor):
    keys = {"U": users, "algorithm": algorithm, "scenario__join": 15, "algorithm__epsilon_steps": 10}
    scratch, transfer = (training_of(QOE, scenario__newcomer=arm, **keys).learner for arm in ("scratch", "transfer"))
    start = scratch.q().clone()
    for learner in (scratch, transfer):
        while learner.episodes < 15:
            learner.advance()
        assert not learner.state.any()
        assert learner.exploration().flatten().tolist() == pytest.approx(
            [learner.settings.epsilon] * (users - 1) + [0.3]
        )
    assert torch.equal(scratch.q()[:, :-1], transfer.q()[:, :-1])
    assert torch.equal(scratch.q()[:, -1], start[:, -1])
    torch.testing.assert_close(transfer.q()[:, -1], transfer.q()[:, mentor])
    assert not torch.equal(transfer.q()[:, mentor], start[:, mentor])


@pytest.mark.parametrize(
    "keys",
    [
        {"algorithm": "dqn", "algorithm__replay": 8},
        {"algorithm": "tabular"},
        {"algorithm__phase": 10},
        {"algorithm__phase": 10, "algorithm__optimistic": True},
    ],
)
def test_a_user_learns_from_its_own_row_alone(keys):
    """Where one user's reward and state ignore the other, nothing about the other may change what it learns."""

    def learned(other):
        learner = training_of(POWER, algorithm__batch=5, **keys).learner
        play = learner.game.play

        def apart(state, policy, tries):
            silent = torch.tensor([[1], [0]])
            steps = play(state, policy * silent, tries * silent)
            steps.action[:, 1] = other
            return steps._replace(reward=steps.reward + other * (1 - silent))

        learner.game.play = apart
        for _ in range(30):
            learner.advance()
        return learner.q()

    one, another = learned(1), learned(2)
    assert torch.equal(one[:, 0], another[:, 0])
    assert not torch.equal(one[:, 1], another[:, 1])


@pytest.mark.parametrize(("scenario", "algorithm"), list(product((QOE, POWER), ALGORITHMS)))
def test_a_checkpoint_of_any_round_resumes_exactly(scenario, algorithm, tmp_path):
    keys = {"U": 3, "algorithm": algorithm, "episodes": 50, "scenario__check_every": 14, "algorithm__batch": 4}
    keys |= {"algorithm__phase": 10, "algorithm__optimistic": True} if algorithm == "dqn_phased" else {}
    unbroken = training_of(scenario, **keys)
    fit(unbroken.learner, callbacks=[ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, auto_insert_metric_name=False)])
    assert unbroken.learner.episodes == 50
    for step in (1, 2, 3):  # before the newcomer, as it joins, and after
        resumed = training_of(scenario, **keys)
        fit(resumed.learner, checkpoint=tmp_path / f"{step}.ckpt")
        assert resumed.learner.validation.rows == unbroken.learner.validation.rows
        assert torch.equal(resumed.learner.q(), unbroken.learner.q())
        assert (
            resumed.test(resumed.protocol()).summary["protocols"]
            == unbroken.test(unbroken.protocol()).summary["protocols"]
        )


def result(training):
    fit(training.learner)
    protocols = training.test(training.protocol()).summary["protocols"]
    return ({kpi: value["mean"] for kpi, value in protocols[name].items()} for name in ("learned", "untrained"))


SHORT = {
    POWER: {"episodes": 18_000, "algorithm__falling": True, "algorithm__epsilon_steps": 15_000},
    QOE: {"episodes": 600, "U": 3, "scenario__check_every": 20, "algorithm__epsilon_steps": 200},
}


@pytest.mark.parametrize(("scenario", "algorithm"), list(product(SHORT, ALGORITHMS)))
def test_every_learner_learns(scenario, algorithm):
    phase = {"algorithm__phase": 1000 if scenario == POWER else 20} if algorithm == "dqn_phased" else {}
    learned, untrained = result(training_of(scenario, 16, algorithm=algorithm, **SHORT[scenario], **phase))
    assert learned["relative_difference"] < 0.6 * untrained["relative_difference"]


def test_optimists_find_the_optimum():
    keys = {"algorithm__optimistic": True, "algorithm__tolerance": 0, "algorithm__inertia": 0, "algorithm__lr": 0.1}
    keys |= {"algorithm__epsilon": 0.5}
    learned, _ = result(training_of(POWER, 20, episodes=45_000, **keys))
    assert learned["optimal"] >= 0.9
    assert learned["violation_rate"] < learned["learning_violation_rate"]


@pytest.mark.parametrize("users", [2, 3])
def test_safe_experimentation_finds_the_optimum(users):
    learned, untrained = result(training_of(POWER, 20, algorithm="safe", U=users, episodes=30_000))
    assert (untrained["objective"], learned["violation_rate"]) == (0, 0)
    assert learned["optimal"] >= 0.9


@pytest.mark.parametrize("cap", [0, 0.01, 0.2])
def test_the_cap_on_broken_steps_holds_in_every_drop_at_every_step(cap):
    learner = training_of(POWER, 20, algorithm="safe", U=3, algorithm__violation_cap=cap).learner
    played = recorded(learner)
    for _ in range(50):
        learner.advance()
    shares = torch.cat([steps.violation for steps in played], 1).cumsum(1) / torch.arange(1, 3001)
    assert 0.9 * cap <= shares.max() <= cap


def test_a_safe_user_holds_its_action_of_its_own_best_step():
    learner = training_of(POWER, algorithm="safe", U=3).learner
    played = recorded(learner)
    for _ in range(20):
        learner.advance()
        held, best = 0, 0
        for _, action, reward, _ in (step for steps in played for step in transitions(steps, 2, 1)):
            held, best = (action, reward) if reward > best else (held, best)
        assert learner.greedy()[2, 1].tolist() == [held, held]
    assert best > 0


def test_violations_while_learning_are_counted():
    training = training_of(POWER, 8, episodes=6000, algorithm__epsilon=1)
    game = training.scenario
    forbidden = 1 - game.worth(next(game.joint_actions(2))).allowed.double().mean().item()
    learned, _ = result(training)
    rates = [
        learned["learning_violation_rate"],
        *(row["learning_violation_rate"] for row in training.learner.validation.rows[1:]),
    ]
    assert rates == pytest.approx([forbidden] * 3, abs=0.013)  # four standard errors of a round


def test_a_loss_that_is_not_finite_names_the_cure():
    with pytest.raises(DivergedError, match=r"Lower algorithm\.lr"):
        fit(training_of(POWER, algorithm__lr=1e6).learner)
