"""Tables with a row for each cell, on seeds and test episodes that nothing was tuned on."""

import statistics
from pathlib import Path

from benchmarks.results.runs import Table, fitness, summary_of

UNSEEN = "seed=20 evaluation.seed=21"
MAIN = "scenario=contiguous reward=jfi"
NO_TRIALS = "evaluation.trials=[]"
QUICK_START, SWEEP = "scenario=slotted seeds=5", [f"{MAIN} U={ues} seeds=5" for ues in (2, 4, 6, 8)]
STUDIES = {
    "defaults": [QUICK_START, *SWEEP, "scenario=bitmap seeds=3", *(f"{MAIN} U={ues}" for ues in (3, 5, 7))],
    "objectives": [
        f"scenario=contiguous reward={reward} U={ues} {NO_TRIALS}"
        for reward in ("geomean", "goodput", "min")
        for ues in (4, 8)
    ],
    "signalling": [
        *(
            f"scenario=bitmap U={ues} {control} {NO_TRIALS}"
            for control in ("cbler=0.1", "kappa=0.02", "kappa=0.1")
            for ues in (4, 8)
        ),
        f"scenario=bitmap U=8 {NO_TRIALS}",
        f"scenario=contiguous U=4 V_DCM=16 V_UCM=2 {NO_TRIALS}",
        f"scenario=contiguous U=8 V_DCM=8 V_UCM=4 {NO_TRIALS}",
        f"V_DCM=2 V_UCM=1 {NO_TRIALS}",
        "control_delay=4",
        "cbler=0.05",
    ],
    "scale": [
        *(f"scenario=contiguous {size} {NO_TRIALS}" for size in ("U=16", "U=32", "U=8 M=52")),
        "U=16 p_a=0.04",
        f"U=32 p_a=0.02 {NO_TRIALS}",
    ],
    "delay": ["scenario=contiguous reward=delay"],
}


def row(parent: Path, cell: str) -> list[str]:
    summary = summary_of(parent, f"{cell} {UNSEEN}")
    against, trials = summary["verdict"]["against"], summary["trials"]
    members = summary.get("population", {}).get("members", [])
    scores = [member["fitness"] for member in members] or [fitness(summary)]
    passed = [sum(seed in trial["seeds_passed"] for trial in trials.values()) for seed in range(20, 20 + len(scores))]
    failures = {name: len(scores) - len(trial["seeds_passed"]) for name, trial in trials.items()}
    median, best = statistics.median(scores), fitness(summary, against)
    return [
        f"`{cell.removesuffix(NO_TRIALS).strip()}`",
        f"{median:.3f}" + f" ({min(scores):.3f} to {max(scores):.3f})" * (len(scores) > 1),
        f"{fitness(summary, 'untrained'):z.3f}",
        f"{best:.3f} `{against}`",
        f"{median / best:.3f}",
        ", ".join(map(str, passed)) if trials else "",
        ", ".join(f"`{name}`" + f" ({count})" * (count > 1) for name, count in failures.items() if count),
    ]


def study(parent: Path, name: str) -> Table:
    head = ["Overrides", "Learned", "Untrained", "Best hand-made", "Ratio", "Trials passed", "Failed"]
    rows = [head, *(row(parent, cell) for cell in STUDIES[name])]
    return rows if any(each[5] for each in rows[1:]) else [each[:5] for each in rows]
