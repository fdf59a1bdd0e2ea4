"""Every learner must solve, from scratch, a game that cannot be won without signalling."""

import pkgutil
from dataclasses import dataclass

import pytest
import torch

from emergentmac.api.assembly import build_actors
from emergentmac.api.settings import resolve
from emergentmac.core.protocol import Vocabulary
from emergentmac.core.scenario import Message, Scenario, Spec
from emergentmac.evaluation.scoring import Episodes, mean, split
from emergentmac.learners.learner import Task
from emergentmac.learners.policy import Explorer, Policy


@dataclass(frozen=True)
class Secret:
    bit: torch.Tensor
    right: torch.Tensor


class GuessMyBit(Scenario):
    """The UE must name a bit that only the BS sees."""

    spec = Spec(1, 6, 1.0, Vocabulary(2, 1), False, torch.eye(2), torch.arange(2), torch.zeros(2, 1), 1.0, 0.0)

    def reset(self, draws):
        return Secret((draws.uniform(1) < 0.5).long(), draws.zeros(1))

    def observe(self, state):
        return {"level": torch.ones_like(state.bit)}, {"bit": state.bit}

    def step(self, state, action, draws):
        return Secret(state.bit, (action == state.bit).long())

    def deliver(self, choice, symbols, draws):
        return Message(choice.clamp(min=0), choice >= 0, choice.clamp(min=0))

    def ue_features(self, seen):
        return seen["level"][..., None].float()

    def bs_features(self, seen):
        return 2.0 * seen["bit"][..., None] - 1

    def hidden_features(self, state):
        return state.bit[..., None].float()

    def reward(self, before, after):
        return after.right.float()

    def kpis(self, state):
        return dict.fromkeys(("objective", "fitness"), state.right[:, 0].float())


SEEDS = range(8)
"""From scratch, a seed may settle on one action and never listen. With the thesis's learners about half do."""
THESIS = {
    "algorithm.updates": 24,
    "algorithm.lr": 0.003,
    "algorithm.tau": 0.1,
    "algorithm.logit_penalty": 0.02,
    "algorithm.discount": 0.5,
    "network.width": 32,
}
OTHER_CONVENTIONS = {
    "algorithm.samples": "hard",
    "algorithm.target_choices": "greedy",
    "algorithm.normalise_reward": True,
    "algorithm.precision": "float32",
}
DEEP = {
    "algorithm.logit_penalty": 0.01,
    "algorithm.discount": 0.9,
    "algorithm.updates": 32,
    "algorithm.tau": 0.5,
    "algorithm.replay_episodes": 256,
    "algorithm.teammates": "greedy",
    "algorithm.last_slot": "terminal",
}


@pytest.mark.parametrize(
    ("algorithm", "keys"),
    [
        ("maddpg_plus", {"algorithm.steps": 1}),
        ("mappo", {"algorithm.lr": 0.01, "algorithm.passes": 2}),
        ("maddpg", THESIS),
        ("maddpg", THESIS | {"algorithm.teammates": "sampled"}),
        ("maddpg_d2rl", THESIS | OTHER_CONVENTIONS | DEEP),
    ],
)
def test_learns_to_signal(algorithm, keys):
    torch.set_num_threads(1)
    sizes = {"algorithm.round_episodes": 64, "algorithm.batch": 128, "network.memory": 1}
    settings, game = resolve({"algorithm": algorithm, "prior": "none", **sizes, **keys}), GuessMyBit()
    actors, test = build_actors(settings, game, SEEDS), Episodes(game, "test", 200)
    policy = Policy(actors)
    task = Task(game, actors, settings.network, SEEDS, 64 * 60, policy, settings.mode.learned, 0, 0, 0)
    learner = pkgutil.resolve_name(settings.algorithm.target)(task, settings.algorithm)

    def solved():
        """Sampled, since random weights may happen to spell out a code in their likeliest choices. A guess wins 0.5."""
        scores = split(test.score(Explorer(actors), len(SEEDS)), len(SEEDS))
        return sum(mean(member, "objective") > 0.65 for member in scores)

    assert solved() == 0
    while learner.episodes < task.budget:
        learner.training_step()
    assert solved() >= (7 if algorithm in ("maddpg_plus", "mappo") else 3)
