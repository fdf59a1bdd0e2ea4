"""What all figures share: their style, names, colours and file formats. No window is opened."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from matplotlib import colormaps, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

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
    "backlog": "backlog (SDUs)",
    "control_kbps": "control rate (kbit/s)",
    "sdus_per_tti": "SDUs per slot",
    "geomean_mbps": "geometric mean goodput (Mbit/s)",
    "energy_efficiency": "efficiency",
    "overhead_bits": "overhead (bits)",
    "ic_bits": "IC (bits)",
    "ir_bits": "IR (bits)",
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
BASELINES = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#333333", "#56b4e9", "#8c510a", "#7b3294", "#999933")
"""Mostly after Okabe and Ito, for colour-blind readers."""
MARKERS = "s^Dv<>P*X"


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    figure: Figure

    def render(self, suffix: str) -> bytes:
        """The figure as `svg`, `pdf` or `png`."""
        buffer = io.BytesIO()
        with styled():
            if isinstance(engine := self.figure.get_layout_engine(), ConstrainedLayoutEngine):
                engine.execute(self.figure)  # once, for all formats
                self.figure.set_layout_engine(None)
            self.figure.savefig(buffer, format=suffix, metadata=UNDATED[suffix])
        return buffer.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    """Figures are built and rendered within this, so that no matplotlibrc changes them."""
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        yield


def panels(
    count: int, runs: Sequence[Run], size: tuple[float, float] = (2.9, 2.3), across: int = 4, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each of `size` inches, headed by its learners and priors."""
    rows = math.ceil(count / across)
    columns = math.ceil(count / rows)
    width = max(size[0] * columns, 5.6)
    figure = Figure((width, max(size[1] * rows + 0.7, 3.4 if count == 1 else 0)), layout="constrained")
    figure.suptitle(textwrap.fill(credit(runs), int(width * 14)), fontsize=8, color="#555555")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    for each in axes[:count]:
        each.locator_params(nbins=5)
    return figure, axes[:count]


def add_legend(figure: Figure) -> None:
    """One entry for each label, under the panels."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= zip(labels, handles, strict=True)
    if entries:
        columns = max(1, int(figure.get_figwidth() * 15 / (max(map(len, entries)) + 8)))
        figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns, fontsize=8)


def looks(protocols: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each protocol's colour, marker and label."""
    rivals = [name for name in dict.fromkeys(protocols) if name not in ("learned", "untrained")]
    pairs = {name: (BASELINES[n % len(BASELINES)], MARKERS[n % len(MARKERS)]) for n, name in enumerate(rivals)}
    pairs |= {"learned": (LEARNED, "o"), "untrained": (UNTRAINED, "x")}
    return {name: {"color": colour, "marker": marker, "label": name} for name, (colour, marker) in pairs.items()}


def shade(number: int) -> Any:
    """A colour for the n-th of several things of one kind."""
    return colormaps["tab10"](number % 10)


def errors(stats: Sequence[Stat]) -> list[list[float]]:
    return [[stat.below for stat in stats], [stat.above for stat in stats]]


def label(kpi: str) -> str:
    return LABELS.get(kpi, kpi)


def heading(text: str) -> str:
    return textwrap.fill(text, 36)
