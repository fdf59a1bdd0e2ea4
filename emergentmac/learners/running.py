"""A learner whose rounds are shared between episodes and windows on cells that keep running."""

import math
from itertools import chain, zip_longest
from typing import Any

from torch import Tensor

from emergentmac.core.scenario import Continuing
from emergentmac.core.trees import tree_map
from emergentmac.learners.cells import Cells, RunningCells
from emergentmac.learners.learner import Learner, Task
from emergentmac.learners.policy import Actors
from emergentmac.learners.replay import Batch, Replay
from emergentmac.learners.settings import SetLearnerSettings


class RunningLearner(Learner):
    """Each kind of cell has its own replay buffer, and each number of UEs its own actors on the same weights."""

    settings: SetLearnerSettings

    def __init__(self, task: Task, settings: SetLearnerSettings) -> None:
        super().__init__(task, settings)
        self.actors_for: dict[int, Any] = {self.spec.ues: self.actors}
        groups = settings.round_episodes // settings.group
        self.running_groups = round(settings.running * groups) if task.running and self.actors.averaging else 0
        self.running = [self.running_cells(each) for each in task.running if self.running_groups]
        self.turns = [*self.running[:2], *self.running]  # the first two matter most
        if self.running:
            self.replay.capacity = max(1, self.replay.capacity * (groups - self.running_groups) // groups)
        self.fresh = self.fresh_cells(task, self.replay)
        self.stages = [
            (self.fresh_cells(each, self.replay.emptied()), self.running_cells(each) if self.running else None)
            for each in task.smaller
        ]
        self.cell_ues = self.spec.ues
        self.played: list[tuple[Replay, int, int]] = []
        """For each kind of cell in this round: its replay buffer, and the count and size of its batches."""

    def tied(self, task: Task) -> Actors:
        """The actors of a cell with other UEs, on this learner's own weights."""
        if (ues := task.scenario.spec.ues) not in self.actors_for:
            task.actors.load_state_dict(self.actors.state_dict(keep_vars=True), assign=True)
            self.actors_for[ues] = task.actors
        actors: Actors = self.actors_for[ues]
        return actors

    def fresh_cells(self, task: Task, replay: Replay) -> Cells:
        scenario = task.scenario
        if isinstance(scenario, Continuing) and self.discount(running=False) < 1:
            scenario = scenario.paying_on_delivery()
        return Cells(scenario, self.tied(task), task.expert, replay)

    def running_cells(self, task: Task) -> RunningCells:
        """A window has a slot more than an episode, from which to bootstrap. With more UEs there are fewer cells."""
        assert isinstance(task.scenario, Continuing)
        settings, rounds = self.settings, self.settings.stored_episodes // self.settings.round_episodes
        groups = math.ceil(self.running_groups * min(1, self.spec.ues / task.scenario.spec.ues))
        replay = Replay(len(task.seeds), rounds * groups * settings.group, settings.group, self.spec.slots + 1, 1)
        return RunningCells(task.scenario, self.tied(task), task.expert, replay, groups)

    def collect(self) -> None:
        """Play episodes, then a window on the running cells whose turn it is."""
        settings, groups = self.settings, self.groups_left()
        full, updates = settings.round_episodes // settings.group, settings.updates_for(self.spec.slots)
        size, self.played = settings.batch // settings.group, []
        episodes, cells = self.cells_in_turn()
        self.cell_ues = episodes.scenario.spec.ues if self.stages else self.spec.ues
        if fresh := min(groups, full - self.running_groups):
            self.play(episodes, fresh)
            self.played.append((episodes.replay, math.ceil(updates * (1 - self.running_groups / full)), size))
        if cells and groups > fresh:
            self.play(cells, cells.groups, "running")
            count = math.ceil(updates * self.running_groups / full)
            self.played.append((cells.replay, count, math.ceil(size * cells.groups / self.running_groups)))
        self.episodes += groups * settings.group

    def cells_in_turn(self) -> tuple[Cells, RunningCells | None]:
        if self.stages and self.progress < self.settings.growth_share:
            return self.stages[int(len(self.stages) * self.progress / self.settings.growth_share)]
        task, turn = self.task, self.episodes // self.settings.round_episodes
        fresh = self.fresh_cells(task.in_round(self.episodes), self.replay.emptied()) if task.in_round else self.fresh
        return fresh, self.turns[turn % len(self.turns)] if self.turns else None

    def batches(self) -> list[Batch]:
        """From each kind of cell in turn."""
        draws = self.draws("replay", 1)
        kinds = [replay.shuffled(draws, count, size) for replay, count, size in self.played]
        return [batch for batch in chain.from_iterable(zip_longest(*kinds)) if batch]

    def discount(self, running: bool) -> float:
        return self.settings.running_discount if running else self.settings.discount

    def is_running(self, batch: Batch) -> bool:
        return batch.replay.slots > self.spec.slots

    def other_cells(self) -> list[Cells]:
        """All but those whose replay buffer is the learner's own."""
        return [*self.running, *(cells for stage in self.stages for cells in stage if cells)]

    def snapshot(self) -> dict[str, Any]:
        others = [{"replay": cells.replay.state(), "carried": cells.carried} for cells in self.other_cells()]
        return super().snapshot() | {"running": others}

    def restore(self, snapshot: dict[str, Any]) -> None:
        super().restore(snapshot)
        for cells, stored in zip(self.other_cells(), snapshot.get("running", ()), strict=True):
            cells.replay.load(stored["replay"], self.device)
            cells.carried = tree_map(lambda x: x.to(self.device) if isinstance(x, Tensor) else x, stored["carried"])
