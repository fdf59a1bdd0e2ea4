"""A study, as the `study` block of a preset declares it. docs/reproduction.md describes each key."""

from dataclasses import dataclass, field
from typing import Any

KINDS = {
    "lines": ("x", "y"),
    "learning": ("y",),
    "bars": ("y",),
    "scatter": ("x", "y"),
    "heatmap": ("x", "down", "y"),
    "meanings": (),
    "table": ("y",),
}
"""The kinds of panel, and the fields that each needs."""


@dataclass
class Arm:
    """A group of runs. Each field holds overrides, as on a command line."""

    runs: str = ""
    """Its sweep, and the keys that set it apart from the other arms."""
    quick: str = ""
    """What it changes at the quick budget."""


@dataclass
class Panel:
    """A plot of each KPI in `y`."""

    kind: str
    y: list[str] = field(default_factory=list)
    x: str = ""
    """A key; in a scatter, a KPI."""
    down: str = ""
    """The key of a heat map's rows."""
    split: str = ""
    """A key whose values each get a plot."""
    first: str = ""
    """A key of which only the first value is drawn."""
    even: bool = False
    """Space the values of `x` evenly."""
    arms: list[str] = field(default_factory=list)
    """By default, all. Baselines come from the first."""

    @property
    def keys(self) -> list[str]:
        """The settings that it lays out."""
        return [key for key in (self.x * (self.kind != "scatter"), self.down, self.split, self.first) if key]


@dataclass
class Study:
    title: str
    panels: list[Panel]
    arms: dict[str, Arm] = field(default_factory=dict)
    """Without any, the runs are the preset's own sweep."""
    quick: str = ""
    thesis: str = ""
    """Each budget's overrides, for every arm."""
    task: str = "train"
    baselines: list[str] = field(default_factory=list)
    published: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By the name of a bar or a row, and then by KPI."""
    source: str = "published"
