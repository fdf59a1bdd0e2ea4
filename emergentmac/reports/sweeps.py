"""Figures across settings: KPIs against a swept key, and the robustness map."""

import re
from collections.abc import Iterator
from typing import Any

from matplotlib.patches import Rectangle

from emergentmac.reports import canvas
from emergentmac.reports.canvas import MAX_TICKS, Chart, add_legend, errors, heading, label, panels, spanned
from emergentmac.reports.charts import KPIS, MAX_PANELS, WHISKERS
from emergentmac.reports.comparison import Family, Point
from emergentmac.reports.runs import Stat, is_number

MAX_LINES = 10
HOLLOW: dict[str, Any] = {"linestyle": "--", "markerfacecolor": "white"}

Line = tuple[list[tuple[Point, str]], dict[str, Any]]
"""The protocol to read at each point, and how the line looks."""


def against(family: Family, key: str, most: int = 6) -> Chart:
    """A panel for each of the `most` first KPIs that are not 0 throughout."""
    kpis = [kpi for kpi in KPIS if _tells_something(family, kpi)][:most]
    figure, axes = panels(len(kpis), family.runs, (3.3, 2.2))
    ticks, slices = family.ticks(key), family.slices(key)
    numeric = all(map(is_number, ticks))
    places = {tick: tick if numeric else number for number, tick in enumerate(ticks)}
    lines, rows = list(_lines(slices)), []
    for each, kpi in zip(axes, kpis, strict=True):
        for reads, look in lines:
            if marks := [(point, name, stat) for point, name in reads if (stat := point.stat(name, kpi))]:
                rows += [{**p.values, "protocol": name, "kpi": kpi} | spanned("value", x) for p, name, x in marks]
                xs, stats = zip(*sorted((places[p.values[key]], stat) for p, _, stat in marks), strict=True)
                line = look if numeric else look | canvas.UNJOINED
                each.errorbar(xs, [stat.mean for stat in stats], errors(stats), elinewidth=1, **line)
        each.set(xlabel=key, ylabel=label(kpi))
        if not numeric:
            each.set_xticks(range(len(ticks)), map(heading, map(str, ticks)), rotation=20, ha="right")
            each.margins(x=0.2)
        elif len(ticks) <= 6 and all(isinstance(tick, int) for tick in ticks):
            each.set_xticks(ticks)
    caption = WHISKERS
    if len(slices) > 1:
        axes[0].errorbar([], [], color="grey", label="best hand-made", marker="o", **HOLLOW)
        caption += " Filled marks are learned; hollow marks are the best hand-made protocol at each point."
    add_legend(figure)
    if len(slices) > MAX_LINES:
        caption += f" These are the first {MAX_LINES} of {len(slices)} mixes of the other keys; the table has all."
    return Chart(name_against(key), f"KPIs against {key}", caption, figure, rows)


def name_against(key: str) -> str:
    return "against_" + "_".join(re.findall(r"\w+", key))[:80]


def _tells_something(family: Family, kpi: str) -> bool:
    if kpi in ("fitness", "goodput_mbps"):
        return kpi != "fitness" or family.one_objective
    stats = (point.stat(name, kpi) for point in family.points for name in point.protocols if name != "untrained")
    return any(stat.mean for stat in stats if stat)


def _lines(slices: dict[str, list[Point]]) -> Iterator[Line]:
    """Every protocol if one key is swept. Otherwise, learned and its best baseline for each mix of the other keys."""
    if len(slices) == 1:
        (points,) = slices.values()
        names = list(dict.fromkeys(name for point in points for name in point.protocols if name != "untrained"))
        looks = canvas.looks([run for point in points for run in point.runs])
        for name in names:
            yield [(point, name) for point in points], {"linestyle": "-" if name == "learned" else "--"} | looks[name]
        return
    for number, (title, points) in enumerate(list(slices.items())[:MAX_LINES]):
        learned = "learned" in points[0].protocols
        look = {"color": canvas.shade(number), "marker": "o", "linewidth": 1.2}
        hollow = HOLLOW | {"label": None if learned else title}
        yield [(point, "learned") for point in points], look | {"label": title, "zorder": 3}
        yield [(point, point.best_baseline) for point in points], look | hollow


def robustness(family: Family) -> Chart:
    """The gain over the best hand-made protocol, on the first two axes, with a panel for each mix of the rest."""
    across, down = family.axes[0], family.axes[1] if len(family.axes) > 1 else ""
    columns, rows = family.ticks(across), family.ticks(down) if down else [""]
    slices = family.slices(*family.axes[:2])
    shown = dict(list(slices.items())[:MAX_PANELS])
    size = (1.2 + 0.75 * min(len(columns), MAX_TICKS), 0.9 + 0.42 * min(len(rows), MAX_TICKS))
    figure, axes = panels(len(shown), family.runs, size)
    reach = max((abs(gain.mean) for point in family.points if (gain := point.gain())), default=0.0) or 1.0
    for each, (title, points) in zip(axes, shown.items(), strict=True):
        places = {(point.values.get(down, ""), point.values[across]): point for point in points}
        cells = {place: (gain.mean, _cell_text(p, gain)) for place, p in places.items() if (gain := p.gain())}
        mesh = canvas.heat(each, cells, rows, columns, "RdBu", vmin=-reach, vmax=reach, zorder=0)
        for (row, column), point in places.items():
            if (run := point.runs[0]).trained and all(run.config.get(key) == x for key, x in run.trained.items()):
                corner = (columns.index(column) - 0.5, rows.index(row) - 0.5)
                each.add_patch(Rectangle(corner, 1, 1, fill=False, linewidth=2, clip_on=False))
        each.set(title=heading(title), xlabel=across, ylabel=down, facecolor="#bbbbbb")
    figure.colorbar(mesh, ax=axes, label="fitness over the best hand-made")
    caption = (
        "The trained protocol's fitness less that of the best hand-made one, which is tuned anew for each cell, and "
        "their ratio. Blue is a win and red a loss. A cell says tie if its interval holds 0, is grey if it has no "
        "result, and is framed if the protocol was trained there."
    )
    if len(slices) > len(shown):
        caption += f" These are the first {len(shown)} of {len(slices)} mixes of the other keys; the table has all."
    drawn = [(point, gain) for points in shown.values() for point in points if (gain := point.gain())]
    numbers = [{**point.values, "against": point.best_baseline} | spanned("gain", gain) for point, gain in drawn]
    return Chart("robustness", "Robustness map", caption, figure, numbers, max(canvas.NARROW_INCHES, size[0] + 0.4))


def _cell_text(point: Point, gain: Stat) -> str:
    ratio = point.runs[0].summary["verdict"]["ratio"] if len(point.runs) == 1 else None
    tied = gain.mean - gain.below <= 0 <= gain.mean + gain.above
    return f"{gain.mean:+.3f}" + ("\ntie" if tied else "" if ratio is None else f"\n{ratio:.2f}x")
