"""Figures with a panel for each setting: learning, KPIs, distributions and the price of control."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from emergentmac.reports.canvas import Chart, add_legend, errors, heading, label, looks, panels
from emergentmac.reports.comparison import Point, grouped

KPIS = ("fitness", "goodput_mbps", "jfi", "control_kbps", "collision_rate", "delay_ttis", "backlog", "min_mbps")
MAX_PANELS = 8
QUANTILES = np.linspace(0, 1, 101)
WHISKERS = "Whiskers are 95% intervals over the test episodes, or the range where runs of several seeds are averaged."

Looks = dict[str, dict[str, Any]]


def _by_setting(
    name: str, title: str, caption: str, points: Sequence[Point], draw: Callable[[Axes, Point, Looks], None]
) -> list[Chart]:
    if not points:
        return []
    shown = points if len(points) <= MAX_PANELS else [points[n * (len(points) - 1) // 3] for n in range(4)]
    figure, axes = panels(len(shown), [run for point in shown for run in point.runs])
    look = looks([protocol for point in shown for protocol in point.protocols])
    for each, point in zip(axes, shown, strict=True):
        each.set_title(heading(point.title))
        draw(each, point, look)
    add_legend(figure)
    if len(points) > len(shown):
        caption += f" These are {len(shown)} of {len(points)} settings; each run's own report has its figure."
    return [Chart(name, title, caption, figure)]


def learning(points: Sequence[Point]) -> list[Chart]:
    caption = (
        "Fitness on the evaluation episodes: the mean over seeds, in a band of their range. The dot is the chosen "
        "policy, and dashed lines are the baselines, all on the test episodes with 95% intervals."
    )
    drawn = [point for point in points if all(run.checks for run in point.runs)]
    return _by_setting("learning", "Learning", caption, drawn, _draw_learning)


def _draw_learning(axes: Axes, point: Point, look: Looks) -> None:
    rows = (row for run in point.runs for row in zip(run.checks["episodes"], run.checks["fitness"], strict=True))
    checks = {
        episodes: [fitness for _, fitness in same] for episodes, same in grouped(rows, lambda row: row[0]).items()
    }
    episodes = sorted(checks)
    low, mean, high = ([reduce(checks[x]) for x in episodes] for reduce in (np.min, np.mean, np.max))
    colour = look["learned"]["color"]
    axes.plot(episodes, mean, color=colour, label="learned", zorder=3)
    axes.fill_between(episodes, low, high, color=colour, alpha=0.2, linewidth=0)
    for name in point.protocols:
        if name == "untrained" or not (stat := point.stat(name, "fitness")):
            continue
        if name == "learned":
            axes.errorbar(episodes[-1], stat.mean, errors([stat]), color=colour, marker="o", zorder=4)
        else:
            axes.axhline(stat.mean, color=look[name]["color"], linestyle="--", linewidth=1, label=name)
            axes.axhspan(stat.mean - stat.below, stat.mean + stat.above, color=look[name]["color"], alpha=0.15, lw=0)
    axes.set(xlabel="training episodes", ylabel="fitness")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def profile(point: Point) -> list[Chart]:
    stats = {kpi: {name: stat for name in point.protocols if (stat := point.stat(name, kpi))} for kpi in KPIS}
    stats = {kpi: values for kpi, values in stats.items() if values}
    look, names = looks(point.protocols), point.protocols
    figure, axes = panels(len(stats), point.runs, (2.6, 0.6 + 0.17 * len(names)))
    for each, (kpi, values) in zip(axes, stats.items(), strict=True):
        places, colours = [names.index(name) for name in values], [look[name]["color"] for name in values]
        bars = list(values.values())
        each.barh(places, [stat.mean for stat in bars], xerr=errors(bars), color=colours, error_kw={"linewidth": 1})
        each.set(title=label(kpi), ylim=(len(names) - 0.4, -0.6), yticks=[])
        if each.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            each.set_yticks(range(len(names)), names)
    return [
        Chart("profile", "KPI profile", f"{WHISKERS} A protocol has no bar where the KPI is 0 or undefined.", figure)
    ]


def ue_goodputs(points: Sequence[Point]) -> list[Chart]:
    caption = "The distribution over every UE of every test episode and run. A steep curve is an even share."
    drawn = [point for point in points if all(run.ue_goodput for run in point.runs)]
    return _by_setting("ue_goodput", "Goodput by UE", caption, drawn, _draw_ue_goodputs)


def _draw_ue_goodputs(axes: Axes, point: Point, look: Looks) -> None:
    for name in point.runs[0].ue_goodput:
        mbps = np.concatenate([run.ue_goodput[name].ravel() for run in point.runs])
        axes.plot(np.quantile(mbps, QUANTILES), QUANTILES, color=look[name]["color"], label=name)
    axes.set(xlabel="a UE's goodput (Mbit/s)", ylabel="share of UEs at or below", ylim=(0, 1.02))


def delays(points: Sequence[Point]) -> list[Chart]:
    caption = (
        "The distribution over the SDUs received in the test episodes. Those still waiting at the end have no "
        "delay, so read it with the backlog."
    )

    def sampled(point: Point) -> bool:
        return all(any(sample["delays"] for sample in run.samples.values()) for run in point.runs)

    return _by_setting("delay", "Delay", caption, list(filter(sampled, points)), _draw_delays)


def _draw_delays(axes: Axes, point: Point, look: Looks) -> None:
    for name in point.runs[0].samples:
        counts = [run.samples[name]["delays"] for run in point.runs]
        if longest := max(map(len, counts)):
            total = np.sum([np.pad(each, (0, longest - len(each))) for each in counts], axis=0).cumsum()
            axes.step(
                [0, *range(longest)], [0, *total / total[-1]], where="post", color=look[name]["color"], label=name
            )
    axes.set(xlabel="an SDU's delay (slots)", ylabel="share of SDUs at or below", ylim=(0, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def control(points: Sequence[Point]) -> list[Chart]:
    """All settings share one panel, where a sweep of the vocabulary or its price traces a frontier."""
    figure, (axes,) = panels(1, [run for point in points for run in point.runs])
    protocols = list(dict.fromkeys(name for point in points for name in point.protocols if name != "untrained"))
    look = looks(protocols)
    for name in protocols:
        pairs = [(point.title, point.stat(name, "control_kbps"), point.stat(name, "goodput_mbps")) for point in points]
        marks = [(title, x, y) for title, x, y in pairs if x and y]
        if not marks:
            continue
        titles, xs, ys = zip(*marks, strict=True)
        means = [x.mean for x in xs], [y.mean for y in ys]
        axes.errorbar(*means, errors(ys), errors(xs), linestyle="", markersize=6, elinewidth=1, **look[name])
        if name == protocols[0] and len(points) <= MAX_PANELS:
            for title, x, y in zip(titles, *means, strict=True):
                axes.annotate(title, (x, y), (5, 4), textcoords="offset points", fontsize=7, color=look[name]["color"])
    axes.set(xlabel=label("control_kbps"), ylabel=label("goodput_mbps"))
    axes.margins(0.1)
    add_legend(figure)
    caption = f"A mark for each protocol and setting. Up and to the left is better. {WHISKERS}"
    return [Chart("control", "Goodput against control rate", caption, figure)]
