"""Typed settings: how they are declared, and how a user's values are checked against them.

Settings modules never import torch, so that help and refusals come at once.
"""

import math
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any, ClassVar, Literal, TypeVar

from emergentmac.core.errors import ConfigError

Flat = dict[str, Any]
"""A configuration as dotted keys and plain values."""


@dataclass(frozen=True)
class Rule:
    """One setting's default, meaning and range. A callable default derives from the other keys."""

    default: Any
    doc: str
    low: float | None = None
    high: float | None = None


def setting(default: Any, doc: str, low: float | None = None, high: float | None = None) -> Any:
    """Declare a field of a `Group`. Both limits are inclusive."""
    return field(metadata={"rule": Rule(default, doc, low, high)})


@dataclass(frozen=True)
class Group:
    """The settings of one choice, such as one scenario or one algorithm."""

    defaults: ClassVar[Flat] = {}
    """Defaults that this choice gives to keys of other groups."""

    @classmethod
    def rules(cls) -> dict[str, Rule]:
        for item in fields(cls):
            if "rule" not in item.metadata:
                raise ConfigError(f"{cls.__name__}.{item.name} has no rule. Declare it with setting(default, doc).")
        return {item.name: item.metadata["rule"] for item in fields(cls)}


G = TypeVar("G", bound=Group)


def build(group: type[G], key_of: Callable[[str], str], values: Flat) -> G:
    """Check a group's keys in `values`, add its missing ones there, and return the group."""
    types = typing.get_type_hints(group)
    rules = group.rules()
    # Derived defaults come last, and a subclass's before its base's, which may depend on them.
    derived = [name for name in reversed(rules) if callable(rules[name].default)]
    for name in [*(name for name in rules if name not in derived), *derived]:
        key, rule = key_of(name), rules[name]
        value = values.get(key, rule.default)
        values[key] = _checked(key, value(values) if callable(value) else value, types[name], rule)
    return group(**{name: values[key_of(name)] for name in rules})


def choose(key: str, value: Any, choices: Iterable[str], advice: str = "") -> str:
    """Return `value` if it is one of `choices`, else refuse it, list them and add the `advice`."""
    names = list(choices)
    if value not in names:
        hint = suggestion(str(value), {name: f"{key}={name}" for name in names})
        raise ConfigError(f"{key}={value} does not exist.{hint} Choose from: {', '.join(names)}.{advice}")
    return str(value)


def suggestion(typed: str, spellings: Mapping[str, str]) -> str:
    """A sentence naming the closest of `spellings` (what to match: what to show), if any is close."""
    lower = {spelling.lower(): shown for spelling, shown in spellings.items()}
    close = get_close_matches(typed.lower(), lower, n=1)
    return f" Did you mean {lower[close[0]]}?" if close else ""


def _checked(key: str, value: Any, kind: Any, rule: Rule) -> Any:
    options = typing.get_args(kind)
    if typing.get_origin(kind) is Literal:
        return choose(key, value, options)
    if options:  # `X | None`
        return None if value is None else _checked(key, value, options[0], rule)
    if kind is str:
        return str(value)
    if kind is bool:
        if not isinstance(value, bool):
            raise ConfigError(f"{key}={value} is neither true nor false. Write {key}=true or {key}=false.")
        return value
    number = as_number(key, value, kind)
    if rule.low is not None and number < rule.low:
        raise ConfigError(f"{key}={value} is too small. Use {key}={rule.low} or more.")
    if rule.high is not None and number > rule.high:
        raise ConfigError(f"{key}={value} is over the limit of {rule.high}. Use {key}={rule.high} or less.")
    return number


def as_number(key: str, value: Any, kind: type = float) -> float:
    if re.fullmatch(r"-?\d+(,\d+)+", str(value)):
        raise ConfigError(f"{key}={value} has a comma. Write one number, with a point for decimals.")
    number = math.nan
    with suppress(ValueError):
        number = float(str(value))
    if not math.isfinite(number):
        raise ConfigError(f"{key}={value} is not a finite number. Give {key} a number.")
    if kind is int and not number.is_integer():
        raise ConfigError(f"{key}={value} is not a whole number. Use {key}={math.ceil(number)}.")
    return int(number) if kind is int else number
