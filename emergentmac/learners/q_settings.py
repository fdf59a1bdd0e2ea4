"""Settings of the independent Q-learners, which the underlay scenarios use."""

from dataclasses import dataclass
from typing import Any, ClassVar

from emergentmac.core.settings import Group, setting


def _by_scenario(qoe: float, power: float, doc: str, low: float, high: float) -> Any:
    doc += f" (default: {qoe:g} in underlay_qoe, {power:g} in underlay_power)"
    return setting(lambda c: qoe if c["scenario"] == "underlay_qoe" else power, doc, low, high)


@dataclass(frozen=True)
class QSettings(Group):
    """What every independent Q-learner has."""

    target: ClassVar[str]
    """The learner's class, as `module:name`."""
    label: ClassVar[str]
    """Its name in tables."""

    lr: float = _by_scenario(0.05, 0.05, "SGD's learning rate", 1e-9, 1e30)
    discount: float = _by_scenario(0.5, 0.5, "discount per step", 0, 0.999)
    batch: int = _by_scenario(32, 60, "steps in an update", 1, 100_000)
    epsilon: float = _by_scenario(0.02, 0.1, "chance of an experiment, which is a random action", 0, 1)
    epsilon_start: float = _by_scenario(1.0, 0.1, "that chance at first", 0, 1)
    epsilon_steps: int = _by_scenario(500, 140_000, "steps over which it moves to epsilon", 1, 10**9)
    epsilon_newcomer: float = setting(0.3, "a newcomer's chance at first, whatever its weights", 0, 1)

    def memory_bytes(self, actions: int) -> int:
        """A rough peak for one user of one drop, with its checkpoint."""
        return 120 * self.batch + 1000 * actions


@dataclass(frozen=True)
class NetworkQSettings(QSettings):
    """What those with a network have."""

    width: int = _by_scenario(16, 32, "units in the hidden layer", 1, 1024)
    refresh: int = _by_scenario(50, 30, "updates between refills of the target values", 1, 10**9)

    def memory_bytes(self, actions: int) -> int:
        return super().memory_bytes(actions) + 16 * self.width * (actions + 10)


@dataclass(frozen=True)
class DqnSettings(NetworkQSettings):
    """Standard deep Q-learning, by each secondary user on its own (underlay only)."""

    target = "emergentmac.learners.q_learners:Dqn"
    label = "DQN"

    replay: int = _by_scenario(200, 0, "steps in the replay memory; with one, every step has an update", 0, 10**6)

    def memory_bytes(self, actions: int) -> int:
        return super().memory_bytes(actions) + 60 * self.replay


@dataclass(frozen=True)
class TabularSettings(QSettings):
    """Q-learning on a table, by each secondary user on its own (underlay only)."""

    target = "emergentmac.learners.q_learners:Tabular"
    label = "tabular Q-learning"

    lr: float = setting(0.1, "step size", 1e-9, 1)
    batch: int = _by_scenario(1, 60, "steps in an update", 1, 100_000)


@dataclass(frozen=True)
class PhasedSettings(NetworkQSettings):
    """Deep Q-learning whose policy holds through a phase, and then changes with inertia (underlay only)."""

    target = "emergentmac.learners.q_phased:Phased"
    label = "phased DQN"

    batch: int = _by_scenario(5, 60, "steps in an update", 1, 100_000)
    phase: int = _by_scenario(50, 3000, "steps in an exploration phase", 1, 10**9)
    inertia: float = setting(0.5, "chance of keeping the policy when a phase ends", 0, 1)
    tolerance: float = setting(0.002, "how far below the best Q-value a new policy's action may be", 0, 1000)
    exponent: float = setting(0.6, "a step's weight is its count of visits in the phase to minus this power", 0, 1)
    optimistic: bool = setting(False, "value an action by the best reward that it ever brought; for reward=shared")


ALGORITHMS: dict[str, type[QSettings]] = {"dqn": DqnSettings, "dqn_phased": PhasedSettings, "tabular": TabularSettings}
