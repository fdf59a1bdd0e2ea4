"""The work of one run folder: train or evaluate from wherever it stopped, and store the results."""

import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from lightning.pytorch.utilities.exceptions import SIGTERMException

from emergentmac.api.assembly import check_device, check_fits
from emergentmac.api.assessment import Results, assess
from emergentmac.api.runs import RESUME_KEYS
from emergentmac.api.settings import Settings
from emergentmac.api.training import Training
from emergentmac.core.errors import ConfigError, DivergedError
from emergentmac.store.files import Document, StoreError, write_csv, write_json, write_yaml
from emergentmac.store.folders import RunFolder
from emergentmac.store.tensors import read_tensors, write_episodes, write_tensors

CHECKPOINT_INTERVAL_S = 30.0
PACKAGES = ("emergentmac", "torch", "lightning", "numpy")
NO_CHECKPOINT = "Restore it from a copy, or start a new run from the best policy with init=RUN."
NO_PROTOCOL = "Restore it from a copy, or train again."


class _PausedError(Exception):
    pass


def check_ready(settings: Settings, protocol: Path | None) -> None:
    """Refuse a device that this machine lacks, or a protocol file that is damaged or does not fit."""
    check_device(settings)
    if protocol:
        check_fits(settings, read_tensors(protocol, "protocol", NO_PROTOCOL))


def train(
    folder: RunFolder, settings: Settings, go_on: Callable[[Training], bool] = lambda training: True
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
        return _save_results(folder, training.test())


def evaluate(folder: RunFolder, settings: Settings) -> Document:
    """Test the baselines, and the folder's protocol if it has one. Returns the summary."""
    with folder.locked():
        protocol = read_tensors(folder.protocol, "protocol", NO_PROTOCOL) if folder.protocol.exists() else None
        return _save_results(folder, assess(settings, protocol))


def _prepare(folder: RunFolder, settings: Settings) -> Training:
    checkpoint = read_checkpoint(folder, settings)
    training = Training(settings)
    if settings.run.init is not None:
        training.start_from(read_tensors(folder.start, "protocol", NO_PROTOCOL))
    if checkpoint:
        training.restore(checkpoint["training"])
    return training


def read_checkpoint(folder: RunFolder, settings: Settings) -> Document | None:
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


def _save(folder: RunFolder, training: Training) -> None:
    state = {"config": training.settings.flat, "episodes": training.episodes, "training": training.snapshot()}
    write_tensors(folder.checkpoint, "checkpoint", state)
    _save_best(folder, training)


def _save_best(folder: RunFolder, training: Training) -> None:
    write_tensors(folder.protocol, "protocol", training.protocol())
    write_csv(folder.metrics, training.rows)


def _save_results(folder: RunFolder, results: Results) -> Document:
    """The summary is written last: it marks the run as finished."""
    versions = {"python": platform.python_version()} | {package: version(package) for package in PACKAGES}
    summary = results.summary | {"versions": versions}
    write_episodes(folder.episodes, results.episodes)
    write_json(folder.summary, summary)
    return summary
