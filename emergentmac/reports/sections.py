"""The sections of a MAC scenario's report."""

from collections.abc import Sequence
from dataclasses import dataclass

from emergentmac.reports import charts, sheets, sweeps
from emergentmac.reports.canvas import Chart
from emergentmac.reports.comparison import Family, Point
from emergentmac.reports.episode import episode
from emergentmac.reports.explanation import explained
from emergentmac.reports.runs import Run

Item = Chart | sheets.Sheet
EXPLANATION = "Symbols, interventions and rules"
UNEXPLAINED = "Not explained yet. The explain command adds each symbol's meaning, the interventions and the rules here."


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[Item]
    notes: Sequence[str] = ()
    prefix: str = ""
    """Keeps its files apart from another section's."""


def of_run(run: Run) -> list[Section]:
    point = Point({}, [run])
    sections = [Section("", _details(point) if run.summary else charts.learning([point]))]
    if run.explanation:
        return [*sections, Section(EXPLANATION, [charts.interventions(run), *explained(run.explanation, [run])])]
    return sections + [Section(EXPLANATION, [], [UNEXPLAINED])] * bool(run.summary and run.method)


def of_family(family: Family, alone: bool) -> list[Item]:
    """A family that shares its page leaves the distributions and the episode to each run's own report."""
    first, points = family.runs[0], family.points
    if not family.axes:
        return _details(points[0]) if alone else [*sheets.run_sheets(first), *charts.learning(points)]
    maps = [sweeps.robustness(family)] if first.task == "evaluate" and first.method else []
    lines = [sweeps.against(family, key, 6 if alone and len(family.axes) <= 2 else 3) for key in family.axes]
    rest = _spreads(points) if alone else charts.control(points)
    return [*maps, *charts.learning(points), *lines, *rest, sheets.comparison_sheet(family)]


def _details(point: Point) -> list[Item]:
    return [*sheets.run_sheets(point.runs[0]), *charts.learning([point]), charts.profile(point), *_spreads([point])]


def _spreads(points: Sequence[Point]) -> list[Chart]:
    last = [point for point in points if point.runs[0].samples][-1:]
    return [*charts.ue_goodputs(points), *charts.delays(points), *charts.control(points), *map(episode, last)]
