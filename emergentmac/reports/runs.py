"""What a report knows of a run folder: plain data, and no tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from emergentmac.reports.records import Status, method_line, method_of
from emergentmac.reports.verdict import Summary

BY_DROP = ("objective", "relative_difference", "optimal", "steps_to_converge")
"""The KPIs of an underlay run that a report reads drop by drop."""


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
    def over_seeds(cls, stats: Sequence["Stat | None"]) -> "Stat | None":
        """The mean and the range, undefined if any seed's is. A lone seed keeps its interval over episodes."""
        means = [stat.mean for stat in stats if stat]
        if len(means) < len(stats):
            return None
        if len(means) == 1:
            return stats[0]
        mean = sum(means) / len(means)
        return cls(mean, max(0.0, mean - min(means)), max(0.0, max(means) - mean))


@dataclass
class Run:
    """Only a finished run has a summary. What its folder lacks stays empty."""

    name: str
    link: str | None = None
    """The address of its own report, from the page that lists it."""
    status: Status = "unfinished"
    remarks: list[str] = field(default_factory=list)
    task: str = "train"
    config: Mapping[str, Any] = field(default_factory=dict)
    swept: Mapping[str, Any] = field(default_factory=dict)
    trained: Mapping[str, Any] = field(default_factory=dict)
    """For an evaluation: the cell in which its protocol was trained."""
    summary: Summary = field(default_factory=dict)
    ue_goodput: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By protocol: Mbit/s [episodes, U]."""
    samples: Mapping[str, Any] = field(default_factory=dict)
    """By protocol: what `evaluation.samples.sample` gave."""
    explanation: Mapping[str, Any] = field(default_factory=dict)
    checks: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Each column of `metrics.csv`, which has a row for each evaluation and seed."""
    by_drop: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
    """In the underlay, by KPI and then protocol: [drops]."""

    @property
    def method(self) -> dict[str, str]:
        """The learner and its prior; nothing for baselines alone."""
        if self.summary:
            return method_of(self.summary)
        named = {"learner": self.config.get("algorithm"), "prior": self.config.get("prior")}
        return {key: str(value) for key, value in named.items() if value and self.task == "train"}

    def stat(self, protocol: str, kpi: str) -> Stat | None:
        return Stat.of(self.summary["protocols"].get(protocol, {}).get(kpi))


def credit(runs: Sequence[Run]) -> str:
    """The line by which a figure or a table names its learners and priors."""
    runs = [run for run in runs if run.summary] or runs
    methods = (method_line(run.method) for run in runs)
    return "; ".join(dict.fromkeys(method or "no learner or prior" for method in methods))
