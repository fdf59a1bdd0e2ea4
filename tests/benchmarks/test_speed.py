"""The benchmark's own logic. The peers are not installed here."""

import math
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from emergentmac.api.mac import MacExperiment
from emergentmac.api.settings import resolve
from emergentmac.baselines.slotted import ACK
from emergentmac.cli.main import VERBS
from emergentmac.core.protocol import Protocol, Vocabulary
from emergentmac.evaluation.scoring import Episodes, mean
from emergentmac.scenarios.slotted import DELETE, TRANSMIT


@pytest.fixture
def speed(monkeypatch):
    """Imports a module of the benchmark, which is not part of the package."""
    monkeypatch.setattr(sys, "path", [str(Path(__file__).parents[2]), *sys.path])
    return lambda name: import_module(f"benchmarks.speed.{name}")


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.mark.parametrize(("cap_s", "goal", "rounds"), [(3, None, 3), (9, 0.45, 5)])
def test_scoring_is_off_the_clock_and_the_cap_or_the_goal_ends_a_race(speed, cap_s, goal, rounds):
    clock, trained, module = Clock(), [], speed("referee")

    def score():
        clock.now += 100
        return len(trained) / 10

    def train():
        while True:
            clock.now += 1
            trained.append(None)
            referee.after_round(8 * len(trained))

    referee = module.Referee(score, cap_s, goal, clock)
    curve = referee.run(train)
    assert [point["seconds"] for point in curve] == list(range(rounds + 1))
    assert (module.time_to(curve, 0.15), module.time_to(curve, 0.9), module.episodes_per_s(curve)) == (2, math.inf, 8)


class Polling(Protocol):
    """UE 1 alone is granted, and each UE deletes on an ACK."""

    vocabulary = Vocabulary(3, 2)

    def ue(self, frame):
        return (frame.dcm == 1) * TRANSMIT + (frame.dcm == ACK) * DELETE, frame.ucm

    def bs(self, frame):
        return frame.seen["decoded"] + frame.dcm.new_tensor([0, 1, 0, 0])


@pytest.mark.parametrize("split", [False, True])
def test_a_peer_is_scored_as_we_are(speed, cell, split):
    def greedy(seen):
        dcm = seen["ue"][..., -3:].argmax(-1)
        if split:  # an agent's own row comes first, and its place last
            dcms = seen["bs"][..., 18].astype(int) + seen["bs"][..., -3].astype(int)
        else:
            dcms = ((seen["bs"][:, 0, 18::27].astype(int) + np.eye(4, dtype=int)[1]) @ [27, 9, 3, 1])[:, None]
        return {"ue": 2 * dcm, "bs": dcms}

    expected = mean(Episodes(cell(), *speed("referee").EPISODES).score(Polling()), "fitness")
    score = speed("flat").scorer(greedy, split)
    assert [score(), score()] == pytest.approx([expected] * 2)
    assert abs(expected) > 0.01


def test_a_peer_remembers_as_many_frames_as_we_do(speed):
    assert resolve().network.memory == speed("flat").MEMORY


def test_each_moment_is_charged_once(speed):
    clock = Clock()
    ledger = speed("shares").Ledger(clock)

    def spend(seconds, *calls):
        clock.now += seconds
        for call in calls:
            call()

    inner = ledger.timed("inner", lambda: spend(2), inner=True)
    inner()
    ledger.timed("outer", spend)(1, inner, lambda: spend(10), inner)
    assert ledger.seconds == {"outer": 11, "inner": 4}


def test_a_result_is_kept_and_a_failure_is_tried_again(speed, tmp_path, capsys):
    jobs = speed("jobs")
    store = jobs.Store(tmp_path, tmp_path)
    good, bad = (jobs.Job("referee:time_to", {"curve": [{"fitness": 1, "seconds": 7}], "fitness": x}) for x in (0, ""))
    store.run([bad, good], 1)
    assert (store[good], store.path(bad).exists()) == (7, False)
    capsys.readouterr()
    store.run([bad, good], 1)
    started, failed = capsys.readouterr().err.splitlines()
    assert '"fitness": ""' in started
    assert "failed" in failed


@pytest.mark.parametrize(("peer_s", "ratio"), [(80, "10.00x"), (None, "over 12.00x")])
def test_the_race_is_against_the_peers_time_or_its_last_score(speed, peer_s, ratio):
    class Results:
        def __getitem__(self, job):
            seconds = peer_s if job.function.startswith("jax") else [1, 8, None][job.keys["seed"]]
            return [{"seconds": 0.5, "fitness": 0}, {"seconds": seconds or 96, "fitness": 0.51 if seconds else 0.1}]

    (table,) = speed("sections").race(Results())
    assert (table[3][2:], table[4][3]) == (["8.0 (1.0 to never)", ratio], "not reached")


def test_a_whole_race_counts_the_set_up_but_its_cap_and_its_rate_do_not(speed):
    clock, module = Clock(), speed("referee")

    def train():
        for rounds in range(99):
            clock.now += 1 if rounds else 10
            referee.after_round(8 * rounds)

    referee = module.Referee(lambda: 0.0, 2, None, clock)
    curve = referee.run(train, whole=True)
    assert ([point["seconds"] for point in curve], module.episodes_per_s(curve)) == ([10, 11, 12], 8)


def test_the_goal_is_the_best_hand_made_protocols_score(speed):
    evaluator = MacExperiment(resolve()).evaluator
    scores = Episodes(evaluator.scenario, *speed("referee").EPISODES).score(evaluator.baseline(evaluator.best_baseline))
    assert mean(scores, "fitness") == pytest.approx(max(speed("plan").GOALS.values()), abs=5e-4)


def test_an_earlier_checkout_runs_its_own_code_on_the_keys_that_it_has(speed, tmp_path):
    sections = speed("sections")
    ours, theirs = sections.earlier(tmp_path).jobs[:2]
    assert (theirs.checkout, ours.keys.keys() - theirs.keys.keys()) == (tmp_path, {"network.averaging_slots"})
    assert len({job.name for job in sections.earlier(tmp_path).jobs}) == 18
    ours, theirs = sections.earlier(ours.checkout).jobs[:2]
    assert ours == theirs


def test_every_verb_is_timed(speed):
    assert {command.split()[0] for command, _, _ in speed("commands").VERBS} >= set(VERBS)


def test_both_sides_do_the_same_work(speed):
    plan = speed("plan")
    for name, (_, theirs, ours) in plan.SAME_WORK.items():
        settings = resolve(ours)
        updates = settings.algorithm.updates_for(settings.scenario.T)
        slots = theirs["round_episodes"] * settings.scenario.T
        assert updates == slots // theirs.get("slots_per_update", theirs["batch"]), name
        assert (settings.network.width, settings.algorithm.batch) == (theirs["width"], theirs["batch"])
