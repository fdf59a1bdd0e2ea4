"""A MAC scenario as an experiment: its learner, and the test of a stored protocol."""

import math
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import torch

from emergentmac.api.assembly import build_actors, build_baselines, build_scenario, check_fits
from emergentmac.config.mac import Settings
from emergentmac.core.errors import ConfigError
from emergentmac.core.experiment import Experiment, Results, Stored
from emergentmac.core.protocol import Protocol
from emergentmac.core.random import generator
from emergentmac.evaluation.evaluator import Evaluator
from emergentmac.evaluation.trials import Player
from emergentmac.learners.policy import Actors, Policy, with_expert
from emergentmac.learners.settings import SetLearnerSettings
from emergentmac.scenarios.cell import Cell
from emergentmac.scenarios.settings import CellSettings, GridSettings
from emergentmac.training.population import fittest_member, load_members

if TYPE_CHECKING:
    from emergentmac.learners.learner import Learner, Task

LOADS = 5
"""A range of loads is cut into this many, evenly spaced."""
RUNNING_SIZES = 1, 2, 0.5
"""The UEs of the cells that keep running in training, as factors on U."""
FIRST_UES = 3
"""A cell that grows in training starts with at least this many."""


class MacExperiment(Experiment[Settings]):
    check_fits = staticmethod(check_fits)

    def __init__(self, settings: Settings, start: Stored | None = None) -> None:
        super().__init__(settings, start)
        self.scenario = build_scenario(settings)
        self.evaluator = Evaluator(self.scenario, partial(build_baselines, settings), settings.evaluation)
        self.labels = {"learner": settings.algorithm.label, "prior": settings.flat["prior"]}

    def show_stages(self, show: Callable[[str], None]) -> None:
        self.evaluator.heartbeat.show = show

    @cached_property
    def learner(self) -> "Learner":
        from emergentmac.learners.learner import Task
        from emergentmac.training.fittest import KeepFittest

        settings, run = self.settings, self.settings.run
        seeds = range(run.seed, run.seed + run.seeds)
        actors = build_actors(settings, self.scenario, seeds)
        if self.start:
            check_fits(settings, self.start)
            load_members(actors, [fittest_member(self.start)["weights"]] * len(seeds))
        task = Task(
            scenario=self.scenario,
            actors=actors,
            network=settings.network,
            seeds=seeds,
            budget=run.episodes,
            expert=self.evaluator.expert(),
            learned=settings.mode.learned,
            ic_bonus=settings.reward.ic_bonus,
            ir_bonus=settings.reward.ir_bonus,
            offset=settings.evaluation.offset,
        )
        if isinstance(algorithm := settings.algorithm, SetLearnerSettings):
            if algorithm.running and actors.averaging:
                sizes = dict.fromkeys(math.ceil(factor * settings.scenario.U) for factor in RUNNING_SIZES)
                task = replace(task, running=[self._moved(task, self.scenario.with_ues(ues)) for ues in sizes])
            if algorithm.growth_share:
                halvings = range(math.floor(math.log2(settings.scenario.U / FIRST_UES)), 0, -1)
                cells = (self.scenario.with_ues(math.ceil(settings.scenario.U / 2**n)) for n in halvings)
                task = replace(task, smaller=[self._moved(task, cell) for cell in cells])
            if algorithm.cell_changes:
                task = replace(task, in_round=partial(self._in_round, task, algorithm))
        learner: Learner = pkgutil.resolve_name(settings.algorithm.target)(task, settings.algorithm)
        learner.validation = KeepFittest(settings.flat, learner, self.evaluator, self.greedy, self.anywhere)
        return learner

    def test(self, protocol: Stored | None = None) -> Results:
        evaluator, ours, members, outcomes = self.evaluator, {}, [], {}
        if protocol:
            check_fits(self.settings, protocol)
            fittest = fittest_member(protocol)
            ours = {"learned": self.player(fittest), "untrained": self.player({"seed": fittest["seed"]})}
            members = sorted(protocol["members"], key=lambda member: member is not fittest)
            player = self.anywhere([member["weights"] for member in members])
            played = evaluator.trials.play(evaluator.trial_run, player, len(members))
            outcomes = {member["seed"]: each for member, each in zip(members, played, strict=True)}
        results = evaluator.results(ours, {member["seed"]: self.player(member) for member in members})
        results.summary["labels"] = self.labels | {"objective": self.settings.reward.formula}
        results.summary["trials"] = evaluator.trials.summary(evaluator.trial_run, outcomes)
        return results

    def anywhere(self, members: Sequence[dict[str, torch.Tensor]]) -> Player:
        """The greedy protocols with these weights, side by side, for this cell or one with other UEs."""

        def build(cell: Cell[Any]) -> Protocol:
            if cell.spec.ues != self.scenario.spec.ues and "U" in self.settings.network.bound_to:
                raise ConfigError(f"network={self.settings.flat['network']} plays only U={self.scenario.spec.ues}")
            actors = build_actors(self.settings, cell, range(len(members)))
            load_members(actors, members)
            return with_expert(Policy(actors), self.evaluator.expert(cell), self.settings.mode.learned)

        return build

    def actors(self, member: dict[str, Any]) -> Actors:
        """Of one seed of a stored protocol; untrained if it has no weights."""
        actors = build_actors(self.settings, self.scenario, [member["seed"]])
        if "weights" in member:
            load_members(actors, [member["weights"]])
        return actors

    def greedy(self, actors: Actors) -> Protocol:
        return with_expert(Policy(actors), self.evaluator.expert(), self.settings.mode.learned)

    def player(self, member: dict[str, Any]) -> Protocol:
        return self.greedy(self.actors(member))

    def _in_round(self, task: "Task", ranges: SetLearnerSettings, episodes: int) -> "Task":
        settings = replace(self.settings, scenario=drawn_cell(self.settings.scenario, ranges, episodes))
        return self._moved(task, build_scenario(settings))

    def _moved(self, task: "Task", cell: Cell[Any]) -> "Task":
        actors = build_actors(self.settings, cell, task.seeds)
        return replace(task, scenario=cell, actors=actors, expert=self.evaluator.expert(cell))


def drawn_cell(cell: CellSettings, ranges: SetLearnerSettings, episodes: int) -> CellSettings:
    """The cell of the round that follows that many episodes. It is the same for every seed."""
    draws = generator("cell", episodes)
    ues = int(torch.randint(ranges.fewest_ues or cell.U, cell.U + 1, (), generator=draws))
    load = 1 - (1 - ranges.lightest_load) * int(torch.randint(LOADS, (), generator=draws)) / (LOADS - 1)
    if isinstance(cell, GridSettings) and cell.density:  # or a lower p_a would only make the SDUs larger
        cell = replace(cell, density=cell.density * load)
    if getattr(cell, "L_SDU", None):  # fewer UEs keep the load by larger SDUs or, if their size is fixed, by more
        load *= cell.U / ues
    return replace(cell, U=ues, p_a=min(cell.p_a * load, 0.999 / (1 + cell.rate_spread) if load > 1 else 1))
