"""The search behind the underlay learners' defaults, on other drops and another seed than the reported ones.

Usage: python benchmarks/underlay_tuning.py [SEARCH ...]. It changes one key at a time, keeps a change that helps, and
prints every trial. Rival learners start from the same values and are allowed the same number of trials.
"""

import sys
from itertools import zip_longest

from emergentmac.api.settings import resolve
from emergentmac.training.trainer import fit
from emergentmac.underlay.experiment import UnderlayExperiment

HELD_OUT = {"scenario.drop_seed": 1, "seed": 1}

POWER = {"scenario": "underlay_power", "algorithm": "dqn_phased"}
START = {"lr": 0.05, "discount": 0.5, "width": 32}
CONSTANT = {"epsilon": 0.1, "falling": False}
FALLING = {"falling": True, "epsilon": 0.02, "epsilon_start": 1.0, "epsilon_steps": 140_000}
PHASES = {"inertia": 0.5, "tolerance": 0.002, "exponent": 0.6}
COMMON_MOVES = {"lr": (0.02, 0.15, 0.007), "discount": (0, 0.25, 0.75), "width": (8, 64)}
CONSTANT_MOVES = {"epsilon": (0.2, 0.05, 0.3)} | COMMON_MOVES
FALLING_MOVES = {"epsilon": (0, 0.05), "epsilon_start": (0.6, 0.3), "epsilon_steps": (110_000,)} | COMMON_MOVES
PHASE_MOVES = {"tolerance": (0, 0.0005), "inertia": (0.25, 0.1), "exponent": (0.51, 0.9)}

QOE = {"scenario": "underlay_qoe", "scenario.newcomer": "scratch"}
QOE_START = {"discount": 0.5, "epsilon": 0.02, "epsilon_steps": 500}
QOE_MOVES = {"discount": (0, 0.25), "epsilon": (0.05, 0.01), "epsilon_steps": (1000,), "lr": (0.2, 0.03)}

# The fixed keys, the learner's starting values, the values to try, and the number of trials.
SEARCHES = {
    "phased_constant": (POWER, START | CONSTANT | PHASES, PHASE_MOVES | CONSTANT_MOVES, 18),
    "dqn_constant": (POWER | {"algorithm": "dqn"}, START | CONSTANT, CONSTANT_MOVES, 18),
    "phased_falling": (POWER, START | FALLING | PHASES, PHASE_MOVES | FALLING_MOVES, 18),
    "dqn_falling": (POWER | {"algorithm": "dqn"}, START | FALLING, FALLING_MOVES, 18),
    "phased_own": (POWER | {"reward": "own"}, START | CONSTANT | PHASES, CONSTANT_MOVES | PHASE_MOVES, 18),
    "safe": (POWER | {"algorithm": "safe", "U": 4}, {"epsilon": 0.75}, {"epsilon": (0.5, 1)}, 3),
    "qoe_dqn": (QOE, QOE_START | {"lr": 0.05}, QOE_MOVES, 8),
    "qoe_tabular": (QOE | {"algorithm": "tabular"}, QOE_START | {"lr": 0.1}, QOE_MOVES, 8),
}


def merit(fixed: dict, values: dict) -> float:
    """The relative difference is what counts, but in underlay_power ten points of optimal drops are worth 0.01."""
    keys = {f"algorithm.{key}": value for key, value in values.items()}
    training = UnderlayExperiment(resolve(fixed | HELD_OUT | keys))
    fit(training.learner)
    kpis = training.test(training.protocol()).summary["protocols"]["learned"]
    difference, optimal = (kpis[name]["mean"] for name in ("relative_difference", "optimal"))
    print(f"  {difference:.4f} {optimal:6.1%} {values}", flush=True)
    return 0.1 * optimal * (fixed["scenario"] == "underlay_power") - difference


def search(fixed: dict, best: dict, options: dict, trials: int) -> dict:
    turns = zip_longest(*([{key: value} for value in values] for key, values in options.items()))
    moves = [move for turn in turns for move in turn if move]
    merits = {str(best): merit(fixed, best)}
    for move in moves * trials:
        trial = best | move
        if str(trial) not in merits and len(merits) < trials:
            merits[str(trial)] = merit(fixed, trial)
            best = max(best, trial, key=lambda values: merits[str(values)])
    return best


if __name__ == "__main__":
    for name in sys.argv[1:] or SEARCHES:
        print(name)
        print(f"  best: {search(*SEARCHES[name])}")
