"""The validation of the underlay's learners. Each drop has learners of its own."""

from typing import Any

import torch

from emergentmac.core.experiment import Stored
from emergentmac.core.module import Validation
from emergentmac.core.settings import Flat
from emergentmac.evaluation.statistics import estimate
from emergentmac.underlay.scoring import OPTIMUM, Yardstick
from emergentmac.underlay.users import Users


class CheckPolicies(Validation):
    """The greedy policies are checked after every round. `learned` is where they end, not their best check."""

    best_baseline = OPTIMUM

    def __init__(self, config: Flat, learner: Users[Any], yardstick: Yardstick) -> None:
        super().__init__(config)
        self.learner, self.scenario, self.yardsticks = learner, yardstick.scenario, {yardstick.users: yardstick}
        if self.scenario.join:
            self.yardsticks[yardstick.users - 1] = Yardstick(self.scenario, yardstick.users - 1)
        self.policies: list[torch.Tensor] = []
        """Of each check: uint8 [D, U, S]."""
        self._violations = 0
        self._follow_users()

    def _follow_users(self) -> None:
        self.yardstick = self.yardsticks[self.scenario.present(self.learner.episodes)]
        self.references = {OPTIMUM: self.yardstick.optimum.mean().item()}

    def score(self) -> list[dict[str, Any]]:
        self._follow_users()
        learner, users = self.learner, self.yardstick.users
        self.policies.append(learner.greedy().byte())
        kpis = {name: estimate(kpi) for name, kpi in self.yardstick.score(self.policies[-1]).items()}
        row: dict[str, Any] = {
            "episodes": self.learner.episodes,
            "seed": learner.job.seed,
            "users": users,
            "best_fitness": kpis["fitness"]["mean"],
        }
        row |= {name: kpi["mean"] for name, kpi in kpis.items()}
        row |= {"fitness_ci95": kpis["fitness"]["ci95"], "optimum": self.references[OPTIMUM]}
        if self.rows:
            last, violations = self.rows[-1], int(learner.violations.sum())
            played = (self.learner.episodes - last["episodes"]) * learner.game.drops
            row["learning_violation_rate"], self._violations = (violations - self._violations) / played, violations
            if last["users"] == users:
                row["best_fitness"] = max(last["best_fitness"], row["best_fitness"])
        return [row]

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {"policies": self.policies}

    def restore(self, snapshot: dict[str, Any]) -> None:
        super().restore(snapshot)
        self.policies, self._violations = snapshot["policies"], int(self.learner.violations.sum())
        self._follow_users()

    def protocol(self) -> Stored:
        """The policies of every check, the last weights, and where the nodes are."""
        return {
            "config": self.config,
            "steps": [row["episodes"] for row in self.rows],
            "policies": self.policies,
            "violations": self.learner.violations,
            "weights": self.learner.weights(),
            **{name: torch.view_as_real(ends) for name, ends in self.scenario.links._asdict().items()},
        }
