"""Settings of the independent learners, which the underlay scenarios use."""

from dataclasses import dataclass
from typing import ClassVar

from emergentmac.core.settings import Group, within


@dataclass(frozen=True, kw_only=True)
class UserSettings(Group):
    """What every independent learner has."""

    target: ClassVar[str]
    """The learner's class, as `module:name`."""
    label: ClassVar[str]
    """Its name in tables."""

    batch: int = within(1, 100_000)
    epsilon: float = within(0, 1)

    def memory_bytes(self, actions: int) -> int:
        """A rough peak for one user of one drop, with its checkpoint."""
        return 120 * self.batch + 1000 * actions


@dataclass(frozen=True, kw_only=True)
class SafeSettings(UserSettings):
    """Safe experimentation, which caps the steps that break the primary's limit (underlay_power, reward=shared)."""

    target = "emergentmac.underlay.safe:Safe"
    label = "safe experimentation"

    violation_cap: float = within(0, 1)


@dataclass(frozen=True, kw_only=True)
class QSettings(UserSettings):
    """What every independent Q-learner has."""

    lr: float = within(1e-9, 1e30)
    discount: float = within(0, 0.999)
    falling: bool
    epsilon_start: float = within(0, 1)
    epsilon_steps: int = within(1, 10**9)
    epsilon_newcomer: float = within(0, 1)


@dataclass(frozen=True, kw_only=True)
class NetworkQSettings(QSettings):
    """What those with a network have."""

    width: int = within(1, 1024)
    refresh: int = within(1, 10**9)

    def memory_bytes(self, actions: int) -> int:
        return super().memory_bytes(actions) + 16 * self.width * (actions + 10)


@dataclass(frozen=True, kw_only=True)
class DqnSettings(NetworkQSettings):
    """Standard deep Q-learning, by each secondary user on its own (underlay only)."""

    target = "emergentmac.underlay.q_learners:Dqn"
    label = "DQN"

    replay: int = within(0, 10**6)

    def memory_bytes(self, actions: int) -> int:
        return super().memory_bytes(actions) + 60 * self.replay


@dataclass(frozen=True, kw_only=True)
class TabularSettings(QSettings):
    """Q-learning on a table, by each secondary user on its own (underlay only)."""

    target = "emergentmac.underlay.q_learners:Tabular"
    label = "tabular Q-learning"

    lr: float = within(1e-9, 1)


@dataclass(frozen=True, kw_only=True)
class PhasedSettings(NetworkQSettings):
    """Deep Q-learning whose policy holds through a phase, and then changes with inertia (underlay only)."""

    target = "emergentmac.underlay.q_phased:Phased"
    label = "phased DQN"

    phase: int = within(1, 10**9)
    inertia: float = within(0, 1)
    tolerance: float = within(0, 1000)
    exponent: float = within(0, 1)
    optimistic: bool
