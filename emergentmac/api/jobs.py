"""The work of one run folder: train or evaluate from wherever it stopped, and store the results."""

import platform
import time
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lightning.pytorch.utilities.exceptions import SIGTERMException

from emergentmac.api.assembly import check_device, check_fits, fittest_member
from emergentmac.api.assessment import Bench
from emergentmac.api.reporting import results_are_safe, write_report
from emergentmac.api.rounds import Results, Rounds
from emergentmac.api.runs import RESUME_KEYS, is_for_training
from emergentmac.api.settings import AnySettings, Settings
from emergentmac.api.training import Training
from emergentmac.api.underlay import UnderlayBench, UnderlayTraining, check_same_drops
from emergentmac.core.errors import ConfigError, DivergedError
from emergentmac.evaluation.samples import sample
from emergentmac.reports.comparison import HARDWARE
from emergentmac.store.arrays import write_episodes
from emergentmac.store.files import Document, StoreError, write_csv, write_json, write_yaml, writing
from emergentmac.store.folders import RunFolder
from emergentmac.store.tensors import read_tensors, write_tensors

CHECKPOINT_INTERVAL_S = 30.0
PACKAGES = ("emergentmac", "torch", "lightning", "numpy")
NO_CHECKPOINT = "Restore it from a copy, or start a new run from the best policy with init=RUN."
NO_PROTOCOL = "Restore it from a copy, or train again."

Warn = Callable[[str], None]


class _PausedError(Exception):
    pass


def check_ready(settings: AnySettings, protocol: Path | None) -> None:
    """Refuse a device that this machine lacks, or a protocol file that is damaged or does not fit."""
    check_device(settings)
    if protocol:
        stored = read_tensors(protocol, "protocol", NO_PROTOCOL)
        if isinstance(settings, Settings):
            check_fits(settings, stored)
        else:
            check_same_drops(settings, stored)


def train(
    folder: RunFolder,
    settings: AnySettings,
    go_on: Callable[[Rounds[Any]], bool] = lambda training: True,
    warn: Warn = warnings.warn,
) -> Document | None:
    """Train up to the budget, from the folder's checkpoint if it has one, then test. Returns the summary.

    `go_on` is asked before the first round and after each. When it says no, all is saved and None is returned.
    """
    with folder.locked():
        training = _prepare(folder, settings)
        write_yaml(folder.config, settings.flat)
        saved_at = time.monotonic()

        def after_round() -> None:
            nonlocal saved_at
            if not go_on(training):
                raise _PausedError
            if time.monotonic() - saved_at >= CHECKPOINT_INTERVAL_S:
                _save(folder, training)
                saved_at = time.monotonic()

        try:
            after_round()
            training.run(after_round)
        except (_PausedError, SIGTERMException):  # Lightning raises the latter between rounds too
            _save(folder, training)
            return None
        except DivergedError:
            _save_best(folder, training)  # the last sound checkpoint stays
            raise
        _save(folder, training)
        summary = _save_results(folder, training.test())
        _report(folder, training.bench, training.protocol(), warn)
        return summary


def evaluate(folder: RunFolder, settings: AnySettings, warn: Warn = warnings.warn) -> Document:
    """Test the baselines, and the folder's protocol if it has one. Returns the summary."""
    with folder.locked():
        protocol = read_tensors(folder.protocol, "protocol", NO_PROTOCOL) if folder.protocol.exists() else None
        bench = Bench(settings) if isinstance(settings, Settings) else UnderlayBench(settings)
        summary = _save_results(folder, bench.results(protocol))
        _report(folder, bench, protocol, warn)
        return summary


def _prepare(folder: RunFolder, settings: AnySettings) -> Training | UnderlayTraining:
    checkpoint = read_checkpoint(folder, settings)
    training = Training(settings) if isinstance(settings, Settings) else UnderlayTraining(settings)
    if isinstance(training, Training) and settings.run.init is not None:
        training.start_from(read_tensors(folder.start, "protocol", NO_PROTOCOL))
    if checkpoint:
        training.restore(checkpoint["training"])
    return training


def read_checkpoint(folder: RunFolder, settings: AnySettings) -> Document | None:
    """The folder's checkpoint, if it has one. It must be this run's, and within the budget."""
    if not folder.checkpoint.exists():
        if folder.summary.exists():
            raise StoreError(f"{folder.checkpoint} is missing. {NO_CHECKPOINT}")
        return None
    checkpoint = read_tensors(folder.checkpoint, "checkpoint", NO_CHECKPOINT)
    for key, value in checkpoint["config"].items():
        if key not in RESUME_KEYS and value != settings.flat.get(key):
            raise StoreError(
                f"{folder.checkpoint} is from another run: it has {key}={value}, "
                f"and config.yaml has {settings.flat.get(key)}. {NO_CHECKPOINT}"
            )
    budget, trained = settings.run.episodes, checkpoint["episodes"]
    if budget < trained and budget != checkpoint["config"]["episodes"]:  # a last round may pass the budget
        raise ConfigError(f"episodes={budget} is less than the {trained} already trained. Use more than {trained}.")
    return checkpoint


def _save(folder: RunFolder, training: Rounds[Any]) -> None:
    state = {"config": training.settings.flat, "episodes": training.episodes, "training": training.snapshot()}
    write_tensors(folder.checkpoint, "checkpoint", state)
    _save_best(folder, training)


def _save_best(folder: RunFolder, training: Rounds[Any]) -> None:
    write_tensors(folder.protocol, "protocol", training.protocol())
    write_csv(folder.metrics, training.rows)


def _save_results(folder: RunFolder, results: Results) -> Document:
    """The summary is written last: it marks the run as finished."""
    versions = {"python": platform.python_version()} | {package: version(package) for package in PACKAGES}
    summary = results.summary | {"versions": versions}
    for stale in (folder.samples, folder.explanation, folder.report):  # of the protocol before it was trained further
        with writing(stale):
            stale.unlink(missing_ok=True)
    write_episodes(folder.episodes, results.episodes)
    write_json(folder.summary, summary)
    return summary


def _report(folder: RunFolder, bench: Bench | UnderlayBench, protocol: Document | None, warn: Warn) -> None:
    if not isinstance(bench, UnderlayBench):
        with results_are_safe(warn):
            write_json(folder.samples, _samples(bench, protocol))
    with results_are_safe(warn):
        write_report(folder.path)


def _samples(bench: Bench, protocol: Document | None) -> Document:
    """Delays and an episode, of the learned protocol and its rival, or else of the two best hand-made ones."""
    hand_made = (name for name, baseline in bench.rivals.baselines.items() if baseline.kind == "hand-made")
    ranked = sorted(hand_made, key=lambda name: -bench.references[name]["fitness"])
    players = {name: bench.baseline(name) for name in ranked[: 1 if protocol else 2]}
    trained = {}
    if protocol:
        fittest = fittest_member(protocol)
        players = {"learned": bench.member(fittest["seed"], fittest["weights"])} | players
        ignored = ("seed", "evaluation", *HARDWARE)
        keys = (key for key in protocol["config"] if not is_for_training(key) and key.partition(".")[0] not in ignored)
        trained = {key: protocol["config"][key] for key in keys}
    samples = {name: sample(bench.scenario, bench.test, player) for name, player in players.items()}
    return {"trained": trained, "protocols": samples}
