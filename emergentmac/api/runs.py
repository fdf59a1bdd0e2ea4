"""Run folders: what goes into a new one, and the settings with which a stored one is used again.

Importing this loads no torch, so refusals come at once.
"""

import hashlib
import pkgutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from emergentmac.api import fingerprint, traces
from emergentmac.api.plugins import BASELINES, code_of
from emergentmac.api.settings import resolve
from emergentmac.config.choices import CHOICES, PLUGIN_ADVICE, keys_of, lineage
from emergentmac.core.errors import ConfigError
from emergentmac.core.experiment import HARDWARE, RESUME_KEYS, JobSettings
from emergentmac.core.loading import loading
from emergentmac.core.settings import Flat, choose
from emergentmac.store.files import StoreError, read_bytes, write_bytes, write_json, write_yaml
from emergentmac.store.folders import RunFolder, upgraded

Task = Literal["train", "evaluate"]

TRAINING_KEYS = (
    *("algorithm", "network", "prior", "mode", "episodes", "seed", "seeds", "init", "evaluation.checks"),
    *("reward.form", "reward.ic_bonus", "reward.ir_bonus"),
)
"""Keys, and groups of keys, that only training reads."""


def create(path: Path, settings: JobSettings, task: Task = "train", protocol: Path | None = None, **notes: Any) -> None:
    """Make a folder that holds all that its job needs. `notes` are kept in its record.

    `protocol` is the file to evaluate or, with `init` set, to start from.
    """
    folder = RunFolder(path)
    content = read_bytes(protocol) if protocol else None
    trace = traces.text_of(settings)
    if own := BASELINES.get(settings.flat["scenario"]):
        notes["own_baselines"] = list(own)
    notes |= {"source": fingerprint.of_package(), "plugins": code_of(settings.flat), "config": settings.flat}
    first_files = folder.start, folder.protocol, folder.trace, folder.config
    with folder.making(folder.record, [file.name for file in first_files]):
        if content is not None:
            write_bytes(folder.start if task == "train" else folder.protocol, content)
        if trace:
            write_bytes(folder.trace, trace)
        write_yaml(folder.config, settings.flat)
        write_json(folder.record, {"task": task, **notes})


def as_run(path: Path) -> Path:
    """`path`, unless it is a protocol without its run, such as release 0.3.0 sent to W&B.

    That becomes an evaluation yet to be run: in its folder if it is alone there, and otherwise under `runs/`.
    """
    if not (file := _lone_protocol(path)):
        return path
    folder = RunFolder(file.parent)
    if not (file == folder.protocol and (folder.record.is_file() or _lone_protocol(folder.path))):
        folder = RunFolder(Path("runs", f"protocol_{hashlib.sha256(read_bytes(file)).hexdigest()[:12]}"))
    if not folder.record.is_file():
        with loading():
            from emergentmac.store.tensors import read_protocol

        config = read_protocol(file)["config"]
        with folder.locked() if file == folder.protocol else folder.claimed():
            write_bytes(folder.protocol, read_bytes(file))
            write_yaml(folder.config, config)
            write_json(folder.record, {"task": "evaluate"})
    return folder.path


def _lone_protocol(path: Path) -> Path | None:
    """The file that `path` names, or the `protocol.pt` that is all that it holds."""
    folder = RunFolder(path)
    if [entry for entry in path.glob("*") if not entry.name.startswith(".")] == [folder.protocol]:
        folder.check_links()
        return folder.protocol
    return path if path.suffix == ".pt" and path.is_file() else None


def protocol_of(run: Path) -> Path:
    if file := _lone_protocol(run):
        return file
    folder = RunFolder.open(run)
    if not folder.protocol.is_file():
        raise ConfigError(f"{run} holds no trained protocol. Name a run that has a protocol.pt.")
    return folder.protocol


def with_inputs_of_init(settings: JobSettings, given: Iterable[str]) -> JobSettings:
    """A run that starts from a protocol with the thesis's inputs, or without priorities, keeps to that."""
    if not settings.run.init:
        return settings
    file = protocol_of(Path(settings.run.init))
    with loading():
        from emergentmac.store.tensors import read_protocol

    stored = upgraded(read_protocol(file)["config"])
    kept = {"network.priorities"}
    if stored.get("network.averaging_slots") == 0:
        kept |= {"network.averaging_slots", "network.stretch", "prior.standing"}
    flat = settings.flat | {key: stored[key] for key in kept - set(given) if key in stored and key in settings.flat}
    return settings if flat == settings.flat else resolve(flat)


def check_ready(settings: JobSettings, protocol: Path | None, here: bool = True) -> None:
    """Refuse a bad trace, a protocol that is damaged or does not fit, and a device not `here` if the job will be."""
    traces.text_of(settings)
    chosen = here and settings.flat.get("evaluation.baselines") is not None
    if protocol or chosen or (here and settings.run.device != "cpu"):
        with loading():
            from emergentmac.core.device import check_device
            from emergentmac.store.tensors import read_protocol

            experiment = pkgutil.resolve_name(settings.target)
        if here:
            check_device(settings.run)
        if protocol:
            experiment.check_fits(settings, read_protocol(protocol))
        if chosen:  # only the built scenario knows its baselines
            experiment(settings)


def checkpoint_for(folder: RunFolder, settings: JobSettings) -> Path | None:
    """The folder's checkpoint, if it has one. It must be this run's, and within the budget."""
    with loading():
        from emergentmac.store.tensors import NO_CHECKPOINT, read_checkpoint

    if folder.longer.config.exists() and folder.longer.checkpoint.exists():
        folder = folder.longer
    if not folder.checkpoint.exists():
        if folder.summary.exists():
            raise StoreError(f"{folder.checkpoint} is missing. {NO_CHECKPOINT}")
        return None
    checkpoint = read_checkpoint(folder.checkpoint)
    for key, value in checkpoint["config"].items():
        if key not in RESUME_KEYS and value != settings.flat.get(key):
            raise StoreError(
                f"{folder.checkpoint} is from another run: it has {key}={value}, "
                f"and config.yaml has {settings.flat.get(key)}. {NO_CHECKPOINT}"
            )
    budget, trained = settings.run.episodes, checkpoint["episodes"]
    if budget < trained and budget != checkpoint["config"]["episodes"]:  # a last round may pass the budget
        raise ConfigError(f"episodes={budget} is less than the {trained} already trained. Use more than {trained}.")
    return folder.checkpoint


def resumed_settings(folder: RunFolder, changes: Mapping[str, Any]) -> JobSettings:
    """A run's settings, with a new budget or other hardware."""
    for key in changes:
        if key not in RESUME_KEYS:
            raise ConfigError(
                f"{key} cannot change in a resumed run; only {', '.join(RESUME_KEYS)} can. "
                "Start a new run from this protocol with init=RUN."
            )
    if "episodes" in changes and folder.read_record()["task"] == "evaluate":
        raise ConfigError(f"episodes means nothing for {folder.path}, an evaluation. Resume the run that trained.")
    settings = resolve(folder.read_config() | {"episodes": folder.budget()} | dict(changes))
    check_baselines(folder, settings)
    check_code(folder, settings)
    return traces.from_copy(settings, folder)


def check_baselines(folder: RunFolder, settings: JobSettings) -> None:
    """Without a plug-in's baseline, the verdict would be against a lesser rival."""
    for name in folder.read_record().get("own_baselines", []):
        if name not in BASELINES.get(settings.flat["scenario"], {}):
            raise ConfigError(f"{folder.path} has a baseline, {name}, that is not loaded.{PLUGIN_ADVICE}")


def check_code(folder: RunFolder, settings: JobSettings) -> None:
    """Before more is written to a run. Folders of 0.3.0 and earlier hold no digests, and so pass."""
    now, recorded = code_of(settings.flat), folder.read_record().get("plugins", {})
    for file, digest in recorded.items():
        if digest not in now.values() and (file in now or now.keys() - recorded.keys()):
            raise ConfigError(
                f"{file} has changed since {folder.path} was made with it. "
                "Restore it, or start a new run from this protocol with init=RUN."
            )


def evaluation_settings(run: Path, changes: Mapping[str, Any]) -> JobSettings:
    """A run's settings, with other traffic, UEs, channel or objective, for testing its protocol on the CPU."""
    stored: Flat = RunFolder.open(run).read_config() | {"device": None, "threads": None}
    if (scenario := changes.get("scenario", stored["scenario"])) != stored["scenario"]:
        stored = _moved_to(scenario, stored)
    for key, value in changes.items():
        if is_for_training(key) and value != stored.get(key):
            advice = "For other test episodes, set evaluation.seed" if key == "seed" else "Drop it, or train anew"
            raise ConfigError(f"{key}={value} cannot change a protocol that is already trained. {advice}.")
    for group in ("reward", "traffic"):
        if changes.get(group, stored.get(group)) != stored.get(group):
            stored = {key: x for key, x in stored.items() if not key.startswith(f"{group}.") or is_for_training(key)}
    if changes.keys() & {"L_SDU", "density"}:  # either replaces the other
        stored |= {"L_SDU": None, "density": None}
    if "U" in changes:  # which may lie under the range that was trained on
        stored.pop("algorithm.fewest_ues", None)
    stored.pop("evaluation.capacity", None)  # the command says which test it is
    settings = resolve(stored | dict(changes))
    return settings if changes.keys() & traces.KEYS else traces.from_copy(settings, RunFolder(run))


def _moved_to(scenario: str, stored: Flat) -> Flat:
    """A run's keys, less those that a related scenario lacks. `check_fits` sees that its inputs are the same."""
    names, known = (scenario, stored["scenario"]), CHOICES["scenario"]
    new, old = (known[choose("scenario", name, known, PLUGIN_ADVICE)] for name in names)
    if not {*lineage("scenario", new)} & {*lineage("scenario", old)} & known.keys():
        raise ConfigError(
            f"scenario={scenario} cannot change a protocol that is already trained. Drop it, or train anew."
        )
    gone = keys_of("scenario", old).keys() - keys_of("scenario", new).keys()
    return {key: value for key, value in stored.items() if key not in gone}


def refuse_training_keys(keys: Iterable[str]) -> None:
    for key in filter(is_for_training, keys):
        raise ConfigError(f"{key} means nothing when only baselines are evaluated. Drop it.")


def is_for_training(key: str) -> bool:
    return key in TRAINING_KEYS or key.partition(".")[0] in TRAINING_KEYS


def cell_of(config: Flat) -> Flat:
    """The keys that say where a protocol was trained."""
    ignored = ("evaluation", *HARDWARE)
    return {key: x for key, x in config.items() if not is_for_training(key) and key.partition(".")[0] not in ignored}
