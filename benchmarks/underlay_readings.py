"""Other readings of the slides, for their 69% of optimal drops and their row for a user's own reward.

Usage: python benchmarks/underlay_readings.py. Each reading changes one thing in the slides' learner or in its game.
"""

from unittest.mock import patch

import torch

from emergentmac.api.settings import resolve
from emergentmac.training.trainer import fit
from emergentmac.underlay.experiment import UnderlayExperiment
from emergentmac.underlay.power import Power
from emergentmac.underlay.q_phased import Phased

throughputs, after_update = Power.throughputs, Phased.after_update


def limit_for_each(game, actions):
    """The limit holds for each user's interference alone, as if each had a primary link of its own."""
    losses = [throughputs(game, actions * alone[:, None])[0] for alone in torch.eye(game.users, dtype=torch.int64)]
    return torch.stack(losses).amax(0), throughputs(game, actions)[1]


def counts_run_on(learner, rng):
    """The visits that set the learning rate do not restart with a phase."""
    visits = learner.visits.clone()
    after_update(learner, rng)
    learner.visits.copy_(visits)


READINGS = {
    "ours": ({}, {}, {}),
    "exploration falls": ({"algorithm.falling": True}, {}, {}),
    "visit counts run on": ({}, {}, {"after_update": counts_run_on}),
    "7 powers, 5 dB apart": ({"scenario.levels": 7, "scenario.level_step_db": 5}, {}, {}),
    "a limit for each user": ({}, {"throughputs": limit_for_each}, {}),
}
"""Each one's keys, and the methods that it replaces in the game and in the learner."""

if __name__ == "__main__":
    for name, (keys, game, learner) in READINGS.items():
        for reward in ("shared", "own"):
            with (
                patch.multiple(Power, **{"throughputs": throughputs} | game),
                patch.multiple(Phased, **{"after_update": after_update} | learner),
            ):
                base = {"scenario": "underlay_power", "algorithm": "dqn_phased", "reward": reward}
                training = UnderlayExperiment(resolve(base | keys))
                fit(training.learner)
                kpis = training.test(training.protocol()).summary["protocols"]["learned"]
            shown = (kpis[kpi] for kpi in ("relative_difference", "optimal", "phases_to_converge"))
            print(f"{name:24}{reward:8}", *("{mean:7.3f} ± {ci95:.3f}".format(**kpi) for kpi in shown), flush=True)
