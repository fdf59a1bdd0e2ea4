"""One episode, slot by slot, for two protocols on the same traffic."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.textpath import TextPath

from emergentmac.reports.canvas import NARROW_INCHES, Chart, Row, add_legend, heading, panels
from emergentmac.reports.comparison import Point

MAX_UES = 8
CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
FATES = {"idle": "#f0f0f0", "received": "#8fd3b6", "nothing new received": "#f3d98b", "collision": "#e8775a"}
LANES = (
    ("action", "action", "Greens"),
    ("level", "buffer", "Greys"),
    ("ucm", "UCM", "Blues"),
    ("dcm", "DCM", "Purples"),
)
"""Each lane's key in a trace, its name and its colours. A grid of several RBs shows the actions itself."""


def episode(point: Point) -> Chart:
    run = point.runs[0]
    traces = {name: {k: np.array(v) for k, v in sample["trace"].items()} for name, sample in run.samples.items()}
    slots, ues, rbs = next(iter(traces.values()))["rbs"].shape
    shown = min(ues, MAX_UES)
    rows = [f"RB {rb}" for rb in range(rbs)] if rbs > 1 else ["channel"] * rbs
    for _, lane, _ in LANES[rbs > 1 :]:
        rows += ["", *(f"{lane}, UE {ue}" for ue in range(shown))]
    figure, axes = panels(len(traces), [run], (max(0.6 + 0.16 * slots, 3), 0.6 + 0.16 * len(rows)))
    fullest = max(trace["level"].max() for trace in traces.values())
    for each, (name, trace) in zip(axes, traces.items(), strict=True):
        _draw(each, trace, shown, fullest)
        each.set(title=heading(f"{name} {point.title}".strip()), xlabel="slot", xticks=range(0, slots, 4))
        each.set_yticks(range(len(rows)), rows)
        each.set_ylim(len(rows) - 0.5, -0.5)
        each.tick_params(axis="y", length=0, labelsize=7, labelleft=each is axes[0])
        each.spines[:].set_visible(False)
    add_legend(figure)
    caption = (
        f"The first test episode of {run.name}, up to {slots} slots, with the same traffic on both sides. An RB shows "
        "the UE that sent on it. Nothing new is a block error, or an SDU that the BS already had. A buffer shows the "
        "level that the UE saw. A message is read in the slot after it is sent; an empty cell sent none. A "
        "UCM is a UE's uplink control message, and a DCM the downlink one that the BS sends it."
    )
    if run.config["scenario"] == "slotted":
        caption += " Action 1 transmits, and action 2 deletes the oldest SDU."
    if ues > shown:
        caption += f" Buffers and messages are those of the first {shown} of {ues} UEs."
    numbers = [{"protocol": name} | row for name, trace in traces.items() for row in _rows(trace)]
    return Chart("episode", "One episode", caption, figure, numbers, max(NARROW_INCHES, 0.9 + 0.125 * slots))


def _rows(trace: Mapping[str, np.ndarray]) -> Iterator[Row]:
    for slot, ue in np.ndindex(trace["rbs"].shape[:2]):
        numbers = {key: int(values[slot, ue]) for key, values in trace.items() if key != "rbs"}
        yield {"slot": slot, "ue": ue, **numbers, "rbs": " ".join(map(str, np.flatnonzero(trace["rbs"][slot, ue])))}


def channel(trace: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each RB's place in `FATES`, and its lone sender or else -1. Both: int [RB, slot]."""
    used = trace["rbs"].astype(bool)  # [slot, UE, RB]
    fate = np.select([trace["received"], trace["collided"]], [1, 3], 2)
    sender = np.where(used.sum(1) == 1, used.argmax(1), -1)
    return (used * fate[..., None]).max(1).T, sender.T


def _draw(axes: Axes, trace: Mapping[str, np.ndarray], ues: int, fullest: int) -> None:
    fates, senders = channel(trace)
    slots = fates.shape[1]
    colours, numbers = [np.array([to_rgba(colour) for colour in FATES.values()])[fates]], [senders]
    for key, _, palette in LANES[len(fates) > 1 :]:
        if key == "level":
            buffers = sum(map(len, numbers)) + 1
        values = trace[key][:, :ues].T
        shades = colormaps[palette](0.1 + 0.45 * values / max(fullest if key == "level" else values.max(), 1))
        colours += [np.ones((1, slots, 4)), np.where(values[..., None] < 0, to_rgba("#fafafa"), shades)]
        numbers += [np.full((1, slots), -1), values]
    cells, grid = np.concatenate(colours), np.concatenate(numbers)
    axes.add_collection(_squares(cells), autolim=False)
    for number in np.unique(grid[grid >= 0]):
        row, slot = np.nonzero(grid == number)
        axes.plot(slot, row, linestyle="", color="#222222", markeredgewidth=0, **_numeral(int(number)))
    slot, ue = np.nonzero(trace["arrival"][:, :ues])
    axes.plot(slot + 0.5, ue + buffers, ">", color="#d55e00", markersize=3, label="an SDU arrives")
    if len(fates):
        row, slot = np.nonzero((senders < 0) & (fates > 0))
        axes.plot(slot, row, "x", color="#222222", label="several senders")
        for name, colour in list(FATES.items())[1:]:
            axes.plot([], [], "s", color=colour, markersize=8, label=name)
    axes.set_xlim(-0.5, slots)


def _squares(cells: np.ndarray) -> PathCollection:
    """RGBA [row, slot, 4] as one path for each colour, which draws far faster than one for each cell."""
    colours, kinds = np.unique(cells.reshape(-1, 4), axis=0, return_inverse=True)
    centres = np.argwhere(np.ones(cells.shape[:2]))[:, None, ::-1]
    paths = [
        Path.make_compound_path_from_polys(centres[kinds.ravel() == kind] + CORNERS) for kind in range(len(colours))
    ]
    return PathCollection(paths, facecolors=colours, edgecolors="white", linewidths=0.4)


def _numeral(number: int) -> dict[str, Any]:
    """A number as a marker, since a thousand markers draw far faster than a thousand texts."""
    glyphs = TextPath((0, 0), str(number), size=min(7, 13 / len(str(number))))
    points = np.asarray(glyphs.vertices)
    drawn = points[glyphs.codes != Path.CLOSEPOLY]
    centred = points - (drawn.min(0) + drawn.max(0)) / 2
    return {"marker": Path(centred, glyphs.codes), "markersize": 2 * np.abs(centred).max()}
