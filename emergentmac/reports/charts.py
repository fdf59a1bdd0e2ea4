"""Figures with a panel for each setting: learning, KPIs, distributions and the price of control."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from emergentmac.reports import canvas
from emergentmac.reports.canvas import Chart, Looks, Row, add_legend, errors, heading, label, looks, panels, spanned
from emergentmac.reports.comparison import Point
from emergentmac.reports.runs import Run, Stat

KPIS = ("fitness", "goodput_mbps", "jfi", "control_kbps", "collision_rate", "delay_ttis", "backlog", "min_mbps")
MAX_PANELS = 8
QUANTILES = np.linspace(0, 1, 101)
WHISKERS = "Whiskers are 95% intervals over the test episodes, or the range where runs of several seeds are averaged."

Draw = Callable[[Axes, Point, Looks], Iterator[Row]]
"""Draws one setting, and yields what it drew."""


def _by_setting(name: str, title: str, caption: str, points: Sequence[Point], draw: Draw) -> list[Chart]:
    if not points:
        return []
    shown = points if len(points) <= MAX_PANELS else [points[n * (len(points) - 1) // 3] for n in range(4)]
    runs = [run for point in shown for run in point.runs]
    (figure, axes), look, rows = panels(len(shown), runs), looks(runs), []
    for each, point in zip(axes, shown, strict=True):
        each.set_title(heading(point.title))
        rows += [{**point.values, **row} for row in draw(each, point, look)]
    add_legend(figure)
    if len(points) > len(shown):
        caption += f" These are {len(shown)} of {len(points)} settings; each run's own report has its figure."
    return [Chart(name, title, caption, figure, rows)]


def learning(points: Sequence[Point]) -> list[Chart]:
    caption = (
        "Fitness on the evaluation episodes: the mean over seeds, in a band of their range. The dot is the chosen "
        "policy, and level lines are the baselines, all on the test episodes. The dot and the best hand-made "
        "protocol have 95% intervals."
    )
    drawn = [point for point in points if all(run.checks for run in point.runs)]
    return _by_setting("learning", "Learning", caption, drawn, _draw_learning)


def _draw_learning(axes: Axes, point: Point, look: Looks) -> Iterator[Row]:
    episodes, fitness = (np.concatenate([run.checks[key] for run in point.runs]) for key in ("episodes", "fitness"))
    checks = np.unique(episodes)
    stats = [Stat.over_seeds([Stat(seed) for seed in fitness[episodes == x]], fmean) for x in checks]
    canvas.curve(axes, checks, stats, look["learned"])
    for x, each in zip(checks, stats, strict=True):
        yield {"protocol": "learned", "on": "evaluation", "episodes": int(x)} | spanned("fitness", each)
    for name in point.protocols:
        if name == "untrained" or not (stat := point.stat(name, "fitness")):
            continue
        if name == "learned":
            axes.errorbar(checks[-1], stat.mean, errors([stat]), color=look[name]["color"], marker="o", zorder=4)
        else:
            canvas.level(axes, stat, {"linestyle": "--"} | look[name], band=name == point.best_baseline)
        yield {"protocol": name, "on": "test"} | spanned("fitness", stat)
    axes.set(xlabel="training episodes", ylabel="fitness")


def profile(point: Point) -> Chart:
    look = [looks(point.runs)[name] for name in point.protocols]
    names = {name: each["label"].replace(" hand-made", "") for name, each in zip(point.protocols, look, strict=True)}
    stats = {label(kpi): {shown: point.stat(name, kpi) for name, shown in names.items()} for kpi in KPIS}
    return kpi_bars(stats, look, point.runs, f"{WHISKERS} A protocol has no bar where the KPI is 0 or undefined.")


def kpi_bars(stats: dict[str, dict[str, Stat | None]], look: Sequence[Row], runs: Sequence[Run], note: str) -> Chart:
    rows = [{"kpi": kpi, "bar": bar} | spanned("value", x) for kpi in stats for bar, x in stats[kpi].items() if x]
    stats = {title: values for title, values in stats.items() if any(values.values())}
    figure, axes = panels(len(stats), runs, (2.7, 0.6 + 0.18 * len(look)), sharey=True)
    for each, (title, values) in zip(axes, stats.items(), strict=True):
        canvas.bars(each, list(values.items()), look)
        each.set_title(title)
    return Chart("profile", "KPI profile", note, figure, rows)


def interventions(run: Run) -> Chart:
    rules, trials = run.explanation["rules"], run.explanation["interventions"]
    scores = {"as learned": run.explanation, **{f"{each['kind']} {each['direction']}": each for each in trials}}
    stats = {name: Stat.of(each["fitness"]) for name, each in (scores | {f"its {rules['count']} rules": rules}).items()}
    figure, (axes,) = panels(1, [run])
    colours = [canvas.LEARNED, *[canvas.UNTRAINED] * len(trials), canvas.BASELINES[1]]
    canvas.bars(axes, list(stats.items()), [{"color": colour} for colour in colours], ".3f")
    axes.set_xlabel("fitness")
    caption = "Fitness with 95% intervals. Where muting or shuffling a direction costs nothing, nobody listens to it."
    rows = [{"played": name} | spanned("fitness", stat) for name, stat in stats.items() if stat]
    return Chart("listening", "What the messages are worth", caption, figure, rows)


def ue_goodputs(points: Sequence[Point]) -> list[Chart]:
    caption = "The distribution over every UE of every test episode and run. A steep curve is an even share."
    drawn = [point for point in points if all(run.arrays.get("ue_goodput_mbps") for run in point.runs)]
    return _by_setting("ue_goodput", "Goodput by UE", caption, drawn, _draw_ue_goodputs)


def _draw_ue_goodputs(axes: Axes, point: Point, look: Looks) -> Iterator[Row]:
    for name in point.runs[0].arrays["ue_goodput_mbps"]:
        mbps = np.concatenate([run.arrays["ue_goodput_mbps"][name].ravel() for run in point.runs])
        levels = np.quantile(mbps, QUANTILES)
        axes.plot(levels, QUANTILES, **look[name] | canvas.UNMARKED)
        yield from ({"protocol": name, "mbps": x, "share": y} for x, y in zip(levels, QUANTILES, strict=True))
    axes.set(xlabel="a UE's goodput (Mbit/s)", ylabel="share of UEs at or below", ylim=(0, 1.02))


def delays(points: Sequence[Point]) -> list[Chart]:
    caption = (
        "The distribution over the SDUs of the test episodes. Those still waiting at the end count at their age then."
    )
    drawn = [p for p in points if all(any(each["delays"] for each in run.samples.values()) for run in p.runs)]
    return _by_setting("delay", "Delay", caption, drawn, _draw_delays)


def _draw_delays(axes: Axes, point: Point, look: Looks) -> Iterator[Row]:
    for name in point.runs[0].samples:
        counts = [run.samples[name]["delays"] for run in point.runs]
        if longest := max(map(len, counts)):
            total = np.sum([np.pad(each, (0, longest - len(each))) for each in counts], axis=0).cumsum()
            shares = [0, *total / total[-1]]
            axes.step([0, *range(longest)], shares, where="post", **look[name] | canvas.UNMARKED)
            yield from ({"protocol": name, "slots": slots, "share": y} for slots, y in enumerate(shares[1:]))
    axes.set(xlabel="an SDU's delay (slots)", ylabel="share of SDUs at or below", ylim=(0, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def control(points: Sequence[Point]) -> list[Chart]:
    """All settings share one panel, where a sweep of the vocabulary or its price traces a frontier."""
    runs = [run for point in points for run in point.runs]
    figure, (axes,) = panels(1, runs)
    protocols = list(dict.fromkeys(name for point in points for name in point.protocols if name != "untrained"))
    look, rows = looks(runs), []
    for name in protocols:
        pairs = [(point, point.stat(name, "control_kbps"), point.stat(name, "goodput_mbps")) for point in points]
        marks = [(point, x, y) for point, x, y in pairs if x and y]
        if not marks:
            continue
        rows += [
            {**point.values, "protocol": name} | spanned("control_kbps", x) | spanned("goodput_mbps", y)
            for point, x, y in marks
        ]
        drawn, xs, ys = zip(*marks, strict=True)
        means = [x.mean for x in xs], [y.mean for y in ys]
        axes.errorbar(*means, errors(ys), errors(xs), markersize=6, elinewidth=1, **look[name] | canvas.UNJOINED)
        if name == protocols[0] and len(points) <= MAX_PANELS:
            for point, x, y in zip(drawn, *means, strict=True):
                axes.annotate(point.title, (x, y), (5, 4), textcoords="offset points", size=7, c=look[name]["color"])
    axes.set(xlabel=label("control_kbps"), ylabel=label("goodput_mbps"))
    axes.margins(0.1)
    add_legend(figure)
    caption = f"A mark for each protocol and setting. Up and to the left is better. {WHISKERS}"
    return [Chart("control", "Goodput against control rate", caption, figure, rows)]
