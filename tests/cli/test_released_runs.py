"""Run folders that earlier releases wrote must stay usable.

Each cell was trained with `TINY` and its own keys, and a small buffer where it has one. Those of 0.4.0 are `running*`.
"""

import shutil
from pathlib import Path

import pytest
import torch

TINY = (
    *("logger=csv", "T=6", "episodes=32", "network.width=4", "algorithm.round_episodes=16"),
    *("algorithm.batch=32", "evaluation.episodes=8", "evaluation.test_episodes=16", "evaluation.checks=2"),
    "evaluation.trials=[]",
)
RUNS = {
    "maddpg_plus": ("U=2", "scenario=contiguous", "M=3", "prior=signalling"),
    "from_scratch": ("U=2", "prior=none", "algorithm=maddpg_plus", "network=set"),
    "mappo": ("U=2", "algorithm=mappo", "scenario=bitmap", "M=3", "kappa=0.05"),
    "maddpg": ("U=2", "algorithm=maddpg"),
    "grounded": ("U=2",),
    "crowded": ("U=8", "prior=signalling"),
    "knapsack": ("U=2", "scenario=contiguous", "M=3", "algorithm=knapsack"),
    "signalling": ("U=2", "prior=signalling"),
    "scratch": ("U=2", "scenario=bitmap", "M=2", "network=grounded", "algorithm.group=8"),
    "running": ("U=2",),
    "running_knapsack": ("U=2", "scenario=contiguous", "M=3", "algorithm=knapsack"),
}
IMPROVED = ("round_robin", "max_rate", "alpha_fair", "alpha_fair_coarse")
"""They now allow for failed blocks."""


@pytest.fixture(autouse=True)
def released(cli):
    for release in ("0.1.0", "0.2.0", "0.3.0", "0.4.0"):
        shutil.unpack_archive(Path(__file__).with_name(f"runs_{release}.zip"), "old")
    for config in Path("old").rglob("config.yaml"):
        if "evaluation.checks" in (text := config.read_text()):  # or each test would spend its time in the trials
            config.write_text(text + "evaluation.trials: []\n")


def means(summary):
    return {(name, kpi): x["mean"] for name, kpis in summary["protocols"].items() for kpi, x in kpis.items()}


@pytest.mark.parametrize("name", RUNS)
def test_run_scores_as_it_did_and_trains_on(cli, no_reports, name):
    run = Path("old", name)
    stored, rows = cli.summary(run), cli.rows(run / "metrics.csv")
    cli.ok("evaluate", run, "logger=csv", "out=again")
    again = means(cli.summary("again"))
    if not name.startswith("running"):
        again |= {(who, "delay_ttis"): x for (who, kpi), x in again.items() if kpi == "received_delay_ttis"}
    same = {key: x for key, x in means(stored).items() if key[0] not in IMPROVED}
    assert {key: again[key] for key in same} == pytest.approx(same, abs=1e-4)

    cli.ok(*TINY, *RUNS[name], f"init={run}", "out=next")
    start = float(cli.rows("next/metrics.csv")[0]["fitness"])
    assert start == pytest.approx(float(rows[-1]["best_fitness"]), abs=1e-4)

    updates = torch.load(run / "last.ckpt")["training"]["learner"]["updates"]
    cli.ok("resume", run, "episodes=64")
    assert cli.summary(run)["train"] == {"episodes": 64}
    assert [{key: row[key] for key in rows[0]} for row in cli.rows(run / "metrics.csv")[: len(rows)]] == rows
    assert torch.load(run / "last.ckpt")["training"]["learner"]["updates"] == 2 * updates > 0


@pytest.mark.parametrize("run", ["old/underlay", "old/qoe"])
def test_underlay_run_scores_as_it_did_and_trains_on(cli, no_reports, run):
    stored = cli.summary(run)
    cli.ok("evaluate", run, "logger=csv", "out=again")
    assert means(cli.summary("again")) == pytest.approx(means(stored), abs=1e-4)
    cli.ok("resume", run, "episodes=192")
    assert cli.summary(run)["train"] == {"episodes": 192}


def test_run_is_explained_and_reported(cli):
    assert "(MADDPG+, prior=none)" in cli.ok("explain", "old/from_scratch").out
    page = Path("old/from_scratch/report.html").read_text()
    assert all(f'id="{figure}"' in page for figure in ("learning", "ue_goodput", "delay", "episode"))


def test_sweep_is_reported_exported_and_trained_on(cli):
    assert "Verdict" in cli.ok("report", "old/sweep").out
    assert "differ from the trained policies in 0 of" in cli.ok("export", "old/sweep/0_U-2").out
    cli.ok("resume", "old/sweep", "episodes=48")
    assert {cli.summary(job)["train"]["episodes"] for job in Path("old/sweep").glob("?_U-?")} == {48}
