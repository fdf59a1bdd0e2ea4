"""`reproduce [NAME] [budget=...] [key=value ...]`: a published study, from its runs to its figure."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from emergentmac.api import plugins, runs
from emergentmac.api.studies import Trial, check_untouched, figure_path
from emergentmac.cli import costs
from emergentmac.cli.batch import check_ready, exit_code, finishing, refuse_agent
from emergentmac.cli.display import print_configs, show
from emergentmac.cli.job import Job
from emergentmac.cli.loading import loading
from emergentmac.cli.options import Options
from emergentmac.cli.overrides import LAUNCHER, Overrides
from emergentmac.cli.pool import available_cores
from emergentmac.cli.signals import Stop
from emergentmac.cli.studies import BUDGETS, blocks, plan, read_study
from emergentmac.core.errors import ConfigError
from emergentmac.core.settings import choose
from emergentmac.reports.comparison import HARDWARE
from emergentmac.reports.records import describe
from emergentmac.store.files import read_csv, writing
from emergentmac.store.folders import Folder, RunFolder

ROOT = Path("runs", "studies")
USAGE = f"Write: reproduce NAME [budget={'|'.join(BUDGETS)}] [KEY=VALUE ...]"


def main(name: str | None, words: Sequence[str], config_dirs: Sequence[Path], only_print: bool) -> int:
    studies = blocks(config_dirs)
    if name is None and not words:
        show(*(f"{each:<20}{block.get('title', '')}" for each, block in studies.items()), "", USAGE)
        return 0
    if name is None or any(_key(word) == "experiment" for word in words):
        raise ConfigError(f"reproduce takes the name of a study, and no experiment=. {USAGE}")
    study = read_study(name, studies[choose("study", name, studies)])
    budgets = [word.partition("=")[2] for word in words if _key(word) == "budget"]
    budget = choose("budget", budgets[-1], BUDGETS) if budgets else BUDGETS[0]
    own = [word for word in words if _key(word) != "budget"]
    overrides = Overrides([f"experiment={name}", *own], True, config_dirs)
    trials = plan(study, budget, overrides)
    if only_print:
        return print_configs([trial.settings for trial in trials])

    flags = [*(f"--config-dir={folder}" for folder in config_dirs), *(f"--plugin={file}" for file in plugins.FILES)]
    changes = [*filter(_changes_results, own), *flags]
    root = Path(overrides.options.out or ROOT)
    folder = Folder(figure_path(root, name, budget, changes))
    paths = [trial.path(root) for trial in trials]
    jobs = _create(dict(zip(paths, trials, strict=True)), folder, overrides)
    stop = Stop()
    with finishing(jobs, folder, overrides, stop) as outcomes:
        if not stop.signal and any(outcome.summary for outcome in outcomes):
            with loading():
                from emergentmac.api.reporting import write_study  # matplotlib is not needed for a refusal

            notes = [f"Budget: {budget}.", *([f"Changed: {' '.join(changes)}."] if changes else [])]
            show(*(f"Wrote {file}" for file in write_study(folder.path / name, study, trials, paths, notes)))
    return exit_code(outcomes, stop, shlex.join(["python", "-m", "emergentmac", "reproduce", name, *words, *flags]))


def _create(trials: Mapping[Path, Trial], folder: Folder, overrides: Overrides) -> list[Job]:
    """Make the run folders that no study has made yet, and say how long the unfinished ones will take."""
    refuse_agent("reproduce")
    for path, trial in trials.items():
        check_ready(trial.settings, None, overrides)
        check_untouched(trial, path)
    with writing(folder.path):
        folder.path.mkdir(parents=True, exist_ok=True)
    jobs, left_s, logger = [], [], overrides.options.logger
    with Stop() as stop:  # half a folder could be neither made again nor resumed
        for path, trial in trials.items():
            if not RunFolder(path).record.is_file():
                runs.create(path, trial.settings, trial.task, logger=logger, group=folder.path.name)
            label = f"{trial.arm} {describe(trial.swept | {'seed': trial.settings.run.seed})}".strip()
            jobs.append(Job(path, label, {key: trial.settings.flat[key] for key in HARDWARE}, logger))
            if not jobs[-1].finished_summary():
                left_s.append(costs.seconds(trial.settings, _episodes_left(trial, RunFolder(path))))
    if stop.signal:
        raise SystemExit(128 + stop.signal)
    if left_s:
        threads = next(iter(trials.values())).settings.run.threads
        local = overrides.options.workers or max(1, available_cores() // threads)
        at_once = min(len(left_s), local if overrides.launcher == "basic" else len(left_s))
        show(f"This takes about {costs.duration(left_s, at_once)}, {at_once} at a time. A stop loses nothing.")
    return jobs


def _episodes_left(trial: Trial, folder: RunFolder) -> int:
    checks = read_csv(folder.metrics) if folder.metrics.exists() else []
    trained = int(checks[-1]["episodes"]) if checks else 0
    return max(0, trial.settings.run.episodes - trained) * (trial.task == "train")


def _key(word: str) -> str:
    return word.partition("=")[0].lstrip("+~")


def _changes_results(word: str) -> bool:
    return _key(word) not in (*Options.rules(), *HARDWARE, LAUNCHER) and not _key(word).startswith("hydra.")
