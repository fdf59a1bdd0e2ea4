"""Whole commands, each in a new process, imports included."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import emergentmac
from benchmarks.speed.referee import EPISODES, Referee, cpu_seconds
from emergentmac.core.loading import loading

INPUTS = {
    "small": ("U=3 p_a=0.21", "U=5", 1),
    "large": ("scenario=contiguous U=12 M=12 T=48", "U=20", 100),
}
"""A cell, another to test its protocol in, and the copies of its run that are compared. Nothing was tuned on these."""

VERBS = [
    ("--help", 1, 0),
    ("{cell} -m seed={seeds} UU=4", 1, 2),
    ("evaluate {cell}", 8, 0),
    ("capacity traffic=ar evaluation.baselines=[rel15] logger=csv", None, 0),
    ("check {cell}", None, 0),
    ("train {cell} episodes=512 out=run", None, 0),
    ("resume run episodes=1024", None, 0),
    ("evaluate run {other}", None, 0),
    ("explain run", None, 0),
    ("export run", None, 0),
    ("report copies out=compared", None, 0),
    ("reproduce", 1, 0),
    ("reproduce fig_3_7 budget=smoke", None, 0),
]
"""In order: each command, its limit in seconds if it has one, and its exit code. A new verb belongs here."""


def race(seed: int, cap_s: float, goal: float | None, **keys) -> list[dict]:
    """A run as it is typed: its baselines' tuning, its own evaluations and W&B are all on the clock."""
    with loading():
        from lightning.pytorch.callbacks import LambdaCallback

        from emergentmac.evaluation.scoring import Episodes, mean
        from emergentmac.learners.policy import Policy
    learner = None

    def watch(trainer, module, *_) -> None:
        nonlocal learner
        learner = module
        referee.after_round(module.episodes, last=module.episodes >= module.budget)

    def score() -> float:
        return mean(Episodes(learner.task.scenario, *EPISODES).score(Policy(learner.actors)), "fitness")

    referee, watcher = Referee(score, cap_s, goal), LambdaCallback(on_train_start=watch, on_train_batch_end=watch)
    with tempfile.TemporaryDirectory() as folder:
        return referee.run(lambda: emergentmac.train(keys, seed=seed, out=folder, callbacks=[watcher]), whole=True)


def seconds_of(command: str, folder: str, code: int = 0, clock=cpu_seconds) -> float:
    started = clock()
    words = [sys.executable, "-m", "emergentmac", *command.split()]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != code:
        raise RuntimeError(f"`{command}` ended with exit code {done.returncode}: {done.stderr}")
    return clock() - started


def whole(command: str) -> dict:
    """A command's time by the wall clock, and the summary of each of its runs."""
    with tempfile.TemporaryDirectory() as folder:
        seconds = seconds_of(command, folder, clock=time.perf_counter)
        summaries = [json.loads(path.read_text()) for path in Path(folder).rglob("summary.json")]
    return {"seconds": seconds, "summaries": sorted(summaries, key=lambda summary: summary["config"]["U"])}


def verbs(size: str) -> list[dict]:
    """Processor time. A command that has a limit runs three times, and the others once."""
    cell, other, copies = INPUTS[size]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for template, limit, code in VERBS:
            if template.startswith("report"):
                for copy in range(copies):
                    left_out = shutil.ignore_patterns("wandb", "*.ckpt")
                    shutil.copytree(Path(folder, "run"), Path(folder, "copies", str(copy)), ignore=left_out)
            command = template.format(cell=cell, other=other, seeds=f"range({copies})")
            seconds = statistics.median(seconds_of(command, folder, code) for _ in range(3 if limit else 1))
            rows.append({"command": command, "seconds": seconds, "limit": limit})
    return rows
