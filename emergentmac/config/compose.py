"""Hydra's composition, for the command line and the Python API alike."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

import emergentmac.config.resolvers  # noqa: F401
from emergentmac.config.choices import ADDED, CHOICES, CONF, PLUGIN_ADVICE, key_of, optional_keys
from emergentmac.config.source import SHIPPED, SUFFIXES, Folders, flatten, nested
from emergentmac.core.errors import ConfigError
from emergentmac.core.settings import IN_CONF, Flat, choose

DELETE = ...
"""The value of `~key`."""
SLOTS = (*CHOICES, "logger", "callbacks", "implied", "vocab", "experiment")
"""The groups that conf/ lists among its defaults. Hydra wants a `+` before any other."""


def _stamp(folders: tuple[Path, ...]) -> object:
    """Changes when conf/ is edited or a plug-in is registered. A user's folders are read anew by each command."""
    edits = tuple((path, path.stat().st_mtime_ns) for path in CONF.rglob("*.yaml"))
    return object() if folders else hash((edits, tuple(CHOICES[group][name] for group, name in ADDED)))


@dataclass(frozen=True)
class Composer:
    """conf/ under a user's folders. A job is `values`: each group's choice and each key's value, as typed."""

    folders: tuple[Path, ...] = ()
    name: str = "config"
    stamp: object = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "stamp", _stamp(self.folders))

    @contextmanager
    def searching(self) -> Iterator[None]:
        """Within this, Hydra finds our files. A caller's own Hydra app is set aside, and put back."""
        theirs, job = GlobalHydra.instance().hydra, JobRuntime().get("name")
        GlobalHydra.instance().clear()
        before = Folders.sources
        Folders.sources = (*((f"user:{self.name}", folder.resolve()) for folder in self.folders), (SHIPPED, CONF))
        try:
            yield
        finally:
            Folders.sources, GlobalHydra.instance().hydra = before, theirs
            JobRuntime().set("name", job)

    def compose(self, *words: str) -> DictConfig:
        with self.searching(), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            try:
                return hydra.compose(self.name, list(words), return_hydra_config=True)
            except (HydraException, OmegaConfBaseException, ValueError) as error:
                raise _refusal(error, words) from error

    @cached_property
    def loader(self) -> ConfigLoader:
        with self.searching(), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            return GlobalHydra.instance().config_loader()

    @lru_cache(maxsize=1024)  # noqa: B019
    def choices(self, group: str) -> list[str]:
        """Empty for a key that is not a group."""
        if not re.fullmatch(r"[\w/]{1,99}", group) or group in ("sweeps", "hydra", "evaluation"):
            return []
        return list(dict.fromkeys([*CHOICES.get(group, ()), *self.loader.get_group_options(group)]))

    def words(self, values: Flat, stored: Flat | None = None) -> list[str]:
        """The overrides by which Hydra composes this job. `stored` values lie under the presets and under `values`."""
        keys = {key: value for key, value in values.items() if not self.choices(key) and not key.startswith("hydra.")}
        known, flat = self._composed(*self._group_words(values, stored))[1], self.flat(values, stored)
        typed = (
            f"~{key}" if x is DELETE else f"{'++' * (key not in known)}{key}={quoted(flat.get(key, x))}"
            for key, x in keys.items()
        )
        return [*self._group_words(values, stored), *typed]

    def base(self, values: Flat, stored: Flat | None = None) -> DictConfig:
        """The job with its groups and Hydra's own keys alone. Do not change it: it is shared."""
        return self._composed(*self._group_words(values, stored))[0]

    def flat(self, values: Flat, stored: Flat | None = None) -> Flat:
        """The job by dotted key, unchecked and not interpolated: `compose(*words)`, but quick in a large grid."""
        flat = self._composed(*self._group_words(values, stored))[1].copy()
        nulls = [key for key, value in flat.items() if value is None]
        for key, value in values.items():
            if value is DELETE and not self.choices(key):
                flat = {each: x for each, x in flat.items() if each != key and not each.startswith(f"{key}.")}
                flat[key] = None
            elif not self.choices(key) and not key.startswith("hydra."):
                flat |= flatten({key: value})
                nulls = [each for each in nulls if each != key] + [key] * (value is None)
        if unset := set(nulls) - (optional_keys() - values.keys()):  # null restores the default
            chosen = {group: flat[group] for group in CHOICES if flat.get(group) in CHOICES[group]}
            shipped = Composer()
            defaults = shipped._composed(*shipped._group_words(chosen, None))[1]
            flat |= {key: defaults[key] for key in unset if key in defaults}
        return flat

    def _group_words(self, values: Flat, stored: Flat | None) -> list[str]:
        words = []
        for key, value in values.items():
            if key.startswith("hydra."):
                words.append(f"~{key}" if value is DELETE else f"{key}={quoted(value)}")
            elif not (choices := self.choices(key)):
                continue
            elif value is None or value is DELETE:
                if key in CHOICES:
                    raise ConfigError(f"A run cannot do without {key}. Leave it out, or choose: {', '.join(choices)}.")
                words += [f"~{key}"] * (key in SLOTS or key.startswith("hydra/"))
            else:
                name = quoted(choose(key, value, choices, PLUGIN_ADVICE if key in CHOICES else ""))
                words.append(f"{'+' * (key not in SLOTS and not key.startswith('hydra/'))}{key}={name}")
                words += [f"+vocab@_global_={name}"] * (key == "vocab")  # again, to win over a preset's V_DCM
        return [*words, *self._implied(words, stored or {})]

    def _implied(self, words: list[str], stored: Flat) -> list[str]:
        """Fill `implied` in conf/config.yaml: with the learner or prior that a choice brings, then plug-ins' values."""
        groups = {group: stored[group] for group in CHOICES if group in stored}
        layer = {key: value for key, value in stored.items() if key not in groups}
        config, flat = self._composed(*words, *_layer(groups, layer))
        named = {word.partition("=")[0] for word in words}
        if not stored and named - {"scenario", "logger"}:
            plain = self if self.name == "config" else Composer(self.folders)
            usual = plain._composed(f"scenario={quoted(config.hydra.runtime.choices.scenario)}")[1]
            chosen = [group for group in ("reward", "mode", "network", "prior") if flat.get(group) != usual.get(group)]
            for brought in (group for group in ("algorithm", "prior") if group not in named):
                for choice in filter(None, (flat.get(f"{group}.default_{brought}") for group in chosen)):
                    groups[brought] = choice
            learner = CHOICES["algorithm"].get(str((flat | groups).get("algorithm")))
            if groups.get("prior") not in getattr(learner, "accepts", {}).get("prior", ()):
                groups.pop("prior", None)
            flat = self._composed(*words, *_layer(groups, layer))[1]
        for group in (group for group in CHOICES if (group, flat.get(group)) in ADDED):
            defaults = CHOICES[group][flat[group]].defaults
            layer |= {key: x for key, x in defaults.items() if key in flat and key not in (*CHOICES, *stored)}
        return _layer(groups, layer)

    @lru_cache(maxsize=256)  # noqa: B019
    def _composed(self, *words: str) -> tuple[DictConfig, Flat]:
        config = self.compose(*words)
        tree: Any = OmegaConf.to_container(config)
        return config, flatten({key: value for key, value in tree.items() if key != "hydra"})


def composer_for(folders: Sequence[Path], name: str = "config") -> Composer:
    """From `--config-dir` and `--config-name`. The latter may also be a file's path."""
    for folder in (folder for folder in folders if not folder.is_dir()):
        raise ConfigError(f"--config-dir {folder} is not a folder. Name the one that holds experiment/.")
    file = Path(name)
    if file.suffix in SUFFIXES and file.is_file():
        return Composer((file.parent, *folders), file.stem)
    return Composer(tuple(folders), file.stem if file.suffix in SUFFIXES else name)


def store_choice(group: str, name: str) -> None:
    """Give Hydra a plug-in's choice, as if it had a file that extends a shipped one."""
    settings = CHOICES[group][name]
    own = {key_of(group, key): rule.default for key, rule in settings.rules().items() if rule.default != IN_CONF}
    groups = (*CHOICES, "scratch_network")
    chosen = [{f"override /{key}": value} for key, value in settings.defaults.items() if key in groups]
    node = {"defaults": [ADDED[group, name], "_self_", *chosen]} | nested({group: name} | own)
    ConfigStore.instance().store(name, node, group, package="_global_")


def quoted(value: Any) -> str:
    """A value in Hydra's grammar."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{quoted(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(quoted, value)) + "]"
    if isinstance(value, str):
        plain = re.fullmatch(r"[a-z]\w*", value, re.ASCII) and value not in ("null", "true", "false", "inf", "nan")
        return value if plain else QuotedString(value, Quote.single).with_quotes()
    return "null" if value is None else str(value)


def _layer(groups: Flat, values: Flat) -> list[str]:
    if not groups and not values:
        return []
    digest = hashlib.sha256(repr((groups, values)).encode()).hexdigest()[:8]
    name = "_".join([*groups.values(), *[digest] * bool(values)])
    defaults = [{f"override /{group}": choice} for group, choice in groups.items()]
    ConfigStore.instance().store(name, {"defaults": defaults} | nested(values), "implied", package="_global_")
    return [f"implied={name}"]


def _refusal(error: BaseException, words: tuple[str, ...]) -> ConfigError:
    cause = (str(error) or str(error.__cause__)).strip().splitlines()[0].rstrip(".")
    if (group := re.search(r"Could not override '(\w+)'", cause)) and group[1] in SLOTS:
        scenario = next((word for word in words if word.startswith("scenario=")), "this scenario")
        return ConfigError(f"{group[1]} means nothing with {scenario}. Drop it.")
    return ConfigError(f"Hydra cannot compose this: {cause}. See docs/sweeps.md.")
