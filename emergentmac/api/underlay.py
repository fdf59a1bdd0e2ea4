"""Training and testing in the underlay scenarios. Each drop has learners of its own, and is its own test."""

import pkgutil
from typing import Any

import torch

from emergentmac.api.assembly import prepare_torch
from emergentmac.api.rounds import Results, Rounds
from emergentmac.api.runs import RESUME_KEYS
from emergentmac.api.settings import UnderlaySettings
from emergentmac.core.errors import ConfigError
from emergentmac.evaluation.drops import Yardstick
from emergentmac.evaluation.statistics import estimate
from emergentmac.learners.q_learners import Job, QLearner
from emergentmac.learners.q_settings import PhasedSettings
from emergentmac.scenarios.underlay import Underlay

OPTIMUM = "exhaustive"


class UnderlayBench:
    """The drops of a configuration, with their optimum."""

    def __init__(self, settings: UnderlaySettings) -> None:
        prepare_torch(settings)
        self.settings = settings
        self.scenario: Underlay[Any] = pkgutil.resolve_name(settings.scenario.target).drawn(
            settings.scenario, settings.reward
        )
        self.yardstick = Yardstick(self.scenario, self.scenario.users)

    def results(self, protocol: dict[str, Any] | None) -> Results:
        """Score the optimum and, if there is one, a stored protocol with its untrained form."""
        settings, yardstick = self.settings, self.yardstick
        scores = {OPTIMUM: yardstick.score(yardstick.best_policy)}
        summary: dict[str, Any] = {
            "config": settings.flat,
            "labels": {"learner": settings.algorithm.label, "objective": settings.scenario.formula},
            "drops": self.scenario.drops,
            "baselines": {OPTIMUM: {"kind": "bound", "parameters": {}}},
            "best_baseline": OPTIMUM,
        }
        if protocol is not None:
            check_same_drops(settings, protocol)
            learned = self._learned(protocol)
            scores = {"learned": learned, "untrained": yardstick.score(protocol["policies"][0])} | scores
            summary["verdict"] = {
                "against": OPTIMUM,
                "kpi": "fitness",
                "difference": estimate(learned["fitness"] - scores[OPTIMUM]["fitness"]),
                "ratio": (learned["fitness"].mean() / scores[OPTIMUM]["fitness"].mean()).item(),
            }
        summary["protocols"] = {name: {k: estimate(x) for k, x in kpis.items()} for name, kpis in scores.items()}
        return Results(summary, {name: {k: x.numpy() for k, x in kpis.items()} for name, kpis in scores.items()})

    def _learned(self, protocol: dict[str, Any]) -> dict[str, torch.Tensor]:
        """From the checks at which every user was present."""
        steps = protocol["steps"]
        first = min(sum(step < self.scenario.join for step in steps), len(steps) - 1)
        kpis = self.yardstick.history(steps[first:], protocol["policies"][first:])
        if isinstance(algorithm := self.settings.algorithm, PhasedSettings):
            kpis["phases_to_converge"] = kpis["steps_to_converge"] / algorithm.phase
        return kpis | {"learning_violation_rate": protocol["violations"].double() / max(1, steps[-1])}


def check_same_drops(settings: UnderlaySettings, protocol: dict[str, Any]) -> None:
    """A policy sees no gain or position, so it means something only in the setting where it was learned."""
    for key, now in settings.flat.items():
        if key not in RESUME_KEYS and (trained := protocol["config"].get(key)) != now:
            raise ConfigError(
                f"{key}={now} does not fit policies that were learned on their own drops with {key}={trained}. "
                "Drop it, or train anew."
            )


class UnderlayTraining(Rounds[QLearner[Any]]):
    """The greedy policies are checked after every round. `learned` is where they end, not their best check."""

    best_baseline = OPTIMUM

    def __init__(self, settings: UnderlaySettings) -> None:
        self.bench = UnderlayBench(settings)
        scenario = self.bench.scenario
        job = Job(scenario, settings.run.seed, settings.run.episodes, settings.scenario.check_every)
        super().__init__(settings, pkgutil.resolve_name(settings.algorithm.target)(job, settings.algorithm))
        self.yardsticks = {scenario.users: self.bench.yardstick}
        if scenario.join:
            self.yardsticks[scenario.users - 1] = Yardstick(scenario, scenario.users - 1)
        self.policies: list[torch.Tensor] = []
        """Of each check: uint8 [D, U, S]."""
        self._violations = 0
        self._follow_users()

    def _follow_users(self) -> None:
        self.yardstick = self.yardsticks[self.bench.scenario.present(self.episodes)]
        self.references = {OPTIMUM: {"fitness": self.yardstick.optimum.mean().item()}}

    def _evaluate(self) -> None:
        self._follow_users()
        learner, users = self.learner, self.yardstick.users
        self.policies.append(learner.policy(learner.q()).byte())
        kpis = {name: estimate(kpi) for name, kpi in self.yardstick.score(self.policies[-1]).items()}
        row: dict[str, Any] = {
            "episodes": self.episodes,
            "seed": learner.job.seed,
            "users": users,
            "best_fitness": kpis["fitness"]["mean"],
        }
        row |= {name: kpi["mean"] for name, kpi in kpis.items()}
        row |= {"fitness_ci95": kpis["fitness"]["ci95"], "optimum": self.references[OPTIMUM]["fitness"]}
        if self.rows:
            last, violations = self.rows[-1], int(learner.violations.sum())
            played = (self.episodes - last["episodes"]) * learner.game.drops
            row["learning_violation_rate"], self._violations = (violations - self._violations) / played, violations
            if last["users"] == users:
                row["best_fitness"] = max(last["best_fitness"], row["best_fitness"])
        self.rows.append(row | {f"loss_{name}": value for name, value in learner.losses.items()})

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {"policies": self.policies}

    def restore(self, snapshot: dict[str, Any]) -> None:
        super().restore(snapshot)
        self.policies, self._violations = snapshot["policies"], int(self.learner.violations.sum())
        self._follow_users()

    def protocol(self) -> dict[str, Any]:
        """The policies of every check, the last Q-functions, and where the nodes are."""
        if not self.rows:
            self._evaluate()
        return {
            "config": self.settings.flat,
            "steps": [row["episodes"] for row in self.rows],
            "policies": self.policies,
            "violations": self.learner.violations,
            "weights": self.learner.q.state_dict(),
            **{name: torch.view_as_real(ends) for name, ends in self.bench.scenario.links._asdict().items()},
        }

    def _results(self) -> Results:
        return self.bench.results(self.protocol())
