"""The figures and tables of underlay runs, whose samples are drops and whose yardstick is the optimum."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter, PercentFormatter
from scipy.special import stdtrit

from emergentmac.reports.canvas import Chart, add_legend, curve, panels, shade
from emergentmac.reports.charts import kpi_bars
from emergentmac.reports.comparison import Family
from emergentmac.reports.runs import Run, Stat, describe
from emergentmac.reports.sections import Item, Section
from emergentmac.reports.sheets import Link, Sheet
from emergentmac.reports.sweeps import MAX_LINES

TITLES = {
    "objective": "objective",
    "relative_difference": "relative difference",
    "optimal": "optimal",
    "steps_to_converge": "steps to converge",
    "phases_to_converge": "phases to converge",
    "converged": "converged",
    "learning_violation_rate": "limit broken, learning",
    "violation_rate": "limit broken, after",
}
CURVES = {
    "relative_difference": "relative difference",
    "optimal": "drops at the optimum",
    "learning_violation_rate": "primary's limit broken",
}
INTERVALS = "Means over drops, with 95% intervals."

Named = Mapping[str, Run]


def of_run(run: Run) -> list[Section]:
    named, items = {"learned": run}, list[Item]()
    if run.summary:
        rows = [
            {"protocol": name, "kind": run.shown.role_of(name)} | _kpis(run, name) for name in run.summary["protocols"]
        ]
        items = [Sheet("results", "Results", f"{INTERVALS} The objective is {run.objective}.", rows, [run])]
    return [Section("", [*items, *_learning(named), *_distributions(named), *_quantiles(named)])]


def of_family(family: Family, alone: bool) -> list[Item]:
    """Runs come in the order of their folders, and the first is the one that the others are set against."""
    if not family.axes:
        return list(of_run(family.runs[0])[0].items)
    titled = [
        (describe(dict(point.values) | ({"seed": run.config["seed"]} if len(point.runs) > 1 else {})), run)
        for point in family.points
        for run in point.runs
    ]
    named = dict(sorted(titled, key=lambda pair: pair[1].name))
    rows = [
        {"run": Link(title, run.link), **run.method, **_kpis(run, "learned")}
        | {name: stat for name in ("untrained", run.summary["best_baseline"]) if (stat := run.stat(name, "objective"))}
        for title, run in named.items()
    ]
    about = f"{INTERVALS} The objective is {family.runs[0].objective}; the last columns give it for other protocols."
    if len(named) > MAX_LINES:
        about += f" The figures show the first {MAX_LINES} runs."
    drawn = dict(list(named.items())[:MAX_LINES])
    charts = [*_learning(drawn), *_profile(drawn), *_distributions(drawn)]
    return [Sheet("results", "Results", about, rows, family.runs), *_paired(named), *charts, *_quantiles(named)]


def _kpis(run: Run, protocol: str) -> dict[str, Stat]:
    return {title: stat for kpi, title in TITLES.items() if (stat := run.stat(protocol, kpi))}


def _with_drops(named: Named) -> Named:
    return {title: run for title, run in named.items() if "learned" in run.arrays.get("steps_to_converge", {})}


def _paired(named: Named) -> list[Sheet]:
    """Two runs have the same drops if every drop has the same optimum."""
    runs, rows = list(_with_drops(named).items()), []
    for title, run in runs[1:]:
        ours, theirs, optimum = run.arrays, runs[0][1].arrays, run.summary["best_baseline"]
        if np.array_equal(ours["objective"][optimum], theirs["objective"][optimum]):
            row: dict[str, Any] = {"run": title}
            for kpi in run.shown.arrays:
                change = ours[kpi]["learned"] - theirs[kpi]["learned"]
                half = float(stdtrit(len(change) - 1, 0.975) * change.std(ddof=1) / len(change) ** 0.5)
                row[TITLES[kpi]] = Stat(float(change.mean()), half, half)
            rows.append(row)
    if not rows:
        return []
    about = f"Each run less {runs[0][0]}, drop by drop, with 95% intervals. Runs on other drops are left out."
    return [Sheet("paired", "Paired differences", about, rows, list(named.values()))]


def _quantiles(named: Named) -> list[Sheet]:
    points = {"least": 0, "lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75, "greatest": 1}
    rows = [
        {"run": title, "KPI": TITLES[kpi]}
        | {name: Stat(float(np.quantile(run.arrays[kpi]["learned"], share))) for name, share in points.items()}
        for kpi in ("relative_difference", "steps_to_converge")
        for title, run in _with_drops(named).items()
    ]
    about = "Every drop counts, whether or not it converged."
    return [Sheet("spread", "Spread over drops", about, rows, list(named.values()), folded=True)] if rows else []


def _learning(named: Named) -> list[Chart]:
    if not (named := {title: run for title, run in named.items() if run.checks}):
        return []
    figure, (score, *others) = panels(1 + len(CURVES), list(named.values()), (2.8, 2.3 + 0.05 * len(named)))
    for number, (title, run) in enumerate(named.items()):
        checks, colour = run.checks, shade(number)
        steps, stats = checks["episodes"], list(map(Stat, checks["fitness"], *[checks["fitness_ci95"]] * 2))
        curve(score, steps, stats, {"color": colour, "linewidth": 1.2, "label": title})
        score.step(steps, checks["optimum"], "k--", where="post", linewidth=1)
        for axes, kpi in zip(others, CURVES, strict=True):
            axes.plot(steps, checks.get(kpi, steps * np.nan), color=colour, linewidth=1.2)
    first = next(iter(named.values()))
    score.set_ylabel(first.objective if first.summary else "objective")
    score.plot([], [], "k--", linewidth=1, label="optimum")
    others[0].set_yscale("symlog", linthresh=0.01, linscale=0.5)
    for axes, label in zip(others, CURVES.values(), strict=True):
        axes.set(ylabel=label, ylim=(0, None))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axes in figure.axes:
        axes.set_xlabel("steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    add_legend(figure)
    caption = (
        "The greedy policies at each check, with a 95% band over drops, and in the last panel the steps played since "
        "the check before, experiments included. The optimum is for the users present."
    )
    rows = [
        {"run": title, "steps": steps}
        | {kpi: run.checks[kpi][n] for kpi in ("fitness", "fitness_ci95", "optimum", *CURVES) if kpi in run.checks}
        for title, run in named.items()
        for n, steps in enumerate(run.checks["episodes"])
    ]
    return [Chart("learning", "Learning", caption, figure, rows)]


def _profile(named: Named) -> list[Chart]:
    if not (named := {title: run for title, run in named.items() if run.method}):
        return []
    runs, looks = list(named.values()), [{"color": shade(number)} for number in range(len(named))]
    stats = {TITLES[kpi]: {name: named[name].stat("learned", kpi) for name in named} for kpi in runs[0].shown.arrays}
    return [kpi_bars(stats, looks, runs, INTERVALS)]


def _distributions(named: Named) -> list[Chart]:
    if not (named := _with_drops(named)):
        return []
    kpis = ("relative_difference", "steps_to_converge")
    figure, axes = panels(len(kpis), list(named.values()), (3.6, 2.4 + 0.1 * len(named)))
    for each, kpi in zip(axes, kpis, strict=True):
        for number, (title, run) in enumerate(named.items()):
            each.ecdf(run.arrays[kpi]["learned"], color=shade(number), linewidth=1.2, label=title)
        each.set(xlabel=TITLES[kpi], ylabel="share of drops at or below", ylim=(0, 1.02))
    axes[1].xaxis.set_major_formatter(EngFormatter(sep=""))
    add_legend(figure)
    caption = "Up and to the left is better. A drop that never converged counts at its last check."
    rows = [
        {"run": title, "drop": drop, **dict(zip(kpis, values, strict=True))}
        for title, run in named.items()
        for drop, values in enumerate(zip(*(run.arrays[kpi]["learned"] for kpi in kpis), strict=True))
    ]
    return [Chart("drops", "Drop by drop", caption, figure, rows)]
