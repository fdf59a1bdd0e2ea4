"""The tables that end a run and a multirun. They fit 80 columns, and all their cells are plain text."""

from collections.abc import Sequence

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from emergentmac.reports.records import JobResult, describe, kind_of, method_line, method_of
from emergentmac.reports.verdict import Summary, is_underlay, short_verdict

COLUMNS = {
    "objective": ("objective", ".3f"),
    "fitness": ("fitness", ".3f"),
    "goodput_mbps": ("Mbit/s", ".2f"),
    "jfi": ("JFI", ".3f"),
    "collision_rate": ("collide", ".1%"),
    "reliability": ("reliab.", ".1%"),
    "overhead_bits": ("ctrl", ".1f"),
}
"""Each KPI's heading and number format."""
UNDERLAY_COLUMNS = {
    "relative_difference": ("rel.diff", ".4f"),
    "optimal": ("optimal", ".1%"),
    "steps_to_converge": ("steps", ".0f"),
    "violation_rate": ("broken", ".1%"),
}
STYLES = COLUMNS | UNDERLAY_COLUMNS
MARKS = {"reference": "*", "bound": "^"}


def run_table(summary: Summary) -> Group:
    """Every protocol of one run, under what was learned and on which load."""
    kpis = _shown([summary], list(STYLES))
    table = _table(kpis)
    for name in summary["protocols"]:
        table.add_row(*map(Text, _cells(summary, name, kpis)), style="bold" if name == "learned" else None)
    notes = [*_legend([summary]), *_population(summary)]
    return Group(Text("\n".join([setting_line(summary), *_labels(summary)])), table, Text("\n".join(notes)))


def setting_line(summary: Summary) -> str:
    config = summary["config"]
    cell = describe({key: config[key] for key in ("scenario", "U", "M", "T", "p_a") if key in config})
    return f"{cell}, {_load(summary)}"


def sweep_table(jobs: Sequence[JobResult]) -> Group:
    """Every protocol of every job, beside the job's load and verdict."""
    summaries = [job.summary for job in jobs if job.summary]
    labels = [_labels(summary) for summary in summaries]
    shared = [line for line in labels[0] if all(line in others for others in labels)] if labels else []
    kpis = _shown(
        summaries, ["objective", "fitness", "goodput_mbps", "jfi", "overhead_bits", *list(UNDERLAY_COLUMNS)[:3]]
    )
    table = _table(kpis, Column("job", overflow="fold"))
    for job in jobs:
        title = describe(job.swept) or job.name
        if job.summary is None:
            table.add_row(Text(title), Text(job.status.upper(), "red"), end_section=True)
            continue
        about = [title, _load(job.summary), *(line for line in _labels(job.summary) if line not in shared)]
        rows = [_cells(job.summary, name, kpis) for name in job.summary["protocols"]]
        columns = [[*about, *short_verdict(job.summary)], *zip(*rows, strict=True)]
        table.add_row(*(Text("\n".join(column)) for column in columns), end_section=True)
    return Group(Text("\n".join(shared)), table, Text("\n".join(_legend(summaries))))


def _table(kpis: Sequence[str], *first: Column) -> Table:
    numbers = (Column(STYLES[kpi][0], justify="right", no_wrap=True) for kpi in kpis)
    return Table(*first, Column("protocol", no_wrap=True), *numbers, box=box.HORIZONTALS, padding=0)


def _shown(summaries: Sequence[Summary], kpis: Sequence[str]) -> list[str]:
    """The KPIs that some protocol has, less the fitness where it only repeats the objective."""
    protocols = [protocol for summary in summaries for protocol in summary["protocols"].values()]
    penalised = any(protocol["fitness"] != protocol["objective"] for protocol in protocols)
    return [kpi for kpi in kpis if any(kpi in protocol for protocol in protocols) and (penalised or kpi != "fitness")]


def _cells(summary: Summary, name: str, kpis: Sequence[str]) -> list[str]:
    cells = [name + MARKS.get(kind_of(summary, name), "")]
    for kpi in kpis:
        value = summary["protocols"][name].get(kpi, {})
        cells.append(" " + _number(value.get("mean"), STYLES[kpi][1]))
        if kpi == "objective":
            cells[-1] += f"±{_number(value['ci95'], '.3f')}"
    return cells


def _number(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def _load(summary: Summary) -> str:
    if is_underlay(summary):
        return f"{summary['drops']} drops"
    return f"{summary['load']['L_SDU']}-bit SDUs, load {_number(summary['load']['density'], '.2f')}"


def _labels(summary: Summary) -> list[str]:
    learner = [method_line(method)] if (method := method_of(summary)) else []
    return [*learner, f"objective: {summary['labels']['objective']}"]


def _legend(summaries: Sequence[Summary]) -> list[str]:
    if summaries and all(map(is_underlay, summaries)):
        return ["± is a 95% interval over drops. steps is steps to converge. ^ is the optimum."]
    kinds = {kind_of(summary, name) for summary in summaries for name in summary["protocols"]}
    marks = ", ".join(f"{mark} {kind}" for kind, mark in MARKS.items() if kind in kinds)
    lines = ["± is a 95% interval over test episodes. ctrl is signalling overhead, in bits."]
    return [*lines, f"{marks}: not a rival in the verdict."] if marks else lines


def _population(summary: Summary) -> list[str]:
    if "population" not in summary:
        return []
    population = summary["population"]
    low, high = population["fitness_range"]
    return [
        f"learned is seed {population['fittest_seed']}, the fittest of {len(population['members'])}; "
        f"{population['beat_best_baseline']} beat {summary['best_baseline']}.",
        f"Fitness over seeds: median {population['fitness_median']:.3f}, range {low:.3f} to {high:.3f}, "
        f"95% interval ±{population['fitness_seed_ci95']:.3f}.",
    ]
