"""Train the runs behind docs/results.md and the ablation of docs/learning.md, and print their tables.

Usage: python benchmarks/results.py FOLDER [STUDY ...]. Runs that FOLDER already holds are not repeated.
"""

import json
import statistics
import subprocess
import sys
from functools import partial
from itertools import combinations
from pathlib import Path

from emergentmac.analysis.interventions import fitness_of, intervene
from emergentmac.api.assembly import fittest_member
from emergentmac.api.assessment import Bench
from emergentmac.api.explanation import read_protocol
from emergentmac.api.runs import evaluation_settings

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
            "scenario=contiguous V_DCM=4",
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
            "U=8 p_a=0.08",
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


SCRATCH = ["prior=none", *(f"prior=none scenario={cell}" for cell in ("contiguous", "contiguous U=8", "bitmap"))]
SCRATCH_SEEDS = (0, 1, 2)

SHORT = "prior=none episodes=40000"
# What changes, its overrides, and the scenarios in which that is a change.
BOTH = ("slotted", "contiguous")
ABLATIONS = [
    ("**MADDPG+ with the prior**", "", BOTH),
    ("No groups", "algorithm.group=1", BOTH),
    ("No limit on stored choices", "algorithm.clip=10", BOTH),
    ("No entropy bonus", "algorithm.entropy=0", BOTH),
    ("One-step returns", "algorithm.steps=1", BOTH),
    ("No soft targets", "algorithm.tau=1", BOTH),
    ("Replay of four rounds", "algorithm.replay_episodes=1024", BOTH),
    ("The thesis's running reward", "reward.form=running", BOTH),
    ("No critic of options", "algorithm=mappo", BOTH),
    ("No lean to obey", "prior.listen=0", BOTH),
    ("No lean to report", "prior.report=0", BOTH),
    ("No lean from overlaps", "prior.avoid=0", BOTH),
    ("No lean to a fair share", "prior.share=0", BOTH[1:]),
    ("No lean to pack", "prior.pack=0", BOTH[1:]),
    ("No prior, and nothing in its place", f"{SHORT} algorithm=maddpg_plus network=set", BOTH),
    ("**From scratch**", SHORT, BOTH),
    ("No listening bonus", f"{SHORT} algorithm.listening=0", BOTH),
    ("No telling bonus", f"{SHORT} algorithm.telling=0", BOTH),
    ("No leniency", f"{SHORT} algorithm.lenient_episodes=0", BOTH[:1]),
    ("Slow tables", f"{SHORT} network.gain=1", BOTH),
    ("No weight on overlaps", f"{SHORT} network.overlap_gain=0", BOTH),
    ("MADDPG+ for MAPPO", f"{SHORT} algorithm=maddpg_plus", BOTH),
]


def folder_of(parent: Path, overrides: str) -> Path:
    return parent / overrides.replace("=", "-").replace(" ", "_")


def summary_of(parent: Path, overrides: str) -> dict:
    folder = folder_of(parent, overrides)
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


def study(parent: Path, name: str) -> list[list[str]]:
    kpis, runs = STUDIES[name]
    head = ["Overrides", "Learned", "Untrained", "Thesis's baseline", "Best hand-made", "Difference"]
    return [[*head, *(f"`{kpi}`" for kpi in kpis)], *(row(run, summary_of(parent, run), kpis) for run in runs)]


def tampered(folder: Path) -> dict[str, float]:
    """The test fitness with the downlink muted, and shuffled."""
    bench, member = Bench(evaluation_settings(folder, {})), fittest_member(read_protocol(folder))
    learned = bench.member(member["seed"], member["weights"])
    trials = intervene(bench.test, learned, fitness_of(bench.test, learned))
    return {trial["kind"]: trial["fitness"]["mean"] for trial in trials if trial["direction"] == "downlink"}


def shared_symbols(summaries: list[dict]) -> str:
    """Over pairs of seeds and the actions that both take, how often one DCM is the commonest before it in both."""
    tables = (summary["signalling"]["learned"]["dcm_given_action"] for summary in summaries)
    codes = [{action: max(dcms, key=dcms.get) for action, dcms in table.items()} for table in tables]
    same = [one[action] == other[action] for one, other in combinations(codes, 2) for action in one.keys() & other]
    return f"{sum(same)} of {len(same)}"


def scratch(parent: Path) -> list[list[str]]:
    head = ["Overrides", "Learned", "Untrained", "Thesis's baseline", "Best hand-made", "Muted", "Shuffled"]
    rows = [[*head, "Same DCM", "Seconds"]]
    for overrides in SCRATCH:
        runs = [f"{overrides} seed={seed}" for seed in SCRATCH_SEEDS]
        summaries, trials = (
            [summary_of(parent, run) for run in runs],
            [tampered(folder_of(parent, run)) for run in runs],
        )
        learned, untrained = (
            [summary["protocols"][name]["fitness"]["mean"] for summary in summaries]
            for name in ("learned", "untrained")
        )
        rows.append(
            [
                f"`{overrides}`",
                f"{statistics.median(learned):.4f} ({min(learned):.4f} to {max(learned):.4f})",
                f"{statistics.median(untrained):.3f}",
                *row(overrides, summaries[0], ())[3:5],
                *(f"{max(trial[kind] for trial in trials):.3f}" for kind in ("mute", "shuffle")),
                shared_symbols(summaries),
                f"{statistics.median(summary['train']['seconds'] for summary in summaries):.0f}",
            ]
        )
    return rows


def ablation(parent: Path) -> list[list[str]]:
    def fitness(scenario: str, overrides: str, protocol: str = "learned") -> str:
        summary = summary_of(parent, f"scenario={scenario} {overrides}".strip())
        return f"{summary['protocols'][protocol]['fitness']['mean']:.3f}"

    rows = [["Change", "Overrides", *(f"`{scenario}`" for scenario in BOTH)]]
    for change, overrides, scenarios in ABLATIONS:
        shown = overrides if overrides == SHORT else overrides.replace(SHORT, "…")
        rows.append([change, shown and f"`{shown}`", *(fitness(x, overrides) if x in scenarios else "" for x in BOTH)])
        if overrides in ("", SHORT):
            rows.append(["Untrained", "", *(fitness(scenario, overrides, "untrained") for scenario in BOTH)])
    return rows


def main(parent: str, *names: str) -> None:
    tables = {name: partial(study, name=name) for name in STUDIES} | {"scratch": scratch, "ablation": ablation}
    for name in names or tables:
        head, *rows = tables[name](Path(parent))
        print(f"\n{name}\n", *("| " + " | ".join(line) + " |" for line in [head, ["---"] * len(head), *rows]), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
