"""One training run in memory: the learner, evaluation at intervals, and the fittest policies so far."""

import itertools
import logging
import pkgutil
import time
import warnings
from collections.abc import Callable
from typing import Any

from lightning import Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch.callbacks import LambdaCallback

from emergentmac.api.assembly import build_actors, check_fits, fittest_member, load_members, member_weights, seeds_of
from emergentmac.api.assessment import Bench, Results
from emergentmac.api.settings import Settings
from emergentmac.core.scenario import Ratio
from emergentmac.evaluation.scoring import split
from emergentmac.evaluation.statistics import estimate
from emergentmac.learners.learner import Learner, Task


class Training:
    """Trains `seeds` members side by side. It writes no file."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.bench = Bench(settings)
        self.references, self.best_baseline = self.bench.references, self.bench.best_baseline
        self.seeds = seeds_of(settings)
        actors = build_actors(settings, self.bench.scenario, self.seeds)
        task = Task(
            scenario=self.bench.scenario,
            actors=actors,
            network=settings.network,
            seeds=self.seeds,
            budget=settings.run.episodes,
            expert=self.bench.expert(),
            learned=settings.mode.learned,
            ic_bonus=settings.reward.ic_bonus,
            ir_bonus=settings.reward.ir_bonus,
            offset=settings.evaluation.offset,
        )
        self.learner: Learner = pkgutil.resolve_name(settings.algorithm.target)(task, settings.algorithm)
        self.seconds = 0.0
        self.rows: list[dict[str, Any]] = []
        """One for each evaluation and seed."""
        self.best: list[dict[str, Any]] = [
            {"seed": seed, "fitness": None, "episodes": 0, "weights": member_weights(actors, member)}
            for member, seed in enumerate(self.seeds)
        ]

    @property
    def episodes(self) -> int:
        """Trained so far, by each seed."""
        return self.learner.episodes

    def run(self, after_round: Callable[[], None] = lambda: None) -> None:
        """Train to the budget. A snapshot is consistent in `after_round`, which may raise to stop."""
        budget, checks = self.settings.run.episodes, self.settings.evaluation.checks
        if not self.rows:
            self._evaluate()
        if self.episodes >= budget:
            return
        started = time.perf_counter() - self.seconds

        def on_round(trainer: Trainer, *_: Any) -> None:
            if self.episodes * checks // budget > self.rows[-1]["episodes"] * checks // budget:
                self._evaluate()
            self.seconds = time.perf_counter() - started
            trainer.should_stop = self.episodes >= budget
            after_round()

        _fit(self.learner, on_round)

    def _evaluate(self) -> None:
        """Score every member's greedy policy on the evaluation episodes, and keep any new best."""
        actors, members = self.learner.actors, len(self.seeds)
        for member, scores in enumerate(
            split(self.bench.evaluation.score(self.bench.greedy(actors), members), members)
        ):
            kpis = {
                name: estimate(kpi)["mean"] for name, kpi in scores.items() if isinstance(kpi, Ratio) or kpi.ndim == 1
            }
            best = self.best[member]
            if best["fitness"] is None or kpis["fitness"] >= best["fitness"]:
                best |= {
                    "fitness": kpis["fitness"],
                    "episodes": self.episodes,
                    "weights": member_weights(actors, member),
                }
            losses = {f"loss_{name}": value for name, value in self.learner.losses.items()}
            self.rows.append(
                {"episodes": self.episodes, "seed": best["seed"], "best_fitness": best["fitness"], **kpis, **losses}
            )

    def snapshot(self) -> dict[str, Any]:
        """All that `restore` needs, as tensors and plain containers. Save it before training goes on."""
        return {"learner": self.learner.snapshot(), "seconds": self.seconds, "rows": self.rows, "best": self.best}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.learner.restore(snapshot["learner"])
        self.seconds, self.rows, self.best = snapshot["seconds"], snapshot["rows"], snapshot["best"]

    def start_from(self, protocol: dict[str, Any]) -> None:
        """Give every member a stored protocol's fittest policies."""
        check_fits(self.settings, protocol)
        weights = fittest_member(protocol)["weights"]
        load_members(self.learner.actors, [weights] * len(self.seeds))
        self.best = [best | {"weights": weights} for best in self.best]

    def protocol(self) -> dict[str, Any]:
        """Each member's best policies so far, as tensors and plain containers."""
        fitness = [best["fitness"] or 0.0 for best in self.best]
        return {"config": self.settings.flat, "members": self.best, "fittest": fitness.index(max(fitness))}

    def test(self) -> Results:
        results = self.bench.results(self.protocol())
        results.summary["train"] = {"episodes": self.episodes, "seconds": round(self.seconds, 2)}
        return results


def _fit(learner: Learner, on_round: Callable[..., None]) -> None:
    """Run Lightning's loop without its messages, files or cluster detection."""
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    device = learner.device
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" else 1,
            max_epochs=-1,
            barebones=True,
            callbacks=[LambdaCallback(on_train_batch_end=on_round)],
            plugins=[LightningEnvironment()],
        )
        try:
            trainer.fit(learner, itertools.count())
        finally:
            learner.to(device)  # Lightning leaves a module on the CPU
