"""What all figures share: their style, names, colours and file formats. No window is opened."""

import copy
import io
import logging
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import colormaps, colors, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import EngFormatter

from emergentmac.reports.presentation import BEST
from emergentmac.reports.runs import Run, Stat, credit

STYLE: dict[str, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.06,
    "legend.frameon": False,
    "lines.markersize": 4,
    "text.parse_math": False,  # a $ in a user's text is a $
    "text.hinting": "none",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "emergentmac",
    "savefig.dpi": 150,
}
UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
LABELS = {
    "goodput_mbps": "goodput (Mbit/s)",
    "min_mbps": "least UE goodput (Mbit/s)",
    "jfi": "Jain's index",
    "collision_rate": "collision rate",
    "delay_ttis": "delay (slots)",
    "received_delay_ttis": "delay of the SDUs received (slots)",
    "delay_p99_ttis": "99th-percentile delay (slots)",
    "backlog": "backlog (SDUs)",
    "control_kbps": "control rate (kbit/s)",
    "sdus_per_tti": "SDUs per slot",
    "geomean_mbps": "geometric mean goodput (Mbit/s)",
    "energy_efficiency": "efficiency",
    "overhead_bits": "overhead (bits)",
    "ic_bits": "IC: I(DCM; action), bits",
    "ir_bits": "IR: I(UCMs; DCMs), bits",
    "arriving_kbit": "arrivals in an episode (kbit)",
    "relative_difference": "relative difference",
    "optimal": "share of drops at the optimum",
    "steps_to_converge": "steps to converge",
    "phases_to_converge": "phases to converge",
    "U": "UEs (U)",
    "M": "resource blocks (M)",
    "tbler": "block error rate (tbler)",
    "kappa": "cost of signalling (kappa)",
}
LEARNED, UNTRAINED = "#0072b2", "#aaaaaa"
BASELINES = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c510a", "#7b3294", "#999933")
"""Mostly after Okabe and Ito, for colour-blind readers."""
MARKERS = "s^Dv<>P*X"
BOUNDS = (("#000000", ":"), ("#777777", ":"), ("#000000", "-."))
MAX_TICKS = 16
NARROW_INCHES = 3.9
"""Fills a screen that is 400 pixels wide."""
LINE_INCHES, MARGIN_INCHES = 0.16, 0.4

logging.getLogger("fontTools").setLevel(logging.WARNING)  # under Hydra, it would list each glyph of each PDF

Row = dict[str, Any]
Looks = dict[str, dict[str, Any]]

UNMARKED: Row = {"marker": ""}
UNJOINED: Row = {"linestyle": ""}
Cells = Mapping[tuple[Any, Any], tuple[float, str]]


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    figure: Figure
    rows: Sequence[Row]
    """The numbers that it draws, for its CSV file."""
    narrow_inches: float = NARROW_INCHES
    """The least width at which a panel can be read."""

    def render(self, suffix: str) -> bytes:
        """The figure as `svg`, `pdf` or `png`."""
        buffer = io.BytesIO()
        with styled():
            if isinstance(engine := self.figure.get_layout_engine(), ConstrainedLayoutEngine):
                engine.execute(self.figure)  # once, for all formats
                self.figure.set_layout_engine(None)
            self.figure.savefig(buffer, format=suffix, metadata=UNDATED[suffix])
        return buffer.getvalue()

    def narrow(self) -> "Chart":
        """The same with its panels in one column, and its text as large as before."""
        with styled():
            figure = copy.deepcopy(self.figure)
            places = {axes: place for axes in figure.axes if (place := axes.get_subplotspec())}  # not a colour bar
            grid, rows = figure.add_gridspec(len(places)), next(iter(places.values())).get_geometry()[0]
            for number, axes in enumerate(places):
                axes.set_subplotspec(grid[number])
                axes.tick_params(labelleft=True, labelbottom=True)
            title = textwrap.wrap(figure.get_suptitle(), int(self.narrow_inches * 14))
            lines = figure.get_suptitle().count("\n") + _legend(figure)[2]
            panel = (figure.get_figheight() - LINE_INCHES * lines - MARGIN_INCHES) / rows
            height = panel * len(places) + LINE_INCHES * len(title) + MARGIN_INCHES
            figure.set(size_inches=(self.narrow_inches, height), layout_engine="constrained")
            figure.texts[0].set_text("\n".join(title))
            figure.legends.clear()
            add_legend(figure)
        return replace(self, figure=figure)


@contextmanager
def styled() -> Iterator[None]:
    """Figures are built and rendered within this, so that no matplotlibrc changes them."""
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        yield


def panels(
    count: int, runs: Sequence[Run], size: tuple[float, float] = (2.9, 2.3), across: int = 3, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each of `size` inches, headed by its learners and priors."""
    rows = math.ceil(count / across)
    columns = math.ceil(count / rows)
    width = max(size[0] * columns, 5.6)
    figure = Figure((width, max(size[1] * rows + MARGIN_INCHES, 3.1 if count == 1 else 0)), layout="constrained")
    figure.suptitle(textwrap.fill(credit(runs), int(width * 14)), fontsize=8, color="#555555")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    for each in axes[:count]:
        each.locator_params(nbins=5)
    return figure, axes[:count]


def add_legend(figure: Figure) -> None:
    """One entry for each label, under the panels. The figure grows to hold it."""
    entries, columns, rows = _legend(figure)
    if entries:
        figure.set_figheight(figure.get_figheight() + LINE_INCHES * rows)
        figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns, fontsize=8)


def _legend(figure: Figure) -> tuple[dict[str, Any], int, int]:
    """Its entries, columns and rows."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= zip(labels, handles, strict=True)
    columns = max(1, int(figure.get_figwidth() * 17 / (max(map(len, entries), default=0) + 8)))
    return entries, columns, math.ceil(len(entries) / columns)


def looks(runs: Sequence[Run]) -> Looks:
    """Each protocol's line. Learned and the best hand-made are bold, other rivals pale, and bounds dotted and grey."""
    roles: dict[str, list[str]] = {}
    for run in runs:
        for name in run.summary.get("protocols", ()):
            roles.setdefault(name, []).append(run.shown.role_of(name))
    found: Looks = {"learned": {"color": LEARNED, "marker": "o", "linewidth": 1.8, "zorder": 4, "label": "learned"}}
    found["untrained"] = {"color": UNTRAINED, "marker": "x", "linewidth": 1, "label": "untrained"}
    rivals = [name for name, role in roles.items() if role[0] in (BEST, "hand-made")]
    for number, name in enumerate(sorted(rivals, key=lambda name: -roles[name].count(BEST))):
        colour, wins = BASELINES[number % len(BASELINES)], roles[name].count(BEST)
        pale = colors.to_hex(tuple(0.4 + 0.6 * part for part in colors.to_rgb(colour)))  # type: ignore[arg-type]
        role = BEST if wins == len(runs) else f"best rival in {wins} of {len(runs)}"
        bold = {"color": colour, "linewidth": 1.8, "zorder": 3, "label": f"{name} ({role})"}
        thin = {"color": pale, "linewidth": 1, "label": name}
        found[name] = {"marker": MARKERS[number % len(MARKERS)]} | (bold if wins else thin)
    for number, name in enumerate([name for name in roles if name not in found]):
        colour, dash = BOUNDS[number % len(BOUNDS)]
        line = {"color": colour, "linestyle": dash, "linewidth": 1.1, "label": f"{name} ({roles[name][0]})"}
        found[name] = line | {"marker": "o", "markerfacecolor": "white"}
    return found


def shade(number: int) -> Any:
    """A colour for the n-th of several things of one kind."""
    return colormaps["tab10"](number % 10)


def errors(stats: Sequence[Stat]) -> list[list[float]]:
    return [[stat.below for stat in stats], [stat.above for stat in stats]]


def spanned(name: str, stat: Stat) -> Row:
    """A drawn value and the ends of its whisker or band."""
    return {name: stat.mean, f"{name}_low": stat.mean - stat.below, f"{name}_high": stat.mean + stat.above}


def bars(axes: Axes, stats: Sequence[tuple[str, Stat | None]], looks: Sequence[Row], spec: str = "") -> None:
    """A named row for each, from the top down, with its value if there is a format. Hollow marks give outlines."""
    for row, ((_, stat), look) in enumerate(zip(stats, looks, strict=True)):
        if stat:
            outline = {"fill": False, "edgecolor": look["color"], "linestyle": look.get("linestyle")}
            paint = outline if "markerfacecolor" in look else {"color": look["color"]}
            axes.barh(row, stat.mean, xerr=errors([stat]), error_kw={"linewidth": 1}, **paint)
        if stat and spec:
            text = format(stat.mean, spec).rstrip(".")
            axes.text(1.01, row, text, va="center", size=8, transform=axes.get_yaxis_transform())
    axes.set_yticks(range(len(stats)), [name for name, _ in stats])
    axes.set_ylim(len(stats) - 0.4, -0.6)
    axes.locator_params(axis="x", nbins=3)


def level(axes: Axes, stat: Stat, look: Mapping[str, Any], band: bool = True) -> None:
    axes.axhline(stat.mean, **look).set_marker("")
    if band:
        axes.axhspan(stat.mean - stat.below, stat.mean + stat.above, color=look["color"], alpha=0.15, linewidth=0)


def curve(axes: Axes, xs: Any, stats: Sequence[Stat], look: Mapping[str, Any]) -> None:
    """Over training, in its band."""
    middle, below, above = np.array(stats).T
    axes.plot(xs, middle, **look)[0].set_marker("")
    axes.fill_between(xs, middle - below, middle + above, color=look["color"], alpha=0.15, linewidth=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def heat(axes: Axes, cells: Cells, rows: Sequence[Any], columns: Sequence[Any], cmap: str, **limits: Any) -> Any:
    """Each cell, by its row's and column's tick, has a value that shades it and a text, shown if there is room."""
    values = np.array([[cells.get((row, column), [np.nan])[0] for column in columns] for row in rows])
    mesh = axes.pcolormesh(*(np.arange(len(x) + 1) - 0.5 for x in (columns, rows)), values, cmap=cmap, **limits)
    for (row, column), (value, text) in cells.items() if max(values.shape) <= MAX_TICKS else ():
        ink = "white" if np.mean(mesh.to_rgba(np.array(value))[:3]) < 0.55 else "black"
        axes.text(columns.index(column), rows.index(row), text, ha="center", va="center", size=8, color=ink)
    for axis, ticks in ((axes.xaxis, columns), (axes.yaxis, rows)):
        step = math.ceil(len(ticks) / MAX_TICKS)
        axis.set_ticks(range(0, len(ticks), step), [str(tick) for tick in ticks[::step]])
    return mesh


def label(kpi: str) -> str:
    return LABELS.get(kpi, kpi)


def heading(text: str) -> str:
    return textwrap.fill(text, 36)
