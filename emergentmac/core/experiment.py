"""What every kind of run supplies: settings in; a LightningModule, a test and, for the reports, a summary out.

A MAC cell is one kind, and the underlay another. Nothing here imports torch.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from emergentmac.core.errors import ConfigError
from emergentmac.core.settings import Flat, Group, within

if TYPE_CHECKING:
    from emergentmac.core.module import RoundModule

Stored = dict[str, Any]
"""What `protocol.pt` holds: tensors and plain containers."""
HARDWARE = ("device", "threads", "memory_gb")
"""Keys in which runs may differ and still be the same run."""
RESUME_KEYS = ("episodes", *HARDWARE)
"""What may change when a run is resumed."""


@dataclass(frozen=True, kw_only=True)
class RunSettings(Group):
    """The budget, the seeds and the hardware."""

    episodes: int = within(1, 10**9)
    seed: int = within(0, 2**32 - 1)
    seeds: int = within(1, 64)
    init: str | None
    device: str
    threads: int = within(1, 256)
    memory_gb: float = within(0.1, 10_000)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", self.device):
            raise ConfigError(f"device={self.device} does not exist. Choose from: cpu, cuda, cuda:N, mps.")

    def check_memory(self, needed_gb: float, causes: str) -> None:
        if needed_gb > self.memory_gb:
            raise ConfigError(
                f"This job needs about {needed_gb:.1f} GB, over the limit memory_gb={self.memory_gb:g}. "
                f"Lower {causes}, or raise memory_gb."
            )


@dataclass(frozen=True)
class JobSettings(ABC):
    """A whole configuration. A kind adds a field for each of its groups."""

    target: ClassVar[str]
    """Its `Experiment`, as `module:name`."""
    smoke: ClassVar[Flat]
    """What a study's smoke budget changes."""
    learns: ClassVar[bool] = True
    """Whether its runs can hold a protocol."""

    flat: Flat
    """The same values by dotted key, with each group's choice by name."""
    run: RunSettings

    @abstractmethod
    def check(self) -> None:
        """Refuse a mix of settings that cannot work, or would not fit in memory."""

    def check_trainable(self) -> None:  # noqa: B027
        """Refuse one under which only baselines can be evaluated."""

    def idle_keys(self) -> dict[str, str]:
        """The keys that have no effect under these settings, each with the setting that makes it so."""
        return {}

    @abstractmethod
    def seconds(self, episodes: int) -> float:
        """To train that many episodes and test, on one core of an AMD EPYC. Expect a factor of two either way."""


@dataclass(frozen=True)
class Results:
    summary: dict[str, Any]
    """What `summary.json` holds."""
    episodes: dict[str, dict[str, Any]]
    """Each protocol's KPIs as arrays, with a row for each test episode or drop."""
    samples: dict[str, Any] = field(default_factory=dict)
    """By protocol, what the report draws besides."""


S = TypeVar("S", bound=JobSettings)


class Experiment(ABC, Generic[S]):
    """A scenario with its baselines and its learner, which begins at the protocol `start`. It writes no file."""

    def __init__(self, settings: S, start: Stored | None = None) -> None:
        self.settings, self.start = settings, start

    def show_stages(self, show: Callable[[str], None]) -> None:
        """From now on, say what the tuning and the test are doing whenever they take long."""

    @cached_property
    @abstractmethod
    def learner(self) -> "RoundModule":
        """With its validation. Only this loads Lightning, which takes as long as torch."""

    def protocol(self) -> Stored:
        return self.learner.validation.protocol()

    @abstractmethod
    def test(self, protocol: Stored | None = None) -> Results:
        """Of the baselines and, if there is one, a stored protocol with its untrained form."""

    @staticmethod
    @abstractmethod
    def check_fits(settings: S, protocol: Stored) -> None:
        """Refuse a protocol that means nothing under these settings."""
