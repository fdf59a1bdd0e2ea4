"""What each part of the default learner is worth, on one seed and half its budget."""

from pathlib import Path

from benchmarks.results.runs import Table, fitness, summary_of
from benchmarks.results.studies import MAIN, NO_TRIALS, UNSEEN

CELL = f"{MAIN} U=4 episodes=30000 evaluation.checks=5 {NO_TRIALS}"
CHANGES = {
    "**The default**": "",
    "No positive listening": "algorithm.listening=0",
    "No positive signalling": "algorithm.telling=0",
    "No planner": "network=grounded",
    "A critic fitted to each UE's return": "algorithm.difference_share=0",
    "No critic of options": "algorithm.advantage_weight=0",
    "No replay": "algorithm.replay_episodes=512 algorithm.updates=12",
    "No soft targets": "algorithm.tau=1",
    "Grants given, and MAPPO": "algorithm=knapsack",
}


def ablation(parent: Path) -> Table:
    rows = [["Change", "Overrides", "Fitness"]]
    for change, overrides in CHANGES.items():
        summary = summary_of(parent, f"{CELL} {overrides} {UNSEEN}")
        rows.append([change, overrides and f"`{overrides}`", f"{fitness(summary):.3f}"])
    return rows
