"""The figures and tables of NR runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from emergentmac.reports.canvas import UNJOINED, UNMARKED, Chart, Row, add_legend, bars, errors, looks, panels, spanned
from emergentmac.reports.comparison import Family
from emergentmac.reports.runs import Run, Stat, is_number
from emergentmac.reports.sections import Item, Section
from emergentmac.reports.sheets import Link, Sheet
from emergentmac.reports.sweeps import name_against

TITLES = {
    "capacity_ues": "capacity (UEs)",
    "satisfied": "satisfied",
    "on_time": "on time",
    "delay_ms": "delay (ms)",
    "delay_p99_ms": "p99 delay (ms)",
    "goodput_mbps": "Mbit/s",
    "bler": "block errors",
}
BAND = {
    "data": ("data", "#009e73"),
    "padding": ("headers and padding", "#a6dbc9"),
    "failed": ("failed blocks", "#d55e00"),
    "unused": ("granted, unused", "#e69f00"),
    "control": ("requests", "#0072b2"),
    "idle": ("idle", "#e5e5e5"),
}
PDCCH = {"messages": ("messages", "#7b3294"), "CRCs": ("their CRCs", "#c2a5cf"), "idle": BAND["idle"]}
EVENTS: dict[str, dict[str, Any]] = {
    "block": {"marker": "s", "s": 42, "color": "#a6dbc9", "label": "block"},
    "failed": {"marker": "s", "s": 42, "color": "#d55e00", "label": "failed block"},
    "retransmission": {"marker": "s", "s": 42, "color": "#e69f00", "label": "retransmission, decoded"},
    "arrival": {"marker": ".", "s": 14, "color": "black", "label": "arrival"},
    "request": {"marker": "^", "s": 14, "color": "#0072b2", "label": "request"},
    "grant": {"marker": "v", "s": 14, "color": "#7b3294", "label": "grant"},
}
RAISED = {"request": -0.25, "grant": 0.25}
CHOICES = {"rule": ("PF", "EDF", "M-LWDF", "EDF by class"), "bsr_table": ("5-bit", "8-bit", "finer")}
INTERVALS = "Means over the test drops, with 95% intervals."
AT_CAPACITY = " Each protocol is at the most UEs that it was tested with and carried."
MOST_PANELS = 6


def of_run(run: Run) -> list[Section]:
    if not run.summary:
        return []
    note = AT_CAPACITY * _finds_capacity(run)
    rows = [{"protocol": name, "kind": run.shown.role_of(name)} | _kpis(run, name) for name in run.summary["protocols"]]
    items: list[Item] = [Sheet("results", "Results", INTERVALS + note, rows, [run])]
    if run.samples:
        items += [_satisfied(run), _delays(run, note), _resources(run, note), _slots(run)]
    return [Section("", [*items, _parameters(run)])]


def of_family(family: Family, alone: bool) -> list[Item]:
    if not family.axes:
        return list(of_run(family.runs[0])[0].items)
    rows = [
        {"run": Link(run.name, run.link), **point.values, "protocol": name, "kind": run.shown.role_of(name)}
        | _kpis(run, name)
        for point in family.points
        for run in point.runs
        for name in point.protocols
    ]
    lines = [_against(family, key) for key in family.axes] if family.one_objective else []
    return [*lines, Sheet("results", "Every protocol of every run", INTERVALS, rows, family.runs, folded=bool(lines))]


def _finds_capacity(run: Run) -> bool:
    return bool(run.config["evaluation.capacity"])


def _kpis(run: Run, protocol: str) -> dict[str, Any]:
    stats = {title: stat for kpi, title in TITLES.items() if (stat := run.stat(protocol, kpi))}
    return stats | {"UEs": run.summary["protocols"][protocol]["ues"]["mean"]}


def _share_axis(axes: Axes) -> None:
    axes.axhline(0.9, color="grey", linewidth=0.8, linestyle=":")
    axes.set(ylabel="satisfied UEs", ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _satisfied(run: Run) -> Chart:
    look, (figure, (axes,)) = looks([run]), panels(1, [run], (7.5, 2.6))
    if not _finds_capacity(run):
        shares = {name: stat for name in run.samples if (stat := run.stat(name, "satisfied"))}
        bars(axes, [(look[name]["label"], x) for name, x in shares.items()], [look[name] for name in shares], ".1%")
        axes.axvline(0.9, color="grey", linewidth=0.8, linestyle=":")
        axes.set(xlabel="satisfied UEs", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        caption = f"{INTERVALS} The capacity command draws them against the load."
        rows = [{"protocol": name} | spanned("satisfied", stat) for name, stat in shares.items()]
        return Chart("satisfied", "Satisfied UEs", caption, figure, rows)
    rows = []
    for name, sample in run.samples.items():
        stats = [Stat(point["mean"], point["ci95"], point["ci95"]) for point in sample["satisfied"]]
        ues = [point["ues"] for point in sample["satisfied"]]
        axes.errorbar(ues, [stat.mean for stat in stats], errors(stats), elinewidth=1, **look[name])
        rows += [{"protocol": name, "ues": x} | spanned("satisfied", y) for x, y in zip(ues, stats, strict=True)]
    _share_axis(axes)
    axes.set_xlabel("UEs in the cell")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(figure)
    caption = f"{INTERVALS} Capacity is where a curve crosses 90%. Each protocol is tested only near there."
    return Chart("satisfied", "Satisfied UEs against load", caption, figure, rows)


def _delays(run: Run, note: str) -> Chart:
    load, look = run.summary["load"], looks([run])
    figure, each = panels(len(load["classes"]), [run], (3.8, 2.8), sharey=True)
    rows: list[Row] = []
    for c, (axes, title, deadline_ms) in enumerate(zip(each, load["classes"], load["deadlines_ms"], strict=True)):
        for name, sample in run.samples.items():
            later = 1 - np.cumsum(sample["delays"][c]) / max(1, sample["packets"][c])
            delay_ms = np.arange(len(later)) * load["slot_ms"]
            axes.step(delay_ms, later.clip(min=1e-9), where="post", **look[name] | UNMARKED)
            points = zip(delay_ms, later.clip(min=0), strict=True)
            rows += [{"class": title, "protocol": name, "delay_ms": x, "share_later": y} for x, y in points]
        axes.plot(
            [deadline_ms] * 2, [0.01, 1.3], color="black", linewidth=1.5, linestyle="--", label="deadline, 1% late"
        )
        axes.plot(deadline_ms, 0.01, "_", color="black", markersize=10)
        axes.set(title=title, xlabel="delay (ms)", yscale="log", ylim=(1e-4, 1.3), xlim=(0, 1.3 * deadline_ms))
    each[0].set_ylabel("packets that take longer")
    each[0].yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    add_legend(figure)
    caption = f"A curve must pass under the dashed line. Where it ends flat, packets were discarded or lost.{note}"
    return Chart("delays", "Delay against the deadline", caption, figure, rows)


def _resources(run: Run, note: str) -> Chart:
    figure, each = panels(2, [run], (3.8, 0.9 + 0.25 * len(run.samples)), sharey=True)
    for axes, (part, uses, title) in zip(
        each, [("band", BAND, "uplink PRBs"), ("pdcch", PDCCH, "downlink control bits")], strict=True
    ):
        left = np.zeros(len(run.samples))
        for use, (name, colour) in uses.items():
            shares = np.array([sample[part][use] for sample in run.samples.values()])
            axes.barh(list(run.samples), shares, left=left, color=colour, label=name)
            left += shares
        axes.set(title=title, xlim=(0, 1), ylim=(len(run.samples) - 0.4, -0.6))
        axes.set_yticks(range(len(run.samples)), list(run.samples))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    add_legend(figure)
    rows = [
        {"protocol": name} | {f"{part} {use}": share for part in ("band", "pdcch") for use, share in x[part].items()}
        for name, x in run.samples.items()
    ]
    return Chart("resources", "Where the band and the control bits went", f"Over the test drops.{note}", figure, rows)


def _slots(run: Run) -> Chart:
    names = [name for name in run.samples if run.shown.kind_of(name) == "hand-made"] or list(run.samples)
    figure, each = panels(len(names), [run], (7.6, 1.55), across=1, sharex=True)
    for axes, name in zip(each, names, strict=True):
        events: Mapping[str, Any] = run.samples[name]["slots"]
        rows = sorted({0} | {ue for marks in events.values() for _, ue in marks})
        for event, style in EVENTS.items():
            slots, ues = np.reshape(events[event], (-1, 2)).T
            axes.scatter(slots, ues - RAISED.get(event, 0), linewidths=0, **style)
        ticks = range(rows[0], rows[-1] + 1)
        axes.set_yticks(ticks, ["all" if ue < 0 else str(ue) for ue in ticks], fontsize=7)
        axes.set(ylabel="UE", ylim=(rows[-1] + 0.7, rows[0] - 0.7))
        axes.set_title(f"{name}, {run.summary['protocols'][name]['ues']['mean']} UEs", loc="left")
        axes.grid(axis="y", linewidth=0.3, color="#dddddd")
        axes.set_axisbelow(True)
    each[-1].set_xlabel("slot")
    add_legend(figure)
    caption = "The first UEs of the first test drop. A block with no grant to its UE or to all is on a configured one."
    drawn = ((name, event, mark) for name in names for event in EVENTS for mark in run.samples[name]["slots"][event])
    numbers = [{"protocol": name, "event": event, "slot": slot, "ue": ue} for name, event, (slot, ue) in drawn]
    return Chart("slots", "Slot by slot", caption, figure, numbers, narrow_inches=6)


def _parameters(run: Run) -> Sheet:
    tuned = {name: each["parameters"] for name, each in run.summary["baselines"].items() if each["parameters"]}

    def shown(key: str, value: float | None) -> str | None:
        named = key in CHOICES and value in range(len(CHOICES[key]))
        return None if value is None else CHOICES[key][int(value)] if named else f"{value:g}"

    keys = dict.fromkeys(key for parameters in tuned.values() for key in parameters)
    rows = [{"parameter": key} | {name: shown(key, each.get(key)) for name, each in tuned.items()} for key in keys]
    about = "Chosen on the evaluation drops. docs/nr.md says what each means."
    return Sheet("parameters", "Tuned parameters", about, rows, [run], folded=True)


def _against(family: Family, key: str) -> Chart:
    ticks, slices = family.ticks(key), dict(list(family.slices(key).items())[:MOST_PANELS])
    numeric, capacity = all(map(is_number, ticks)), _finds_capacity(family.runs[0])
    look, rows = looks(family.runs), []
    figure, each = panels(len(slices), family.runs, (3.6, 2.6), sharey=True)
    for axes, (title, points) in zip(each, slices.items(), strict=True):
        for name in dict.fromkeys(name for point in points for name in point.protocols):
            marks = [(point.values, stat) for point in points if (stat := point.stat(name, "objective"))]
            rows += [{**values, "protocol": name} | spanned("objective", stat) for values, stat in marks]
            xs, stats = zip(*((x[key] if numeric else str(x[key]), stat) for x, stat in marks), strict=True)
            line = look[name] if numeric else look[name] | UNJOINED
            axes.errorbar(xs, [stat.mean for stat in stats], errors(stats), elinewidth=1, **line)
        axes.set(title=title, xlabel=key, ylabel=TITLES["capacity_ues"])
        if not capacity:
            _share_axis(axes)
    add_legend(figure)
    title = f"{'Capacity' if capacity else 'Satisfied UEs'} against {key}"
    return Chart(name_against(key), title, f"{INTERVALS} Each point is tuned anew.", figure, rows)
