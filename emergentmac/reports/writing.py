"""Writes reports, and the figures of studies. Nothing here imports torch."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from emergentmac.core.settings import Flat
from emergentmac.reports.canvas import Chart
from emergentmac.reports.figure import draw
from emergentmac.reports.page import Page, compose, of_study
from emergentmac.reports.reading import MALFORMED, addresses, find_runs, read_runs
from emergentmac.reports.runs import describe, grouped, sweep_rows
from emergentmac.reports.series import of_seeds
from emergentmac.reports.study import Study
from emergentmac.store.files import StoreError, csv_bytes, remove, write_bytes, write_csv, write_json, writing
from emergentmac.store.folders import RunFolder, SweepFolder


def write_report(folder: Path, sources: Sequence[Path] = (), command: str = "") -> Page:
    """Write `report.html` and the files that it links, about the runs under `sources` or else about `folder` itself."""
    place, sources = SweepFolder(folder), sources or [folder]
    place.check_links()
    runs = read_runs(find_runs(sources), folder)
    if place.exists() and not place.results.exists():
        write_csv(place.results, sweep_rows(runs))
    try:
        page = compose(", ".join(source.resolve().name for source in sources[:3]) + ", ..." * (len(sources) > 3), runs)
        html, contents = replace(page, command=command).html(), dict(_files(page))
    except MALFORMED as error:
        raise StoreError(f"Cannot draw these runs ({error!r}). Was a file in one of them edited?") from error
    place.drop_report()
    with writing(place.report_files):
        place.report_files.mkdir(exist_ok=True)
    write_json(place.report_index, {"files": list(contents), "sources": addresses(sources, folder)})
    for name, content in contents.items():
        write_bytes(place.report_files / name, content)
    write_bytes(place.report, html)
    return page


def refresh_sweep(run: Path, warn: Callable[[str], None] = warnings.warn) -> None:
    """After one job was resumed or explained alone, write its multirun's `results.csv` and report again."""
    if sweep := RunFolder(run).sweep():
        with FileLock(sweep.path / ".report.lock"):  # or a slower writer could put an older page over this one
            sweep.drop_report()
            remove(sweep.results)
            try_report(sweep.path, warn)


def _files(page: Page) -> Iterator[tuple[str, bytes]]:
    for stem, item in ((section.prefix + item.name, item) for section in page.sections for item in section.items):
        if isinstance(item, Chart):
            yield f"{stem}.csv", csv_bytes(item.rows)
            yield from ((f"{stem}.{suffix}", item.render(suffix)) for suffix in ("pdf", "png"))
        else:
            yield f"{stem}.csv", csv_bytes(item.records())
            yield f"{stem}.tex", item.latex().encode()


def write_study(stem: Path, study: Study, jobs: Sequence[tuple[Path, str, Flat]], notes: Sequence[str]) -> list[Path]:
    """Write the figure as `stem`.png and .pdf, its numbers as .csv, and every KPI of every run as `runs.csv`.

    `report.html` shows the figure, and links the runs. A job is its folder, its arm and its values of the swept keys.
    """
    runs, results = [], []
    for same in grouped(jobs, lambda job: (job[1], describe(job[2]))).values():
        (_, arm, swept), seeds = same[0], read_runs({path: {} for path, _, _ in same}, stem.parent)
        runs += [replace(run, swept={"arm": arm, **swept, "seed": run.config.get("seed")}) for run in seeds]
        if finished := [run for run in seeds if run.summary]:
            results.append(of_seeds(arm, swept, finished))
    if missing := sum(not run.summary for run in runs):
        notes = [*notes, f"{missing} of {len(runs)} runs have no results, and are left out."]
    try:
        page = of_study(replace(draw(study, results, notes), name=stem.name), runs, notes)
        contents = {**dict(_files(page)), "runs.csv": csv_bytes(sweep_rows(runs)), "report.html": page.html()}
    except MALFORMED as error:
        raise StoreError(f"The study's panels do not fit its runs, which are kept ({error!r}).") from error
    for name, content in contents.items():
        write_bytes(stem.with_name(name), content)
    return [stem.with_name(name) for name in contents]


def try_report(folder: Path, warn: Callable[[str], None]) -> None:
    """Once the results are stored, a report that fails is only a warning."""
    try:
        write_report(folder)
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        warn(f"The results are saved, but their report is missing or incomplete: {cause}.")
