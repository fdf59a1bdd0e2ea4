"""What a report knows of a run folder: plain data, and no tensors."""

import statistics
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from emergentmac.reports.presentation import Presentation, present

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
Summary = Mapping[str, Any]
"""The contents of a `summary.json`."""
Status = Literal["finished", "failed", "unfinished", "unreadable"]


class Stat(NamedTuple):
    """A mean, and how far its interval or range reaches on each side."""

    mean: float
    below: float = 0.0
    above: float = 0.0

    @classmethod
    def of(cls, estimate: Mapping[str, Any] | None) -> "Stat | None":
        """From a stored `mean` and `ci95`; None where that is undefined."""
        if not estimate or estimate["mean"] is None:
            return None
        half = float(estimate["ci95"] or 0.0)
        return cls(float(estimate["mean"]), half, half)

    @classmethod
    def over_seeds(cls, stats: Sequence["Stat"], centre: Callable[[list[float]], float] = statistics.median) -> "Stat":
        """The centre and the range. A lone seed keeps its interval over episodes."""
        means = [stat.mean for stat in stats]
        middle = centre(means)
        return stats[0] if len(stats) == 1 else cls(middle, max(0, middle - min(means)), max(0, max(means) - middle))


@dataclass
class Run:
    """Only a finished run has a summary. What its folder lacks stays empty."""

    name: str
    link: str | None = None
    """The address of its own report, from the page that lists it."""
    sweep_link: str | None = None
    """The address of its multirun's report, if it is a job of one."""
    status: Status = "unfinished"
    remarks: list[str] = field(default_factory=list)
    task: str = "train"
    config: Mapping[str, Any] = field(default_factory=dict)
    swept: Mapping[str, Any] = field(default_factory=dict)
    trained: Mapping[str, Any] = field(default_factory=dict)
    """For an evaluation: the cell in which its protocol was trained."""
    summary: Summary = field(default_factory=dict)
    arrays: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Of `episodes.npz`, by KPI and then protocol."""
    samples: Mapping[str, Any] = field(default_factory=dict)
    """By protocol: what `evaluation.samples.sample` gave."""
    explanation: Mapping[str, Any] = field(default_factory=dict)
    checks: Mapping[str, Any] = field(default_factory=dict)
    """Each column of `metrics.csv`, which has a row for each evaluation and seed."""

    @property
    def shown(self) -> Presentation:
        return present(self.summary or {"config": self.config})

    @property
    def method(self) -> dict[str, str]:
        """The learner and its prior; nothing for baselines alone."""
        if self.summary:
            return self.shown.method
        named = {"learner": self.config.get("algorithm"), "prior": self.config.get("prior")}
        return {key: str(value) for key, value in named.items() if value and (self.task == "train" or self.explanation)}

    @property
    def method_line(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.method.items())

    @property
    def setting_line(self) -> str:
        config = self.summary["config"]
        cell = describe({key: config[key] for key in self.shown.cell_keys if key in config})
        return f"{cell}, {self.shown.load}"

    @property
    def objective(self) -> str:
        return str(self.summary["labels"]["objective"])

    def stat(self, protocol: str, kpi: str) -> Stat | None:
        return Stat.of(self.summary["protocols"].get(protocol, {}).get(kpi))


def credit(runs: Sequence[Run]) -> str:
    """The line by which a figure or a table names its learners and priors."""
    runs = [run for run in runs if run.summary] or runs
    return "; ".join(dict.fromkeys(run.method_line or "no learner or prior" for run in runs))


def sweep_rows(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """A row per job and protocol. A job without results keeps one row, which says so."""
    rows = []
    for run in runs:
        head, shown = {"job": run.name, "status": run.status, **run.swept}, run.shown
        if run.summary:
            head |= {"formula": run.objective, **shown.load_columns, "best_baseline": run.summary["best_baseline"]}
        head |= run.method | ({"verdict": shown.outcome, **shown.trial_columns} if "verdict" in run.summary else {})
        rows += [head | row for row in shown.rows] if run.summary else [head]
    return rows


def describe(values: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items())


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def ticks_of(values: Iterable[Any]) -> list[Any]:
    """Each once: numbers in order, then the rest as they came."""
    return sorted(dict.fromkeys(values), key=lambda value: value if is_number(value) else float("inf"))
