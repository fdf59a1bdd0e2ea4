"""`explain RUN... [baseline=NAME]`: what a protocol's symbols mean, and whether anyone listens."""

from pathlib import Path

from rich.text import Text

from emergentmac.api.runs import as_run, evaluation_settings, protocol_of
from emergentmac.config.mac import of_cell
from emergentmac.core.errors import ConfigError
from emergentmac.core.loading import loading
from emergentmac.reports.explanation import explained, gist
from emergentmac.reports.tables import sheet_table
from emergentmac.store.folders import RunFolder
from emergentmac.training.progress import show

USAGE = "Write: explain RUN [MORE_RUNS...], or explain RUN baseline=NAME."


def main(words: list[str]) -> int:
    names = [word.removeprefix("baseline=") for word in words if word.startswith("baseline=")]
    runs = [Path(word) for word in words if not word.startswith("baseline=")]
    for run in runs:
        if "=" in run.name and not run.is_dir():
            raise ConfigError(f"{run} means nothing to explain, which uses the run's own settings. {USAGE}")
    if not runs or (names and len(words) > 2):
        raise ConfigError(f"explain needs run folders, or one folder and one baseline. {USAGE}")
    runs[0] = as_run(runs[0])
    settings = of_cell(evaluation_settings(runs[0], {}), "explain")
    for run in [] if names else runs:
        protocol_of(run)

    with loading():
        from emergentmac.api.explanation import explain, explain_run  # torch takes seconds to load

    explanation = explain(settings, names[0]) if names else explain_run(runs[0], runs[1:])
    show(*map(sheet_table, explained(explanation)), *map(Text, gist(explanation)))
    if not names:
        show(f"Results: {RunFolder(runs[0]).explanation}, {RunFolder(runs[0]).report}")
    return 0
