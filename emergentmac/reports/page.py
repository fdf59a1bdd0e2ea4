"""A report: what it says, in which order, and its one HTML file."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from emergentmac.reports import sheets
from emergentmac.reports.canvas import Chart, styled
from emergentmac.reports.comparison import Family, families, worked_out
from emergentmac.reports.explanation import gist
from emergentmac.reports.runs import Run, credit, describe, grouped
from emergentmac.reports.sections import Section


@dataclass(frozen=True)
class Page:
    title: str
    verdict: str
    tone: str
    """`won`, `tied`, `lost`, or `plain` where there is no one outcome."""
    about: str
    warnings: Sequence[str]
    sections: Sequence[Section]
    terms: Sequence[str] = ()
    gist: Sequence[str] = ()
    """What an explained protocol does."""
    sweep_link: str | None = None
    command: str = ""
    """Draws a comparison again."""
    files: str = "report/"
    """Where its figures and tables lie, from the page."""

    def html(self) -> bytes:
        environment = Environment(
            loader=PackageLoader("emergentmac.reports"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
        )
        environment.filters |= {"text": sheets.text, "svg": _svg, "quote": quote}
        environment.tests["chart"] = lambda item: isinstance(item, Chart)
        environment.tests["link"] = lambda cell: isinstance(cell, sheets.Link) and cell.address is not None
        return environment.get_template("report.html").render(page=self).encode(errors="backslashreplace")


def _svg(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + b64encode(chart.render("svg")).decode()


def compose(title: str, runs: Sequence[Run]) -> Page:
    with styled():
        return _of_one(runs[0]) if len(runs) == 1 else _of_many(title, runs)


def _of_one(run: Run) -> Page:
    shown = run.shown
    sections = import_module(shown.sections).of_run(run)
    sections += [Section("", [sheets.settings_sheet(run)])] if run.config else []
    if not run.summary:
        verdict = f"No verdict: the run's status is {run.status}."
        return Page(run.name, verdict, "plain", "", run.remarks, sections, sweep_link=run.sweep_link)
    about = f"{run.setting_line}; {credit([run])}. The objective is {run.objective}."
    said = gist(run.explanation) if run.explanation else ()
    return Page(run.name, shown.verdict, shown.tone, about, run.remarks, sections, shown.terms, said, run.sweep_link)


def _of_many(title: str, runs: Sequence[Run]) -> Page:
    groups, judged = families(runs), [run.shown for run in runs if "verdict" in run.summary]
    tallies = (tally(same) for tally, same in grouped(judged, lambda shown: shown.tally).items())
    line = " ".join(tallies) or "No verdict: no finished run has a learned protocol."
    warnings = [f"{run.name} is in no figure: its status is {run.status}." for run in runs if not run.summary]
    if warnings:
        line += f" {len(warnings)} of {len(runs)} runs have no results."
    warnings += [f"{run.name}: {remark}" for run in runs for remark in run.remarks]
    if len(groups) > 1:
        warnings.append(f"Not comparable, so each has its own section: {', '.join(g.title for g in groups)}.")
    sections = [Section("", [sheets.verdicts_sheet(runs)])]
    for number, family in enumerate(groups, start=1):
        items = import_module(family.runs[0].shown.sections).of_family(family, len(groups) == 1)
        differences = [sheets.differences_sheet(family)] if family.points[0].differences else []
        notes = [*family.notes, _shared(family)]
        sections.append(Section(family.title, [*differences, *items], notes, f"{number}_" * (len(groups) > 1)))
    tone = judged[0].tone if len({shown.tone for shown in judged}) == 1 else "plain"
    return Page(title, line, tone, f"{len(runs)} runs; {credit(runs)}", warnings, sections, _terms(runs))


def _shared(family: Family) -> str:
    run, differing = family.runs[0], family.points[0].differences
    cell = {key: run.summary["config"].get(key) for key in run.shown.cell_keys} | worked_out(run)
    same = {key: value for key, value in cell.items() if key not in differing and value is not None}
    objective = f" The objective is {same.pop('objective')}." if "objective" in same else ""
    return f"All have {describe(same)}.{objective}"


def _terms(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(term for run in runs if run.summary for term in run.shown.terms))


def of_study(chart: Chart, runs: Sequence[Run], notes: Sequence[str]) -> Page:
    """Its files lie beside it."""
    informs = any({"ic_bits", "ir_bits"} & {row["kpi"], *row} for row in chart.rows)
    terms = _terms(runs) + [sheets.INFORMATION] * informs
    sections = [Section("", [chart, sheets.verdicts_sheet(runs, swept=True)])]
    return Page(chart.name, "", "plain", f"{len(runs)} runs; {credit(runs)}", notes, sections, terms, files="")
