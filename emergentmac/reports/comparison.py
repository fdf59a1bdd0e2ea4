"""Which runs may share a figure, and which may be averaged: only those that differ in nothing but the seed."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from emergentmac.reports.records import HARDWARE, describe
from emergentmac.reports.runs import Run, Stat
from emergentmac.reports.verdict import is_underlay

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


@dataclass(frozen=True)
class Point:
    """One setting, with a run for each seed."""

    values: Mapping[str, Any]
    """Its place on the family's axes."""
    runs: Sequence[Run]

    @property
    def title(self) -> str:
        return describe(self.values)

    @property
    def protocols(self) -> list[str]:
        return list(self.runs[0].summary.get("protocols", {}))

    @property
    def rival(self) -> str:
        return str(self.runs[0].summary["best_baseline"])

    def stat(self, protocol: str, kpi: str) -> Stat | None:
        """Baselines are the same for every seed."""
        runs = self.runs if protocol in ("learned", "untrained") else self.runs[:1]
        return Stat.over_seeds([run.stat(protocol, kpi) for run in runs])

    def gain(self) -> Stat | None:
        """The paired difference in fitness to the best hand-made protocol."""
        return Stat.over_seeds([Stat.of(run.summary.get("verdict", {}).get("difference")) for run in self.runs])


@dataclass(frozen=True)
class Family:
    """Finished runs of one scenario and one task, laid out along the keys in which they differ."""

    title: str
    axes: Sequence[str]
    points: Sequence[Point]
    notes: Sequence[str]

    @property
    def runs(self) -> list[Run]:
        return [run for point in self.points for run in point.runs]

    @property
    def one_objective(self) -> bool:
        return _one_objective(self.runs)

    def ticks(self, axis: str) -> list[Any]:
        return list(dict.fromkeys(point.values[axis] for point in sorted(self.points, key=lambda p: _rank(p, [axis]))))

    def slices(self, *axes: str) -> dict[str, list[Point]]:
        """The points, grouped by their values of all other axes."""
        return grouped(self.points, lambda point: describe({k: v for k, v in point.values.items() if k not in axes}))


def families(runs: Sequence[Run]) -> list[Family]:
    return [_family(title, members) for title, members in grouped((run for run in runs if run.summary), _kind).items()]


def _kind(run: Run) -> str:
    task = "training" if run.task == "train" else "evaluation" if run.method else "baselines alone"
    return f"{run.summary['config']['scenario']} ({task})"


def _family(title: str, runs: Sequence[Run]) -> Family:
    swept = [key for key in runs[0].swept if all(key in run.swept for run in runs)]
    settings = {id(run): _settings(run, swept) for run in runs}

    def place(run: Run, keys: Sequence[str]) -> tuple[str, ...]:
        return tuple(str(settings[id(run)].get(key)) for key in keys)

    def count(keys: Sequence[str]) -> int:
        return len({place(run, keys) for run in runs})

    keys = dict.fromkeys(key for values in settings.values() for key in values)
    varying = [key for key in keys if key != "seed" and count([key]) > 1]
    axes: list[str] = []
    for key in varying:
        if key in swept or count([*axes, key]) > count(axes):
            axes.append(key)
    followers = [key for key in varying if key.partition(".")[0] not in axes and key not in axes]
    if not axes and count(["seed"]) > 1:
        axes = ["seed"]

    notes, points = [], []
    for members in grouped(runs, lambda run: place(run, axes)).values():
        seeds = grouped(members, lambda run: place(run, ["seed"])).values()
        for first, *twins in seeds:
            notes += [f"{twin.name} repeats the settings and seed of {first.name}: figures omit it." for twin in twins]
        points.append(Point({key: settings[id(members[0])].get(key) for key in axes}, [same[0] for same in seeds]))
    if not axes:
        notes.append(f"This is {runs[0].name}.")
    elif axes != ["seed"]:
        also = f" These change along with them: {', '.join(followers)}." if followers else ""
        notes.append(f"The runs differ in {', '.join(axes)}.{also} Nothing is averaged across settings.")
    if not is_underlay(runs[0].summary) and (pooled := sum(len(point.runs) > 1 for point in points)):
        notes.append(
            f"In {pooled} of {len(points)} settings, runs differ only in seed: figures give their mean and range."
        )
    if not _one_objective(runs):
        notes.append("Their objectives differ, so fitness is not comparable and is not drawn against the keys.")
    return Family(title, axes, sorted(points, key=lambda point: _rank(point, axes)), notes)


def _settings(run: Run, swept: Sequence[str]) -> dict[str, Any]:
    """All that can change a result, the swept keys first."""
    settings = {key: run.swept[key] for key in swept} | dict(run.summary["config"])
    settings |= {f"trained.{key}": value for key, value in run.trained.items()}
    settings["version"] = run.summary.get("versions", {}).get("emergentmac")
    return {key: value if is_number(value) else str(value) for key, value in settings.items() if key not in HARDWARE}


def _one_objective(runs: Sequence[Run]) -> bool:
    return len({run.summary["labels"]["objective"] for run in runs}) == 1


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _rank(point: Point, axes: Sequence[str]) -> list[tuple[float, str]]:
    values = (point.values[axis] for axis in axes)
    return [(value, "") if is_number(value) else (float("inf"), str(value)) for value in values]
