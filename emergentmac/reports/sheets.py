"""A report's tables, each of which can become HTML, CSV and LaTeX."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from emergentmac.reports.comparison import Family
from emergentmac.reports.latex import escape
from emergentmac.reports.runs import Run, Stat, credit, describe, is_number

DELAYS = ("delay_ttis", "delay_p99_ttis")
MAIN_KPIS = (
    "objective",
    "fitness",
    "goodput_mbps",
    "jfi",
    "collision_rate",
    "delivered_share",
    *DELAYS,
    "control_kbps",
)
TRIAL_KPIS = ("objective", "goodput_mbps", *DELAYS, "lost_share", "starved_share")
MOST_COLUMNS, MOST_ROWS = 6, 24
INFORMATION = (
    "IC (instantaneous coordination, ic_bits) is the mutual information between the downlink message that a UE reads "
    "and its action. IR (immediate reply, ir_bits) is that between the uplink messages that the base station reads and "
    "the downlink messages that it sends."
)


class Share(float):
    """Shown as a percentage, and stored as a fraction."""


@dataclass(frozen=True)
class Link:
    text: str
    address: str | None

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Sheet:
    """A cell is text, a number, a `Stat` with its 95% interval, a `Link`, or None."""

    name: str
    title: str
    caption: str
    rows: Sequence[Mapping[str, Any]]
    runs: Sequence[Run]
    """Where the rows come from."""
    folded: bool = False

    @property
    def credit(self) -> str:
        return credit(self.runs)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(key for row in self.rows for key in row))

    def is_numeric(self, column: str) -> bool:
        return any(is_number(cell) or isinstance(cell, Stat) for cell in (row.get(column) for row in self.rows))

    @property
    def characters(self) -> int:
        """Its width, if each cell is broken into words and has a character's room on either side."""
        cells = ([column, *(text(row.get(column)) for row in self.rows)] for column in self.columns)
        return sum(2 + max(map(len, re.split(r"(?<!±) ", " ".join(column)))) for column in cells)

    def records(self) -> list[dict[str, Any]]:
        """Rows for a CSV file: full precision, intervals in their own columns, and the learner in each."""
        method = self.runs[0].method if len(self.runs) == 1 else {}
        return [
            method | {k: v for key, cell in row.items() for k, v in _fields(key, cell).items()} for row in self.rows
        ]

    def latex(self) -> str:
        """A `table` float, shrunk if it would not fit a page. It needs the booktabs and graphicx packages."""
        columns = self.columns
        body = [[text(row.get(column)) for column in columns] for row in self.rows]
        head, *rows = (" & ".join(map(escape, row)) + r" \\" for row in [columns, *body])
        caption = escape(f"{self.title} ({self.credit}). {self.caption}")
        alignment = "".join("r" if self.is_numeric(column) else "l" for column in columns)
        lines = [
            r"\begin{table}\centering",
            rf"\caption{{{caption}}}",
            r"\resizebox*{!}{\ifdim\totalheight>0.8\textheight 0.8\textheight\else\totalheight\fi}{%",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", head, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def text(cell: Any) -> str:
    if isinstance(cell, Stat):
        digits = 0 if abs(cell.mean) >= 10_000 else 1 if abs(cell.mean) >= 100 else 4 if abs(cell.mean) < 0.1 else 3
        return f"{cell.mean:.{digits}f}" + (f" ± {cell.above:.{digits}f}" if cell.above else "")
    if isinstance(cell, Share):
        return f"{cell:.1%}"
    return "-" if cell is None else f"{cell:#.4g}" if isinstance(cell, float) else str(cell)


def _fields(key: str, cell: Any) -> dict[str, Any]:
    if isinstance(cell, Stat):
        return {key: cell.mean, f"{key}_ci95": cell.above}
    return {key: str(cell) if isinstance(cell, Link) else cell}


INTERVALS = "On the test episodes, with 95% intervals."


def run_sheets(run: Run) -> list[Sheet]:
    """The main KPIs by protocol, the members of a population, and then every KPI."""
    protocols = run.summary["protocols"]
    kpis = list(dict.fromkeys(kpi for values in protocols.values() for kpi in values))
    shown = [kpi for kpi in (*MAIN_KPIS, *run.summary.get("own_kpis", ())) if kpi in kpis]
    main = [
        {"protocol": name, "kind": run.shown.role_of(name)} | {k: run.stat(name, k) for k in shown}
        for name in protocols
    ]
    sheets = [Sheet("results", "Results", f"{INTERVALS} The objective is {run.objective}.", main, [run])]
    sheets += [trials_sheet(run)] if run.shown.trials else []
    if population := run.summary.get("population"):
        about = f"On the test episodes. Learned is seed {population['fittest_seed']}, chosen on the evaluation ones."
        sheets.append(Sheet("seeds", "Each seed", about, population["members"], [run]))
    every = [{"KPI": kpi} | {name: run.stat(name, kpi) for name in protocols} for kpi in kpis]
    return [*sheets, Sheet("kpis", "Every KPI", f"{INTERVALS} {INFORMATION}", every, [run], folded=True)]


def trials_sheet(run: Run) -> Sheet:
    """The learned protocol and its rival in each trial."""
    rows: list[dict[str, Any]] = []
    for name, trial in run.shown.trials.items():
        head: dict[str, Any] = {"trial": name, **({"result": trial_result(trial)} if run.method else {})}
        rows += [
            head
            | ({"result": "rival"} if run.method and who != "learned" else {})
            | {"protocol": who}
            | {kpi: Stat.of(kpis[kpi]) for kpi in TRIAL_KPIS if kpi in kpis}
            for who, kpis in trial["protocols"].items()
        ] or [head]
    about = "Long runs, each against the hand-made protocol that is best there, with 95% intervals over cells."
    return Sheet("trials", "Trials", " ".join([about, *trial_notes(run)]), rows, [run])


def trial_result(trial: Mapping[str, Any]) -> str:
    return "passed" if trial["passed"] else "FAILED" if trial["run"] else "not run"


def trial_notes(run: Run) -> list[str]:
    """Why each trial was failed or not run."""
    missed = {name: trial for name, trial in run.shown.trials.items() if not trial["passed"]}
    return [f"{name}: {trial['reason']}." for name, trial in missed.items() if run.method or not trial["protocols"]]


def settings_sheet(run: Run) -> Sheet:
    rows = [{"key": key, "value": str(value)} for key, value in run.config.items()]
    return Sheet("settings", "Settings", "As in config.yaml.", rows, [run], folded=True)


def verdicts_sheet(runs: Sequence[Run], swept: bool = False) -> Sheet:
    rows = []
    for run in runs:
        row: dict[str, Any] = {"run": Link(run.name, run.link)} | ({"setting": describe(run.swept)} if swept else {})
        row |= {**run.method, "result": run.status}
        if run.summary:
            best = run.summary["best_baseline"]
            row |= {"fitness": run.stat("learned", "fitness"), run.shown.rival: best}
            row["its fitness"] = run.stat(best, "fitness")
        if verdict := run.summary.get("verdict"):
            row |= {"result": run.shown.outcome, "gain": Stat.of(verdict["difference"]), "ratio": verdict["ratio"]}
            row |= {"trials": run.shown.trials_passed, "worst": run.shown.worst_trial} if run.shown.trials else {}
        rows.append(row)
    about = "Test results, with 95% intervals. The gain is the paired difference to the run's own best baseline."
    return Sheet("verdicts", "Each run", about, rows, runs)


def differences_sheet(family: Family) -> Sheet:
    """A row per setting or per key, whichever are more."""
    numbered = [axis for axis in family.axes if axis.startswith("setting")]
    named = {p.runs[0].name: {axis: p.values[axis] for axis in numbered} | dict(p.differences) for p in family.points}
    cells = {run: {key: None if x is None else str(x) for key, x in values.items()} for run, values in named.items()}
    keys = list(next(iter(cells.values())))
    rows = [{"run": run} | values for run, values in cells.items()]
    if len(keys) > max(len(rows), MOST_COLUMNS):
        rows = [{"key": key} | {run: values[key] for run, values in cells.items()} for key in keys]
    about = "Every setting that differs, whether chosen or derived."
    return Sheet("differences", "What differs", about, rows, family.runs, folded=len(rows) > MOST_ROWS)


def comparison_sheet(family: Family) -> Sheet:
    """A row per run and protocol."""
    rows = [
        {"run": Link(run.name, run.link), **run.method, **point.values}
        | {"protocol": name, "kind": run.shown.role_of(name)}
        | {kpi: run.stat(name, kpi) for kpi in MAIN_KPIS if kpi in kpis}
        for point in family.points
        for run in point.runs
        for name, kpis in run.summary["protocols"].items()
    ]
    return Sheet("results", "Every protocol of every run", INTERVALS, rows, family.runs, folded=True)
