"""Train the runs behind docs/results.md, and print its tables.

Usage: python benchmarks/results.py FOLDER [STUDY ...]. Runs that FOLDER already holds are not repeated.
"""

import json
import subprocess
import sys
from pathlib import Path

SLOTTED = ("sdus_per_tti", "reliability", "collision_rate")
GRID = ("jfi", "goodput_mbps")

# A study's extra columns, then each run's overrides.
STUDIES = {
    "slotted": (SLOTTED[1:], [f"seed={seed}" for seed in range(5)]),
    "fairness": (GRID, [f"scenario=contiguous reward=jfi U={ues}" for ues in range(2, 9)]),
    "grids": (
        GRID,
        [
            "scenario=contiguous",
            "scenario=contiguous T=96",
            *(f"scenario=contiguous V_DCM={symbols} episodes=20000" for symbols in (1, 4, 48)),
            "scenario=bitmap cbler=0.1",
        ],
    ),
    "kappa": (
        ("uplink_kbps", "downlink_kbps"),
        [f"scenario=bitmap kappa={kappa}" for kappa in (0, 0.02, 0.05, 0.1, 0.2, 0.5)],
    ),
    "variants": (
        SLOTTED,
        [
            "V_DCM=2 V_UCM=1",
            "reward.collision_penalty=1",
            "mode=protocol_learning",
            "mode=access_learning",
            "prior=none",
        ],
    ),
    "mappo": ((), [f"algorithm=mappo scenario={name}" for name in ("slotted", "contiguous", "bitmap")]),
    "thesis": (
        SLOTTED,
        [
            "algorithm=maddpg U=2 p_a=0.33 episodes=40000",
            "algorithm=maddpg_d2rl U=2 p_a=0.33 episodes=40000",
            "algorithm=jsrl episodes=16000",
        ],
    ),
}


def summary_of(parent: Path, overrides: str) -> dict:
    folder = parent / overrides.replace("=", "-").replace(" ", "_")
    if not (folder / "summary.json").exists():
        words = ["resume", str(folder)] if folder.exists() else [*overrides.split(), "logger=csv", f"out='{folder}'"]
        subprocess.run([sys.executable, "-m", "emergentmac", *words], check=True, stdout=sys.stderr)
    return json.loads((folder / "summary.json").read_text())


def row(overrides: str, summary: dict, kpis: tuple[str, ...]) -> list[str]:
    protocols, verdict = summary["protocols"], summary["verdict"]
    thesis = next(name for name in ("contention_free", "pf") if name in protocols)
    fitness = [protocols[name]["fitness"]["mean"] for name in ("learned", "untrained", thesis, verdict["against"])]
    learned, untrained, published, best = (f"{value:.3f}" for value in fitness)
    return [
        f"`{overrides}`",
        learned,
        untrained,
        published,
        f"{best} `{verdict['against']}`",
        "{mean:+.4f} ± {ci95:.4f}".format(**verdict["difference"]),
        *(f"{protocols['learned'][kpi]['mean']:.4g}" for kpi in kpis),
    ]


def main(parent: str, *names: str) -> None:
    for name in names or STUDIES:
        kpis, runs = STUDIES[name]
        head = ["Overrides", "Learned", "Untrained", "Thesis's baseline", "Best hand-made", "Difference"]
        head += [*(f"`{kpi}`" for kpi in kpis)]
        rows = [row(overrides, summary_of(Path(parent), overrides), kpis) for overrides in runs]
        print(f"\n{name}\n", *("| " + " | ".join(line) + " |" for line in [head, ["---"] * len(head), *rows]), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
