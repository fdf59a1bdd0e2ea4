"""The `${mac.NAME:...}` functions by which a value in conf/ derives from others. None can run a user's text."""

import math
import operator
from collections.abc import Callable
from typing import Any

from omegaconf import DictConfig, OmegaConf

from emergentmac.config.choices import ADDED, CHOICES, lineage
from emergentmac.radio.groups import nominal_rbg_size
from emergentmac.scenarios.settings import bitmaps
from emergentmac.store.folders import fresh_path


def by(key: str, cases: Any, *, _root_: DictConfig) -> Any:
    """The case named after the key's value, or after what that scenario or plug-in extends; or the case `else`."""
    value = OmegaConf.select(_root_, key)
    value = value.name if isinstance(value, DictConfig) else value
    names = [value]
    if value in CHOICES.get(key, ()) and (key == "scenario" or (key, value) in ADDED):
        names = [name.removeprefix("base/") for name in lineage(key, CHOICES[key][value])]
    return next(cases[name] for name in (*names, "else") if name in cases)


RESOLVERS: dict[str, Callable[..., Any]] = {
    "by": by,
    "folder": lambda out, label: str(out or fresh_path(label)),
    "add": operator.add,
    "mul": operator.mul,
    "div": operator.truediv,
    "min": min,
    "round": round,
    "floor": math.floor,
    "ceil": math.ceil,
    "sqrt": math.sqrt,
    "positive": lambda value: value > 0,
    "xor": lambda one, other: (one > 0) != (other > 0),
    "doublings": lambda ues: round(max(0.0, math.log2(ues / 4)), 3),
    "runs": lambda rbs: rbs * (rbs + 1) // 2 + 1,
    "bitmaps": bitmaps,
    "rbg_size": lambda rbs, row: 1 if row is None else nominal_rbg_size(rbs, row),
}

for name, function in RESOLVERS.items():
    OmegaConf.register_new_resolver(f"mac.{name}", function, replace=True)
