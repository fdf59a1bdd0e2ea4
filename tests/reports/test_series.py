"""What a study's figure reads from the runs of several seeds."""

import numpy as np
import pytest

from emergentmac.reports.runs import Run
from emergentmac.reports.series import of_seeds, selected
from emergentmac.reports.study import Panel


def run(checked, **tested):
    """With its best fitness on the evaluation episodes, and each protocol's on the test episodes."""
    protocols = {name: {"fitness": {"mean": mean, "ci95": 0.01}} for name, mean in tested.items()}
    summary = {"protocols": protocols, "labels": {"learner": "MADDPG+", "prior": "none"}}
    return Run("run", summary=summary, checks={"best_fitness": np.array([0, checked])})


def test_the_fittest_is_chosen_on_the_evaluation_episodes_and_a_failure_counts():
    result = of_seeds("", {}, [run(0.4, learned=0.6), run(0.5, learned=0.5), run(0.0, learned=0.0)])
    assert result.fittest("fitness").mean == 0.5
    assert result.stat("fitness") == pytest.approx((0.5, 0.5, 0.1))


def test_a_baseline_is_drawn_once_unless_the_setting_changes_its_score():
    results = [
        of_seeds("", {"reward": name}, [run(0, learned=0.5, pf=0.4, tuned=x)]) for name, x in (("a", 1), ("b", 2))
    ]
    (shown,) = selected(Panel("bars", ["fitness"]), results, ["pf", "tuned"]).values()
    assert [result.label for result in shown] == ["reward=a", "reward=b", "pf", "tuned, reward=a", "tuned, reward=b"]
