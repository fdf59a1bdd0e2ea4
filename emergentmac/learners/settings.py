"""Settings of the learners, their networks and the signalling prior."""

from dataclasses import dataclass
from typing import ClassVar

from emergentmac.core.errors import ConfigError
from emergentmac.core.settings import Flat, Group, setting

REFERENCE_SLOTS = 24
"""Counts of updates are given for episodes of this length, and scale with T."""


@dataclass(frozen=True)
class NetworkSettings(Group):
    """Small networks applied to each UE's row, so that no weight depends on U."""

    target: ClassVar[str] = "emergentmac.learners.actors:SetActors"
    """The actors' class, as `module:name`."""
    bound_to: ClassVar[tuple[str, ...]] = ()
    """Further keys on which its weights depend."""

    width: int = setting(32, "units in a hidden layer", 1, 1024)
    memory: int = setting(3, "frames that a policy reads", 1, 64)


@dataclass(frozen=True)
class PriorSettings(Group):
    """No starting meaning for any symbol: emergence from scratch."""


@dataclass(frozen=True)
class SignallingSettings(PriorSettings):
    """Symbols start as grants and buffer reports, which training may override."""

    listen: float = setting(10.0, "logit by which a UE leans to the action that a DCM stands for", 0, 100)
    report: float = setting(5.0, "logit per level by which a UE leans to report its buffer", 0, 100)
    avoid: float = setting(6.0, "logit per resource by which the BS leans away from colliding grants", 0, 100)
    share: float = setting(0.7, "logit per resource by which the BS leans to grants of a fair share", 0, 100)
    pack: float = setting(5.0, "logit per resource by which a grant leans to start where the last ended", 0, 100)


@dataclass(frozen=True)
class LearnerSettings(Group):
    """What every learner has."""

    target: ClassVar[str]
    """The learner's class, as `module:name`."""
    label: ClassVar[str]
    """Its name in tables."""

    round_episodes: int = setting(256, "episodes played between updates", 1, 100_000)
    group: int = setting(8, "episodes that share their arrivals, channels and block errors", 1, 1024)
    updates: int = setting(6, f"updates after each round, at T={REFERENCE_SLOTS}; scales with T", 1, 10_000)
    batch: int = setting(512, "slots in an update", 1, 1_000_000)
    replay_episodes: int = setting(512, "episodes that the replay buffer holds", 1, 10_000_000)
    lr: float = setting(3e-3, "Adam's learning rate", 1e-9, 1e9)
    discount: float = setting(0.97, "discount per slot", 0, 1)

    def __post_init__(self) -> None:
        for name in ("round_episodes", "batch", "replay_episodes"):
            if getattr(self, name) % self.group:
                raise ConfigError(
                    f"algorithm.{name}={getattr(self, name)} does not divide into groups. "
                    f"Use a multiple of algorithm.group={self.group}."
                )
        if self.replay_episodes < self.round_episodes:
            raise ConfigError(
                f"algorithm.replay_episodes={self.replay_episodes} is less than a round. "
                f"Raise it to algorithm.round_episodes={self.round_episodes} or more."
            )


@dataclass(frozen=True)
class MaddpgPlusSettings(LearnerSettings):
    """MADDPG+, the tuned learner."""

    target = "emergentmac.learners.maddpg_plus:MaddpgPlus"
    label = "MADDPG+"
    defaults: ClassVar[Flat] = {"network": "set", "prior": "signalling"}

    tau: float = setting(0.2, "share by which the target critic moves in an update", 0, 1)
    steps: int = setting(6, "slots of real reward in a return", 1, 1000)
    warmup: int = setting(20, "first updates, which train the critic alone", 0, 1_000_000)
    entropy: float = setting(0.05, "entropy bonus at the start; it falls tenfold", 0, 100)
    advantage_weight: float = setting(10.0, "weight of the critic's advantages against its values", 0, 1000)


ALGORITHMS: dict[str, type[LearnerSettings]] = {"maddpg_plus": MaddpgPlusSettings}
NETWORKS: dict[str, type[NetworkSettings]] = {"set": NetworkSettings}
PRIORS: dict[str, type[PriorSettings]] = {"signalling": SignallingSettings, "none": PriorSettings}
