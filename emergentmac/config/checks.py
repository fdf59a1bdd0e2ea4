"""From a composed configuration to settings whose every key, value and mix is checked."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_type_hints

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from emergentmac.config.choices import CHOICES, FIXED, KINDS, PLUGIN_ADVICE, every_choice, keys_of, optional_keys
from emergentmac.config.source import escaped, nested
from emergentmac.config.traffic import with_classes_written_out
from emergentmac.core.errors import ConfigError
from emergentmac.core.experiment import JobSettings
from emergentmac.core.settings import Flat, Group, checked, choose, suggestion, within


@dataclass(frozen=True)
class Options(Group):
    """Where a command writes, and how many jobs it runs at once. These have no effect on results."""

    out: str | None
    logger: str | None
    workers: int | None = within(1, 4096)


def is_setting(key: str) -> bool:
    """As against an option, a callback or logger, or the learner or prior that a choice brings."""
    return key.partition(".")[0] not in (*Options.rules(), "callbacks", "loggers") and ".default_" not in key


def is_complete(flat: Mapping[str, Any]) -> bool:
    """Whether it holds just the keys that its choices have, with a value wherever one is needed."""
    classes = {group: CHOICES[group].get(str(flat[group])) for group in CHOICES if group in flat}
    if "scenario" not in classes or None in classes.values():
        return False
    bases = get_type_hints(kind_of(dict(flat)))
    classes |= {group: bases[group] for group in FIXED if group in bases}
    keys = {key for group, cls in classes.items() if cls for key in keys_of(group, cls)} | (
        bases.keys() & CHOICES.keys()
    )
    return flat.keys() == keys and {key for key in keys if flat[key] is None} <= optional_keys()


def kind_of(flat: Flat) -> Any:
    """The `JobSettings` that its scenario takes."""
    scenario = CHOICES["scenario"][choose("scenario", flat.get("scenario"), CHOICES["scenario"], PLUGIN_ADVICE)]
    return pkgutil.resolve_name(next(KINDS[base] for base in scenario.__mro__ if base in KINDS))


def settings_of(flat: Flat) -> JobSettings:
    kind, flat = kind_of(flat), with_classes_written_out(flat)
    bases = {group: base for group, base in get_type_hints(kind).items() if group in (*CHOICES, *FIXED)}
    chosen = {group: _chosen(group, bases[group], flat) for group in CHOICES if group in bases}
    classes = chosen | {group: bases[group] for group in FIXED if group in bases}
    rules = {key: rule for group, cls in classes.items() for key, rule in keys_of(group, cls).items()}
    for key in filter(is_setting, flat):
        if key not in (*chosen, *rules) and (flat[key] is not None or not _owners(key)):
            raise ConfigError(_stray(key, [*chosen, *rules], flat, bases))

    # Plain values are checked first, then a user's interpolations, so that no value derives from a bad one.
    values: Flat = {}
    for stage in range(3):
        keys = [key for key in rules if ("${" in str(flat.get(key))) + ("${mac." in str(flat.get(key))) == stage]
        found = interpolated(flat | escaped(values), keys)
        values |= {key: checked(key, value, *rules[key][1:]) for key, value in found.items()}
    groups = {
        group: cls(**{name: values[key] for key, (name, _, _) in keys_of(group, cls).items()})
        for group, cls in classes.items()
    }
    settings: JobSettings = kind(
        flat={key: flat[key] for key in chosen} | {key: values[key] for key in rules}, **groups
    )
    settings.check()
    return settings


def options_of(flat: Flat) -> Options:
    rules = keys_of("run", Options)
    values = interpolated(flat, list(rules))
    return Options(**{key: checked(key, value, *rules[key][1:]) for key, value in values.items()})


def interpolated(flat: Flat, keys: list[str]) -> Flat:
    """These keys' values, with each `${...}` worked out."""
    values = {key: flat.get(key) for key in keys}
    if pending := [key for key in keys if "${" in str(values[key])]:
        key = pending[0]
        try:
            config = OmegaConf.create(nested(flat))
            for key in pending:
                value = OmegaConf.select(config, key, throw_on_missing=True)
                values[key] = OmegaConf.to_object(value) if OmegaConf.is_config(value) else value
        except OmegaConfBaseException as error:
            cause = str(error).splitlines()[0].rstrip(".")
            if "ConfigError raised" in cause:
                raise ConfigError(f"{cause.rpartition('interpolation: ')[2]}.") from error
            key = error.full_key or key
            raise ConfigError(f"{key}={flat.get(key)} cannot be interpolated: {cause}.") from error
    return values


def _chosen(group: str, base: type[Group], values: Flat) -> type[Group]:
    """A group's choice, which must be of the kind that the scenario takes."""
    name = choose(group, values.get(group), CHOICES[group], PLUGIN_ADVICE)
    fitting = [each for each, cls in CHOICES[group].items() if issubclass(cls, base)]
    if name not in fitting:
        raise ConfigError(
            f"{group}={name} means nothing with scenario={values['scenario']}. Choose from: {', '.join(fitting)}."
        )
    return CHOICES[group][name]


def _owners(key: str) -> list[tuple[str, str]]:
    """The groups and choices that have this key, or that it chooses among."""
    return [
        (group, name) for group, name, cls in every_choice() if key in keys_of(group, cls) or key == group in CHOICES
    ]


def _stray(key: str, keys: list[str], values: Flat, bases: Mapping[str, type[Group]]) -> str:
    """Why `key` is refused: it belongs to another choice, or it is misspelt."""
    if owners := _owners(key):
        group = owners[0][0]
        chosen = group in bases and group in CHOICES
        names = [name for _, name in owners if chosen and issubclass(CHOICES[group][name], bases[group])]
        if group == "scenario":
            names = [name for _, name in owners]
        if not names:
            return f"{key} means nothing with scenario={values['scenario']}. Drop it."
        return f"{key} means nothing with {group}={values[group]}. Drop it, or use {group}={' or '.join(names)}."
    spellings = {known.rpartition(".")[2]: known for known in reversed(keys)}
    hint = suggestion(key, {known: known for known in keys}) if "." in key else ""
    if key.rpartition(".")[2] in spellings or not hint:
        hint = suggestion(key.rpartition(".")[2], spellings)
    return f"{key} is not a setting.{hint} --help lists the settings."
