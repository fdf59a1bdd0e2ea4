"""The underlay as an experiment. Each drop is its own test."""

import pkgutil
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch

from emergentmac.core.device import prepare_torch
from emergentmac.core.errors import ConfigError
from emergentmac.core.experiment import RESUME_KEYS, Experiment, Results, Stored
from emergentmac.evaluation.statistics import estimate
from emergentmac.underlay.q_settings import PhasedSettings
from emergentmac.underlay.scenario import Underlay
from emergentmac.underlay.scoring import OPTIMUM, Yardstick
from emergentmac.underlay.settings import UnderlaySettings

if TYPE_CHECKING:
    from emergentmac.underlay.users import Users


class UnderlayExperiment(Experiment[UnderlaySettings]):
    """The drops of a configuration, with their optimum."""

    def __init__(self, settings: UnderlaySettings, start: Stored | None = None) -> None:
        super().__init__(settings, start)
        prepare_torch(settings.run)
        kind = pkgutil.resolve_name(settings.scenario.target)
        self.scenario: Underlay[Any] = kind.drawn(settings.scenario, settings.reward)
        self.yardstick = Yardstick(self.scenario, self.scenario.users)

    @cached_property
    def learner(self) -> "Users[Any]":
        from emergentmac.underlay.training import CheckPolicies
        from emergentmac.underlay.users import Job

        settings = self.settings
        job = Job(self.scenario, settings.run.seed, settings.run.episodes, settings.scenario.check_every)
        learner: Users[Any] = pkgutil.resolve_name(settings.algorithm.target)(job, settings.algorithm)
        learner.validation = CheckPolicies(settings.flat, learner, self.yardstick)
        return learner

    def test(self, protocol: Stored | None = None) -> Results:
        settings, yardstick = self.settings, self.yardstick
        scores = {OPTIMUM: yardstick.score(yardstick.best_policy)}
        summary: dict[str, Any] = {
            "labels": {"learner": settings.algorithm.label, "objective": settings.scenario.formula},
            "drops": self.scenario.drops,
            "baselines": {OPTIMUM: {"kind": "bound", "parameters": {}}},
            "best_baseline": OPTIMUM,
        }
        if protocol is not None:
            self.check_fits(settings, protocol)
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

    @staticmethod
    def check_fits(settings: UnderlaySettings, protocol: Stored) -> None:
        """A policy sees no gain or position, so it means something only in the setting where it was learned."""
        for key, now in settings.flat.items():
            if key not in RESUME_KEYS and (trained := protocol["config"].get(key)) != now:
                raise ConfigError(
                    f"{key}={now} does not fit policies that were learned on their own drops with {key}={trained}. "
                    "Drop it, or train anew."
                )
