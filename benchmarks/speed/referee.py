"""One clock and one scoring schedule for every side of a race."""

import math
import resource
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any

EPISODES = ("benchmark", 500)
"""The name and size of the set on which all sides are scored. None of them trains or selects on it."""
FIRST_GAP_S, GROWTH = 0.1, 0.05
"""A score is due when the clock has gained the larger of these seconds and this share."""


def cpu_seconds() -> float:
    """Of this process, and of those that it waited for, such as a compiler."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class FinishedError(Exception):
    """Ends a library's training loop from its callback."""


class Referee:
    """Stops after `cap_s` of training, or once the fitness reaches `goal`. Scoring is off the clock."""

    def __init__(
        self, score: Callable[[], float], cap_s: float, goal: float | None, clock: Callable[[], float] = cpu_seconds
    ) -> None:
        self.score, self.cap_s, self.goal, self.clock = score, cap_s, goal, clock
        self.curve: list[dict[str, float]] = []

    def run(self, train: Callable[[], object], whole: bool = False) -> list[dict[str, float]]:
        """The seconds, episodes and fitness at each scoring. `train` calls `after_round` as it goes.

        With `whole`, the clock counts from the start of the process, and `train` also calls that once it is set up.
        """
        self.curve = [] if whole else [{"seconds": 0.0, "episodes": 0, "fitness": self.score()}]
        self.started = 0.0 if whole else self.clock()
        with suppress(FinishedError):
            train()
        return self.curve

    def after_round(self, episodes: int, last: bool = False) -> None:
        seconds = self.clock() - self.started
        first, before = (self.curve[index]["seconds"] for index in (0, -1)) if self.curve else (seconds, 0.0)
        over = last or seconds >= first + self.cap_s
        if over or seconds >= before + max(FIRST_GAP_S, GROWTH * before):
            self.curve.append({"seconds": seconds, "episodes": episodes, "fitness": self.score()})
            self.started = self.clock() - seconds
            if over or (self.goal is not None and self.curve[-1]["fitness"] >= self.goal):
                raise FinishedError


def warmed(race: Callable[..., list]) -> Callable[..., list]:
    """Precede a race with a round that is thrown away, since libraries import more on first use."""

    @wraps(race)
    def warm_race(seed: int, cap_s: float, goal: float | None, **settings: Any) -> list:
        race(seed, 0, None, **settings)
        return race(seed, cap_s, goal, **settings)

    return warm_race


def time_to(curve: Sequence[dict[str, float]], fitness: float) -> float:
    """Seconds until the first score of at least `fitness`; infinite if there was none."""
    return next((point["seconds"] for point in curve if point["fitness"] >= fitness), math.inf)


def episodes_per_s(curve: Sequence[dict[str, float]]) -> float:
    return curve[-1]["episodes"] / (curve[-1]["seconds"] - curve[0]["seconds"])
