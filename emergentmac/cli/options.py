"""The command line's own keys, which have no effect on results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from emergentmac.core.settings import Group, setting

_PACKAGE = Path(__file__).resolve().parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""Inside the package when installed from a wheel, beside it in a checkout."""

MAX_JOBS = 10_000


@dataclass(frozen=True)
class Options(Group):
    """Where a command writes, and how many jobs it runs at once."""

    out: str | None = setting(None, "the folder to write (default: a new one under runs/)")
    logger: Literal["wandb", "csv"] = setting("wandb", "W&B is online when logged in, else offline; csv uses no W&B")
    workers: int | None = setting(None, "jobs at once in a multirun (default: cores / threads)", 1, 4096)
