"""A user's own parts, added to the choices by name.

A plug-in is code, so only the user may name one: no preset and no run folder can make it load.
"""

import importlib
import importlib.util
import inspect
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from emergentmac.api import fingerprint
from emergentmac.config.choices import ADDED, CHOICES, PLUGIN_ADVICE, lineage
from emergentmac.config.compose import store_choice
from emergentmac.core.errors import ConfigError
from emergentmac.core.settings import IN_CONF, Flat, Group, choose
from emergentmac.learners.settings import LearnerSettings, NetworkSettings
from emergentmac.scenarios.nr.settings import NrSettings
from emergentmac.scenarios.settings import INTERFACE, CellSettings, RewardSettings

if TYPE_CHECKING:
    from emergentmac.baselines.registry import Baseline

Part = TypeVar("Part", bound=type)

KINDS: dict[type[Group], str] = {
    CellSettings: "scenario",
    RewardSettings: "reward",
    NetworkSettings: "network",
    LearnerSettings: "algorithm",
}
"""The group that each kind of settings belongs to."""

BASELINES: dict[str, dict[str, "Baseline"]] = {}
"""Users' baselines, by scenario and name."""
CODE: dict[tuple[str, str], dict[str, str]] = {}
"""The digests of the files behind each added choice, by its group and name, and behind each scenario's baselines."""
FILES: list[Path] = []
"""What `load_plugins` has loaded, which a worker process must load too."""


def load_plugins(paths: Iterable[Path]) -> None:
    """Import each Python file, once. It may import its neighbours."""
    for path in paths:
        file = path.resolve()
        if file.suffix != ".py" or not file.is_file() or not file.stem.isidentifier():
            raise ConfigError(f"--plugin {path} is not a Python module. Name a file such as mine/power_control.py.")
        if file not in FILES:
            _import(file)
            FILES.append(file)


def _import(file: Path) -> None:
    sys.path.append(str(file.parent))  # last, so that the user's files hide no library
    importlib.invalidate_caches()
    found = importlib.util.find_spec(file.stem)
    if found is None or found.origin is None or Path(found.origin).resolve() != file:
        raise ConfigError(f"--plugin {file} has the name of another module, {file.stem}. Rename the file.")
    try:
        importlib.import_module(file.stem)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == found.origin]
        place = f"{file}, line {lines[-1]}" if lines else file
        cause = error if isinstance(error, ConfigError) else f"{type(error).__name__}: {error}. Correct the file."
        raise ConfigError(f"{place}: {cause}") from error


def register(name: str, settings: type[Group]) -> Callable[[Part], Part]:
    """A class decorator that adds a scenario, reward, network or learner as the choice `name`.

    `settings` declares its keys, and by its base says which of the four it is. It may be a shipped class.
    """
    kind = next((kind for kind in KINDS if isinstance(settings, type) and issubclass(settings, kind)), None)
    if kind is None:
        bases = ", ".join(kind.__name__ for kind in KINDS)
        raise ConfigError(f"register({name!r}, ...) needs a class of settings. Derive it from one of: {bases}.")
    group = KINDS[kind]
    _check_name(name)
    _check_settings(settings)

    def add(part: Part) -> Part:
        if "<locals>" in part.__qualname__:
            raise ConfigError(f"{part.__name__} is defined inside a function. Move it to the top of its module.")
        target, choices = f"{part.__module__}:{part.__qualname__}", CHOICES[group]
        again = (group, name) in ADDED and vars(choices[name])["target"] == target  # as when a notebook's cell reruns
        if name in choices and not again:
            raise ConfigError(f"{group}={name} exists already. Choose another name.")
        shipped = {cls: known for known, cls in choices.items() if (group, known) not in ADDED}
        own: dict[str, Any] = {"target": target, "__doc__": part.__doc__}
        if kind is CellSettings:
            own["defaults"] = {"algorithm": "maddpg_plus"} | _sized(settings) | settings.defaults
            its_own = (cls for cls in part.__mro__ if not cls.__module__.startswith("emergentmac."))
            if any(name in vars(cls) for cls in its_own for name in INTERFACE):  # the planner would not read them
                own["defaults"]["scratch_network"] = "grounded"
        for title in ("label", "formula"):  # in tables, it must not pass for the choice that it extends
            if settings in shipped or settings is kind or title not in vars(settings):
                own[title] = name
        choices[name] = type(settings.__name__, (settings,), own | {"accepts": getattr(settings, "accepts", {})})
        ADDED[group, name] = next(base for base in lineage(group, settings) if (group, base) not in ADDED)
        CODE[group, name] = fingerprint.of_classes(part, settings)
        store_choice(group, name)
        return part

    return add


def register_baseline(
    name: str,
    scenario: str,
    grid: Mapping[str, Sequence[float]] | None = None,
    kind: Literal["hand-made", "reference", "bound"] = "hand-made",
) -> Callable[[Part], Part]:
    """A class decorator that adds a `Protocol` to a scenario's baselines.

    It is built as `cls(scenario, **parameters)`, with the fittest combination of the values in `grid`.
    """
    from emergentmac.baselines.registry import Baseline  # torch takes seconds to load

    _check_name(name)
    choose("scenario", scenario, CHOICES["scenario"], " Register a scenario before its baselines.")
    if not issubclass(CHOICES["scenario"][scenario], CellSettings | NrSettings):
        raise ConfigError(f"scenario={scenario} has no cell, so it takes no baseline of yours. Name a MAC scenario.")
    choose("kind", kind, ("hand-made", "reference", "bound"))
    for parameter, values in (grid or {}).items():
        if not len(values):
            raise ConfigError(f"The grid of {name} has no value for {parameter}. Give it at least one.")

    def add(part: Part) -> Part:
        CODE.setdefault(("baselines", scenario), {}).update(fingerprint.of_classes(part))
        BASELINES.setdefault(scenario, {})[name] = Baseline(part, kind, grid or {})
        return part

    return add


def code_of(flat: Flat) -> dict[str, str]:
    """The digests of the plug-ins' files that a configuration uses."""
    parts = [*((group, flat.get(group)) for group in CHOICES), ("baselines", flat["scenario"])]
    return {file: digest for group, name in parts for file, digest in CODE.get((group, str(name)), {}).items()}


def check_target(kind: str, spec: Any) -> None:
    """A file may name a callback or logger of Lightning's own or of a loaded plug-in, and no other code."""
    from lightning import Callback
    from lightning.pytorch.loggers import Logger

    target = str(spec.get("_target_") if isinstance(spec, dict) else spec)
    module, _, name = target.rpartition(".")
    trusted = module in (f"lightning.pytorch.{kind}", *(file.stem for file in FILES))
    found = getattr(sys.modules.get(module), name, None) if trusted and isinstance(spec, dict) else None
    if not (isinstance(found, type) and issubclass(found, Callback if kind == "callbacks" else Logger)):
        raise ConfigError(
            f"{target} is not among Lightning's {kind}. Give a _target_ in lightning.pytorch.{kind}.{PLUGIN_ADVICE}"
        )
    try:
        inspect.signature(found).bind(**{key: value for key, value in spec.items() if key != "_target_"})
    except TypeError as error:
        raise ConfigError(f"{target} {error}. Correct its keys under {kind}.") from error


def instantiate(spec: Any) -> Any:
    """A callback or logger from its checked `_target_` and plain arguments. An object is returned as it is."""
    if not isinstance(spec, dict):
        return spec
    return pkgutil.resolve_name(spec["_target_"])(**{key: value for key, value in spec.items() if key != "_target_"})


def _sized(settings: type[Group]) -> dict[str, Any]:
    """A grid's SDUs just fill it at the p_a that its settings declare."""
    default = settings.rules()["p_a"].default
    return {"scenario.p_a_ref": default} if default and default != IN_CONF else {}


def _check_name(name: str) -> None:
    if not (name.isascii() and name.isidentifier()):
        raise ConfigError(f"{name!r} cannot name a choice. Use letters, digits and underscores.")


def _check_settings(settings: type[Group]) -> None:
    declared = settings.__dataclass_fields__
    for name in vars(settings).get("__annotations__", {}) if not settings.__module__.startswith("emergentmac.") else ():
        if name not in declared or declared[name] is getattr(settings.__base__, "__dataclass_fields__", {}).get(name):
            raise ConfigError(f"{settings.__name__}.{name} is not a key yet. Add @dataclass(frozen=True) to the class.")
        if name in settings.rules() and settings.rules()[name].default == IN_CONF:
            raise ConfigError(f"{settings.__name__}.{name} has no rule. Declare it with setting(default, doc).")
    if issubclass(settings, CellSettings) and settings.actions is CellSettings.actions:
        raise ConfigError(f"{settings.__name__} does not count a UE's actions. Add `actions = N` to it.")
