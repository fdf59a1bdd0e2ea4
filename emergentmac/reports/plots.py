"""The kinds of plot in a study's figure. Each draws on its axes, and yields what it drew as rows of the CSV."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from emergentmac.reports import canvas
from emergentmac.reports.canvas import curve, errors, heat, label, level
from emergentmac.reports.presentation import number
from emergentmac.reports.runs import Stat, grouped, is_number, ticks_of
from emergentmac.reports.series import Result
from emergentmac.reports.study import Panel, Study

SLOTTED_ACTIONS = ("nothing", "transmit", "delete")
FORMATS = {"collision_rate": ".1%", "reliability": ".2%", "overhead_bits": ".0f", "sdus_per_tti": ".3f"}

Rows = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Plot:
    study: Study
    panel: Panel
    title: str
    kpi: str
    results: Sequence[Result]
    looks: Mapping[str, dict[str, Any]]
    """By label, for the whole figure."""

    @property
    def quantity(self) -> str:
        return self.results[0].runs[0].objective if self.kpi == "objective" else label(self.kpi)

    def published(self, result: Result, kpi: str) -> float | None:
        return self.study.published.get(result.label, {}).get(kpi)

    def row(self, result: Result, **place: Any) -> dict[str, Any]:
        """The median that is drawn, with the fittest seed's value beside it."""
        fittest = result.fittest(self.kpi) if result.learned else None
        return result.row(self.kpi, result.stat(self.kpi), **place) | ({"fittest": fittest.mean} if fittest else {})


def lines(axes: Axes, plot: Plot) -> Rows:
    """A series on which the key has no effect is a level."""
    xs = [_across(result, plot.panel.x) for result in plot.results]
    name, ticks = xs[0][0], ticks_of([x for _, x in xs])
    even = plot.panel.even or not all(map(is_number, ticks))
    places = {tick: place if even else tick for place, tick in enumerate(ticks)}
    for series, results in grouped(plot.results, lambda result: result.label).items():
        points = [(_across(result, plot.panel.x)[1], result) for result in results]
        yield from (plot.row(result, **{name: x}) for x, result in points)
        marks = sorted((places[x], stat) for x, result in points if (stat := result.stat(plot.kpi)))
        if len({stat for _, stat in marks}) == 1 < len(ticks) and (len(results) == 1 or not results[0].learned):
            level(axes, marks[0][1], plot.looks[series])
        elif marks:
            at, stats = zip(*marks, strict=True)
            axes.errorbar(at, [stat.mean for stat in stats], errors(stats), capsize=2, **plot.looks[series])
    axes.set_xticks(list(places.values()), [f"{tick:g}" if is_number(tick) else str(tick) for tick in ticks])
    axes.set(xlabel=label(name), ylabel=plot.quantity)
    if axes.dataLim.ymin == axes.dataLim.ymax == 0:  # or half the axis would be negative
        axes.set_ylim(-0.002, 0.05)


def _across(result: Result, key: str) -> tuple[str, Any]:
    """A load is drawn as the bits that arrive in an episode."""
    if key != "density":
        return key, result.value(key)
    sdus = result.value("U") * result.value("T") * result.value("p_a")
    return "arriving_kbit", round(sdus * result.runs[0].summary["load"]["L_SDU"] / 1000, 1)


def learning(axes: Axes, plot: Plot) -> Rows:
    end = max(result.value("episodes") for result in plot.results)
    for index, result in enumerate(plot.results):
        look, tested = plot.looks[result.label], result.stat(plot.kpi)
        if result.learned and all(plot.kpi in run.checks for run in result.runs):
            steps, curves = result.runs[0].checks["episodes"], [run.checks[plot.kpi] for run in result.runs]
            stats = [Stat.over_seeds([Stat(float(value)) for value in check]) for check in zip(*curves, strict=True)]
            curve(axes, steps, stats, look)
            yield from (result.row(plot.kpi, stat, trained=int(x)) for x, stat in zip(steps, stats, strict=True))
        if tested and result.learned:
            place = end * (1.05 + 0.03 * index)
            axes.errorbar(place, tested.mean, errors([tested]), capsize=2, color=look["color"], marker="o")
        elif tested:
            level(axes, tested, look)
        yield plot.row(result)
    axes.set(xlabel=f"training {plot.results[0].runs[0].shown.unit}", ylabel=plot.quantity)


def bars(axes: Axes, plot: Plot) -> Rows:
    looks = [plot.looks[result.label] if result.learned else {"color": "#bbbbbb"} for result in plot.results]
    canvas.bars(axes, [(result.label, result.stat(plot.kpi)) for result in plot.results], looks, "#.3g")
    for row, result in enumerate(plot.results):
        if (published := plot.published(result, plot.kpi)) is not None:
            axes.plot(published, row, "D", color="black", markerfacecolor="white", label=plot.study.source)
        yield plot.row(result) | ({"published": published} if plot.study.published else {})
    axes.set_xlabel(plot.quantity)


def scatter(axes: Axes, plot: Plot) -> Rows:
    across = plot.panel.x
    for result in plot.results:
        for run in result.runs:
            if (x := run.stat(result.protocol, across)) and (y := run.stat(result.protocol, plot.kpi)):
                look: dict[str, Any] = plot.looks[result.label] | {"linestyle": "", "markersize": 5}
                axes.errorbar(x.mean, y.mean, errors([y]), errors([x]), **look)
                seed = {"seed": run.config["seed"]} if result.learned else {}
                yield result.row(plot.kpi, y, **seed, **{across: x.mean})
    axes.set(xlabel=label(across), ylabel=plot.quantity)


def heatmap(axes: Axes, plot: Plot) -> Rows:
    """Baselines keep their own vocabularies, so they are named under the map."""
    across, down = plot.panel.x, plot.panel.down
    columns, rows = (ticks_of([result.value(key) for result in plot.results]) for key in (across, down))
    cells, baselines = {}, set()
    for result in plot.results:
        stat = result.stat(plot.kpi)
        if stat and result.learned:
            text = f"{stat.mean:#.3g}\n({stat.mean - stat.below:#.3g} to\n{stat.mean + stat.above:#.3g})"
            cells[result.value(down), result.value(across)] = stat.mean, text
        elif stat:
            baselines.add(f"{result.label} {stat.mean:#.3g}")
        yield plot.row(result)
    heat(axes, cells, rows[::-1], columns, "Blues")
    axes.set(title=plot.quantity, xlabel=f"{across}\n{', '.join(sorted(baselines))}", ylabel=down)


def meanings(axes: Axes, plot: Plot) -> Rows:
    (result,) = plot.results
    table = result.runs[0].summary["signalling"][result.protocol]["dcm_given_action"]
    heard = 1 + max(int(symbol) for given in table.values() for symbol in given)
    symbols = range(result.value("V_DCM") if result.learned else heard)
    actions = [SLOTTED_ACTIONS[int(action)] if result.value("scenario") == "slotted" else action for action in table]
    cells = {}
    for action, given in zip(actions, table.values(), strict=True):
        for symbol in symbols:
            probability = given.get(str(symbol), 0.0)
            cells[action, symbol] = probability, f"{probability:.2f}"
            yield result.row("P(DCM | action)", Stat(probability), action=action, DCM=symbol)
    heat(axes, cells, actions[::-1], symbols, "Blues", vmin=0, vmax=1)
    score = result.fittest("fitness") or Stat(np.nan)
    axes.set(title=f"{result.label}\nfitness {score.mean:.3f}", xlabel="DCM read", ylabel="action taken")


def table(axes: Axes, plot: Plot) -> Rows:
    """The fittest seed's KPIs, and then the first of them over all seeds."""
    kpis, body = plot.panel.y, []
    for result in plot.results:
        method = result.runs[0].method if result.learned else {}
        cells = [result.label, method.get("learner", "hand-made"), str(len(result.runs)) if method else ""]
        for kpi in kpis:
            stat, published = result.fittest(kpi), plot.published(result, kpi)
            cells.append(number(stat.mean if stat else None, FORMATS.get(kpi, ".2f")) + _bracketed(published, kpi))
            yield result.row(kpi, result.stat(kpi)) | {"fittest": stat and stat.mean, "published": published}
        mean, below, above = result.stat(kpis[0]) or Stat(np.nan)
        body.append([*cells, f"{mean:.3f}, {mean - below:.3f} to {mean + above:.3f}" * (len(result.runs) > 1)])
    heads = ["protocol", "learner", "seeds", *(label(kpi).replace(" (", "\n(") for kpi in kpis)]
    heads.append(f"{label(kpis[0])}:\nmedian, range")
    drawn = axes.table(body, colLabels=heads, cellLoc="left", bbox=Bbox.unit())
    drawn.auto_set_font_size(False)
    drawn.auto_set_column_width(range(len(body[0])))
    for (row, _), cell in drawn.get_celld().items():
        cell.set(fontsize=8, linewidth=0, facecolor="white" if row % 2 else "#eeeeee")
        cell.set_text_props(ha="left")
        cell.PAD = 0.04
    axes.set_axis_off()


def _bracketed(published: float | None, kpi: str) -> str:
    """With no more digits than its source has."""
    if published is None:
        return ""
    return f" ({100 * published:g}%)" if FORMATS.get(kpi, "").endswith("%") else f" ({published:g})"


SPREAD = "the median and range over seeds, or a 95% interval for one seed or a baseline."
DRAW: dict[str, tuple[Callable[[Axes, Plot], Rows], tuple[float, float], str]] = {
    "lines": (lines, (3.4, 2.7), f"Marks are test results: {SPREAD}"),
    "learning": (learning, (4.2, 2.9), f"Curves are checks during training. Marks are test results: {SPREAD}"),
    "bars": (bars, (4.4, 2.2), f"Bars are test results: {SPREAD}"),
    "scatter": (scatter, (3.4, 2.7), "A scatter has a mark for each seed, with 95% intervals."),
    "heatmap": (heatmap, (4.2, 3.0), f"Cells are test results: {SPREAD}"),
    "meanings": (meanings, (2.9, 2.4), "P(DCM | action) on the test episodes; if learned, for the fittest seed."),
    "table": (table, (12.0, 3.4), "Test results of the fittest seed. Published values are in brackets."),
}
"""Each kind's function, its size in inches, and how to read it."""
