"""Which runs may share a figure, and which may be averaged: only those that differ in nothing but the seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from emergentmac.core.experiment import HARDWARE
from emergentmac.reports.runs import Run, Stat, describe, grouped, is_number, ticks_of

LONGEST_LABEL = 32

Setting = dict[str, Any]


@dataclass(frozen=True)
class Point:
    """One setting, with a run for each seed."""

    values: Mapping[str, Any]
    """Its place on the family's axes."""
    runs: Sequence[Run]
    differences: Mapping[str, Any] = field(default_factory=dict)
    """Its value of everything in which the family's settings differ, chosen or derived."""

    @property
    def title(self) -> str:
        return describe(self.values)

    @property
    def protocols(self) -> list[str]:
        return list(self.runs[0].summary.get("protocols", {}))

    @property
    def best_baseline(self) -> str:
        return str(self.runs[0].summary["best_baseline"])

    def stat(self, protocol: str, kpi: str) -> Stat | None:
        """Baselines are the same for every seed."""
        runs = self.runs if protocol in ("learned", "untrained") else self.runs[:1]
        return _mean([run.stat(protocol, kpi) for run in runs])

    def gain(self) -> Stat | None:
        """The paired difference in fitness to the best hand-made protocol."""
        return _mean([Stat.of(run.summary.get("verdict", {}).get("difference")) for run in self.runs])


@dataclass(frozen=True)
class Family:
    """Finished runs of one scenario and one task, laid out along the keys in which they differ."""

    title: str
    axes: Sequence[str]
    points: Sequence[Point]
    notes: list[str]

    @property
    def runs(self) -> list[Run]:
        return [run for point in self.points for run in point.runs]

    @property
    def one_objective(self) -> bool:
        return len({run.objective for run in self.runs}) == 1

    def ticks(self, axis: str) -> list[Any]:
        return ticks_of(point.values[axis] for point in self.points)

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
    settings = {run.name: _settings(run, swept) for run in runs}
    varying = _varying(list(settings.values()))
    differences = [key for key in varying if key != "seed"]
    derived = _derived(runs, settings, differences)
    groups = _axes(list(settings.values()), sorted(differences, key=derived.__contains__), swept, derived)
    groups = groups or [["seed"]] * ("seed" in varying)
    axes, chosen = _labelled(groups, settings), [key for keys in groups for key in keys]

    notes, points = [], []
    places = grouped(runs, lambda run: tuple(map(settings[run.name].get, chosen)))
    for place in sorted(places, key=_rank):
        seeds = grouped(places[place], lambda run: settings[run.name]["seed"]).values()
        for first, *twins in seeds:
            notes += [f"{twin.name} repeats the settings and seed of {first.name}: figures omit it." for twin in twins]
        name = places[place][0].name
        values, own = {axis: ticks[name] for axis, ticks in axes.items()}, settings[name]
        points.append(Point(values, [same[0] for same in seeds], {key: own.get(key) for key in differences}))
    if not axes:
        notes.append(f"This is {runs[0].name}.")
    elif differences:
        notes.append(_in_words(groups, [key for key in differences if key not in chosen]))
    if runs[0].shown.pools_seeds and (pooled := sum(len(point.runs) > 1 for point in points)):
        notes.append(
            f"In {pooled} of {len(points)} settings, runs differ only in seed: figures give their mean and range."
        )
    family = Family(title, list(axes), points, notes)
    if not family.one_objective:
        notes.append("Their objectives differ, so fitness is not comparable and is not drawn against the keys.")
    return family


def _settings(run: Run, swept: Sequence[str]) -> Setting:
    """All that can change a result: the swept keys, the other keys, and then what they work out to."""
    settings = {key: run.swept[key] for key in swept} | dict(run.summary["config"])
    settings |= {f"trained.{key}": value for key, value in run.trained.items()}
    settings["version"] = run.summary.get("versions", {}).get("emergentmac")
    settings |= worked_out(run)
    return {key: value if is_number(value) else str(value) for key, value in settings.items() if key not in HARDWARE}


def worked_out(run: Run) -> Setting:
    """An SDU is a whole number of bits, so loads that are meant to be equal differ in the fourth digit."""
    load = {key: float(f"{x:.3g}") if isinstance(x, float) else x for key, x in run.shown.load_columns.items()}
    return load | {"objective": run.objective}


def _varying(settings: Sequence[Setting]) -> list[str]:
    keys = dict.fromkeys(key for setting in settings for key in setting)
    return [key for key in keys if len({setting.get(key) for setting in settings}) > 1]


def _derived(runs: Sequence[Run], settings: Mapping[str, Setting], differences: Sequence[str]) -> set[str]:
    """What nobody need have set: the load, the keys that a choice brings, and what changes unswept in a multirun."""
    derived = {*worked_out(runs[0]), *(key for key in differences if key.rpartition(".")[0] in differences)}
    for jobs in grouped((run for run in runs if run.swept), lambda run: run.name.rpartition("/")[0]).values():
        derived |= set(_varying([settings[job.name] for job in jobs])) - jobs[0].swept.keys()
    return derived


def _axes(settings: Sequence[Setting], keys: Sequence[str], swept: Sequence[str], derived: set[str]) -> list[list[str]]:
    """The keys of each axis. A key that changes only when an axis does joins it, since neither can be the one cause."""

    def follows(key: str, others: Sequence[str]) -> bool:
        alike = grouped(settings, lambda setting: tuple(map(setting.get, others))).values()
        return all(len({setting.get(key) for setting in same}) == 1 for same in alike)

    axes: list[list[str]] = []
    for key in keys:
        if key in derived and follows(key, [each for axis in axes for each in axis]):
            continue
        if key not in swept and (axis := next((axis for axis in axes if follows(key, axis)), None)):
            axis.append(key)
        else:
            axes.append([key])
    return axes


def _labelled(axes: Sequence[Sequence[str]], settings: Mapping[str, Setting]) -> dict[str, dict[str, Any]]:
    """Each run's tick, by the name of each axis. Where the keys are too many to spell out, settings are numbered."""
    labelled: dict[str, dict[str, Any]] = {}
    for keys in axes:
        ticks = {run: _joined([setting.get(key) for key in keys]) for run, setting in settings.items()}
        if keys[1:] and max(map(len, [_joined(keys), *ticks.values()])) > LONGEST_LABEL:
            numbers = {tick: f"#{number}" for number, tick in enumerate(dict.fromkeys(ticks.values()), start=1)}
            name = f"setting of {keys[0]} etc." if axes[1:] else "setting"
            labelled[name] = {run: numbers[tick] for run, tick in ticks.items()}
        else:
            labelled[_joined(keys)] = ticks
    return labelled


def _joined(parts: Sequence[Any]) -> Any:
    return parts[0] if len(parts) == 1 else f"({', '.join(map(str, parts))})"


def _in_words(axes: Sequence[Sequence[str]], derived: Sequence[str]) -> str:
    words = [f"The runs differ in {', '.join(str(_joined(keys)) for keys in axes)}."]
    if any(keys[1:] for keys in axes):
        words.append("Keys in brackets change together, so these runs cannot tell their effects apart.")
    words += [f"These follow from that: {', '.join(derived)}."] * bool(derived)
    return " ".join([*words, "Nothing is averaged across settings."])


def _mean(seeds: Sequence[Stat | None]) -> Stat | None:
    """Undefined if any seed's is."""
    return Stat.over_seeds(list(filter(None, seeds)), fmean) if all(seeds) else None


def _rank(place: Sequence[Any]) -> list[tuple[float, str]]:
    return [(value, "") if is_number(value) else (float("inf"), str(value)) for value in place]
