"""`report DIR... [out=FOLDER]`: one page about any runs, with its figures and tables as files."""

import os
import shlex
from pathlib import Path

from emergentmac.core.errors import ConfigError
from emergentmac.core.loading import loading
from emergentmac.reports.reading import addresses, find_runs
from emergentmac.store.files import read_json
from emergentmac.store.folders import Folder, RunFolder, SweepFolder, fresh_path
from emergentmac.training.progress import show

USAGE = "Write: report DIR... [out=FOLDER]."


def main(words: list[str]) -> int:
    sources, out = _parse(words)
    find_runs(sources)  # refuse before a folder is made, and before matplotlib loads
    own = len(sources) == 1 and any(kind(sources[0]).record.is_file() for kind in (RunFolder, SweepFolder))
    if own and out is None:
        folder, command = Folder(sources[0]), ""
    else:
        folder = Folder(out or fresh_path("report"))
        command = shlex.join(["emergentmac", "report", *map(str, sources), f"out={folder.path}"])
        if not _compares(folder, sources):
            with folder.claimed():
                pass

    with loading():
        from emergentmac.reports.writing import write_report

    page = write_report(folder.path, sources, command)
    again = [f"Refresh it with: {command}"] * bool(command)
    show(*page.warnings, f"Report: {folder.report}", f"Figures and tables: {folder.report_files}", *again, page.verdict)
    return 0


def _compares(folder: Folder, sources: list[Path]) -> bool:
    """Whether it holds a comparison of these folders, or of some of them, so that nothing is lost in a new one."""
    if not os.path.isfile(folder.report_index):  # noqa: PTH113  # Path.is_file raises on a long name
        return False
    folder.check_links("report")
    earlier = set(read_json(folder.report_index).get("sources", ["."]))
    return "." not in earlier and earlier <= set(addresses(sources, folder.path))


def _parse(words: list[str]) -> tuple[list[Path], Path | None]:
    sources, out = [], None
    for word in words:
        key, equals, value = word.partition("=")
        if not equals or os.path.isdir(word):  # noqa: PTH112  # Path.is_dir raises on a long override
            sources.append(Path(word))
        elif key == "out" and value and out is None:
            out = Path(os.path.expanduser(value))  # noqa: PTH111  # Path raises on an unknown ~user
        else:
            raise ConfigError(f"{word} is not a folder, and report takes no setting but one out=. {USAGE}")
    if not sources:
        raise ConfigError(f"report needs a folder of results. {USAGE}")
    return sources, out
