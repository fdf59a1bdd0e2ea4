"""Run folders, read for a report: as plain data, without torch, and with what is wrong with each put into words."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np

from emergentmac.core.errors import ConfigError, UserError
from emergentmac.core.settings import Flat
from emergentmac.reports.runs import Run, Summary, sweep_rows
from emergentmac.reports.tables import run_table
from emergentmac.store.arrays import read_episodes
from emergentmac.store.files import read_bytes, read_csv, read_json
from emergentmac.store.folders import RunFolder, SweepFolder

if TYPE_CHECKING:
    from pandas import DataFrame

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What a file of the right syntax and the wrong shape raises."""


def find_runs(sources: Sequence[Path]) -> dict[Path, Flat]:
    """Every run in or under `sources`, once, with its values of the swept keys."""
    found: dict[Path, Flat] = {}
    for source in sources:
        runs = dict(_runs_under(source.resolve())) if source.is_dir() else {}
        if not runs:
            raise ConfigError(f"{source} holds no run. Name a run, a multirun, or a folder of them.")
        found |= {path: swept or found.get(path, {}) for path, swept in runs.items()}
    return found


def _runs_under(path: Path) -> Iterator[tuple[Path, Flat]]:
    sweep = SweepFolder(path)
    if RunFolder(path).record.is_file():
        yield path, {}
    elif sweep.exists():
        yield from sweep.jobs().items()
    else:
        for child in sorted(path.iterdir()):
            if child.is_dir() and not child.is_symlink() and not child.name.startswith("."):
                yield from _runs_under(child)


def table(path: Path) -> "DataFrame":
    """The results of a run or a multirun: a row per job and protocol, and a column per swept key and KPI."""
    from pandas import DataFrame

    return DataFrame(sweep_rows(read_runs(find_runs([path]))))


def read_runs(found: dict[Path, Flat], page: Path | None = None) -> list[Run]:
    """Runs are named by their paths below the folder that holds them all.

    For a `page` in that folder they come with links, and all that figures need; otherwise with their summaries alone.
    """
    root = os.path.commonpath([path.parent for path in found])
    return [_read(Run(path.relative_to(root).as_posix(), swept=found[path]), RunFolder(path), page) for path in found]


def _read(run: Run, folder: RunFolder, page: Path | None) -> Run:
    @contextmanager
    def reading(what: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            run.remarks.append(str(error).replace(f"{folder.path}{os.sep}", ""))
        except MALFORMED:
            run.remarks.append(f"{what} is damaged, or was not written by emergentmac.")

    def optional(path: Path, read: Callable[[Path], Any]) -> Any:
        with reading(path.name):
            return read(path) if path.exists() else {}
        return {}

    run.status = "unreadable"
    with reading("The folder"):
        folder.check_links()
    if run.remarks:
        return run
    with reading("run.json, config.yaml or summary.json"):
        run.task, run.config = folder.read_record()["task"], folder.read_config()
        if summary := folder.finished_summary(run.config["episodes"]):
            run.summary, run.status = _checked(summary), "finished"
        elif folder.error.exists():
            run.remarks.append(read_bytes(folder.error).decode(errors="replace").partition("\n")[0])
            run.status = "failed"
        else:
            run.remarks.append("It is still running, or was stopped. The resume command continues it.")
            run.status = "unfinished"
    if page and folder.report.is_file():
        run.link = _address(folder.report, page)
    if page and page.resolve() == folder.path and (sweep := folder.sweep()):
        run.sweep_link = _address(sweep.report, page)
    run.checks = optional(folder.metrics, _columns) if page else {}
    if page and run.summary:
        run.arrays = optional(folder.episodes, lambda path: {kpi: read_episodes(path, kpi) for kpi in run.shown.arrays})
        stored = optional(folder.samples, read_json)
        run.samples = stored.get("protocols", {})
        run.trained = stored.get("trained", {}) if run.task == "evaluate" else {}
    run.explanation = optional(folder.explanation, read_json) if page else {}
    return run


def addresses(sources: Sequence[Path], page: Path) -> list[str]:
    """By which a report in the folder `page` remembers what it is about."""
    return [_address(source.resolve(), page) for source in sources]


def _address(file: Path, page: Path) -> str:
    return quote(os.fsencode(os.path.relpath(file, page.resolve()).replace(os.sep, "/")))


def _checked(summary: Summary) -> Summary:
    """Read a summary as a report will, so that a malformed one fails alone."""
    run = Run("", summary=summary)
    _ = run_table(summary), run.shown.verdict
    _ = [run.stat(name, kpi) for name, x in summary["protocols"].items() for kpi in x]
    return summary


def _columns(path: Path) -> dict[str, np.ndarray]:
    rows = read_csv(path)
    return {key: np.array([float(row[key] or "nan") for row in rows]) for key in ("episodes", "fitness", *rows[0])}
