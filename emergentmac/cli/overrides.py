"""From Hydra overrides to each job's keys and values.

Hydra parses the overrides and composes the groups' files. Defaults, types and ranges are left to `api.settings`.
"""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, product
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf

from emergentmac.api import plugins
from emergentmac.api.settings import ADDED, CHOICES, PLUGIN_ADVICE
from emergentmac.cli.options import CONF, MAX_JOBS, Options
from emergentmac.cli.sources import YamlSource
from emergentmac.core.errors import ConfigError
from emergentmac.core.settings import Flat, build, choose

PATH_KEYS = ("out", "init")
"""Their values are taken as typed: Hydra's grammar has no room for accents, brackets or `=`."""
LAUNCHER = "hydra/launcher"

Axes = dict[str, list[Any]]
"""Keys, each with its one value or its sweep."""


@dataclass(frozen=True)
class Point:
    """One job: the settings that its presets and the command line give, and its values of the swept keys."""

    given: Flat
    swept: Flat


class Overrides:
    """The overrides of one command."""

    def __init__(self, words: Sequence[str], multirun: bool, config_dirs: Sequence[Path] = ()) -> None:
        self.loader = _loader(config_dirs)
        self._parser = OverridesParser.create(self.loader)
        self._hydra = [word for word in words if word.lstrip("+~").startswith("hydra.")]
        self._compose, self._choices = cache(self._compose_uncached), cache(self._choices_uncached)
        self.typed = self.parse([word for word in words if word not in self._hydra])
        first = {key: values[0] for key, values in self.typed.items()}
        hydra = self.compose(first).hydra
        _check_hydra_keys(self._hydra)
        preset: Any = OmegaConf.to_container(hydra.sweeper)
        self.preset_axes = self.parse([f"{key}={sweep}" for key, sweep in (preset["params"] or {}).items()])
        self._axes = self.preset_axes | self.typed
        self.launcher: str = hydra.runtime.choices[LAUNCHER]
        self.multirun = multirun or hydra.mode == RunMode.MULTIRUN or self.launcher != "basic"
        launcher_words = [f"{LAUNCHER}={self.launcher}", *self._hydra] if self.launcher != "basic" else []
        self.repeated_words = [*launcher_words, *(f"--plugin={file}" for file in plugins.FILES)]
        """What a command that resumes this one must say again."""
        self._check_sweeps()
        self.given_options = {k: v for k, v in self._given(first).items() if k in Options.rules() and v is not None}
        self.options = build(Options, str, dict(self.given_options))

    def parse(self, words: Sequence[str]) -> Axes:
        return dict(map(self._parse, words))

    def points(self, axes: Axes | None = None) -> Iterator[Point]:
        """Each combination of the values in `axes`; by default, of the command's own."""
        axes = axes or self._axes
        for combination in product(*axes.values()):
            values = dict(zip(axes, combination, strict=True))
            given = {key: value for key, value in self._given(values).items() if key not in Options.rules()}
            yield Point(given, {key: value for key, value in values.items() if len(axes[key]) > 1})

    def _given(self, values: Flat) -> Flat:
        config = self.compose(values)
        keys: list[Any] = [key for key in config if key != "hydra"]
        composed: Any = OmegaConf.to_container(OmegaConf.masked_copy(config, keys))
        # A group's own choices are values too, so they also win over a preset's `scenario: name`.
        return _flatten(composed) | {k: v for k, v in values.items() if not self._choices(k) or v in CHOICES.get(k, ())}

    def compose(self, values: Mapping[str, Any], *more: str) -> DictConfig:
        """Hydra's configuration for the groups chosen in `values`."""
        known = (*CHOICES, "vocab", "logger", "experiment", LAUNCHER)
        groups = [
            f"{'' if key in known else '+'}{key}={quoted(str(value))}"
            for key, value in values.items()
            if self._choices(key) and value is not None
        ]
        return self._compose(*groups, *self._hydra, *more)

    def _compose_uncached(self, *overrides: str) -> DictConfig:
        try:
            return self.loader.load_configuration("config", list(overrides), RunMode.RUN)
        except (HydraException, ValueError) as error:
            lines = (str(error) or str(error.__cause__)).strip().splitlines()
            raise ConfigError(f"Hydra cannot compose this: {lines[0].rstrip('.')}. See docs/sweeps.md.") from error

    def _choices_uncached(self, key: str) -> list[str]:
        return self.loader.get_group_options(key) if key != "sweeps" else []

    def _parse(self, word: str) -> tuple[str, list[Any]]:
        key, _, text = word.partition("=")
        key = key.lstrip("+~")
        if key in PATH_KEYS and text not in ("", "null", "None") and text[0] not in "'\"":
            return key, [os.path.expanduser(text)]  # noqa: PTH111  # Path raises on an unknown ~user
        try:
            values = _values(self._parser.parse_overrides([word])[0])
        except HydraException as error:
            raise ConfigError(f"{word} is not an override. Write key=value; --help has examples.") from error
        if key == LAUNCHER and values == ["slurm"] and "submitit_slurm" not in self._choices(key):
            raise ConfigError(f'{word} needs the slurm extra. In the checkout, run: pip install ".[slurm]"')
        choices = self._choices(key)
        advice = PLUGIN_ADVICE if key in CHOICES else ""
        return key, [choose(key, x, choices, advice) if choices and x is not None else x for x in values]

    def _check_sweeps(self) -> None:
        for key, values in self._axes.items():
            if len(values) > 1 and (key in Options.rules() or key == LAUNCHER):
                raise ConfigError(f"{key} cannot be swept. Give it one value.")
            if len(values) > 1 and not self.multirun:
                shown = ",".join(map(str, values[:4]))
                raise ConfigError(
                    f"{key}={shown} lists several values. Add -m to sweep, or write a decimal with a point."
                )
        if math.prod(map(len, self._axes.values())) > MAX_JOBS:
            raise ConfigError(f"This sweep is over the limit of {MAX_JOBS} jobs. Split it, or use a W&B search.")


def quoted(text: str) -> str:
    """`text` as one value in Hydra's grammar."""
    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()


def _loader(config_dirs: Sequence[Path]) -> ConfigLoaderImpl:
    setbase("1.3")
    JobRuntime().set("name", "emergentmac")
    SourcesRegistry.instance().register(YamlSource)
    for group, name in ADDED:
        ConfigStore.instance().store(name, {"name": name}, group, package=group)
    search_path = create_config_search_path(f"yaml://{CONF}")
    for folder in config_dirs:
        if not folder.is_dir():
            raise ConfigError(f"--config-dir {folder} is not a folder. Name the one that holds experiment/.")
        search_path.prepend("command-line", f"yaml://{folder.resolve()}", SearchPathQuery(provider="main"))
    return ConfigLoaderImpl(search_path)


def _values(override: Override) -> list[Any]:
    word = override.input_line
    if override.is_delete():
        return [None]
    if override.is_interval_sweep():
        raise ConfigError(f"{word} has no grid. List the values, use range(), or run a W&B search.")
    values = (
        list(islice(override.sweep_iterator(), MAX_JOBS + 1)) if override.is_sweep_override() else [override.value()]
    )
    if not values or "" in values:
        raise ConfigError(f"{word} gives no value. Give one, or drop it.")
    # A W&B agent writes null as None.
    return [value.text if isinstance(value, QuotedString) else None if value == "None" else value for value in values]


def _check_hydra_keys(words: Sequence[str]) -> None:
    for word in words:
        if not word.lstrip("+~").startswith(("hydra.launcher.", "hydra.mode=")):
            raise ConfigError(f"{word} has no effect here. Name the folder with out=; hydra.launcher.* keys do work.")


def _flatten(tree: Mapping[Any, Any], prefix: str = "") -> Flat:
    """Dotted keys. A group's `name` is its choice."""
    flat: Flat = {}
    for name, value in tree.items():
        key = prefix[:-1] if prefix and name == "name" else f"{prefix}{name}"
        leaves = _flatten(value, f"{key}.") if isinstance(value, dict) else {key: value}
        for twice in flat.keys() & leaves:
            raise ConfigError(f"{twice} is set twice, once with dots and once nested. Keep one.")
        flat |= leaves
    return flat
