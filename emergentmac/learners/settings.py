"""Settings of the learners, their networks and the signalling prior."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from emergentmac.core.errors import ConfigError
from emergentmac.core.settings import Group, within

REFERENCE_SLOTS = 24
"""Counts of updates are given for episodes of this length, and scale with T."""


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Group):
    """What every network has."""

    target: ClassVar[str]
    """The actors' class, as `module:name`."""
    bound_to: ClassVar[tuple[str, ...]] = ()
    """Further keys on which its weights depend."""

    width: int = within(1, 1024)
    memory: int = within(1, 65)


@dataclass(frozen=True, kw_only=True)
class RowSettings(NetworkSettings):
    """What the networks have that read a row for each UE."""

    bound_to: ClassVar[tuple[str, ...]] = ("network.averaging_slots",)

    averaging_slots: float = within(0, 10**6)


@dataclass(frozen=True, kw_only=True)
class SetSettings(RowSettings):
    """Small networks applied to each UE's row, so that no weight depends on U."""

    target = "emergentmac.learners.actors:SetActors"


@dataclass(frozen=True, kw_only=True)
class GroundedSettings(SetSettings):
    """Set networks for learning from scratch: symbols take their features from their use."""

    target = "emergentmac.learners.grounding:GroundedActors"
    bound_to = (*RowSettings.bound_to, "network.gain", "network.overlap_gain", "network.priorities")

    gain: float = within(0, 1000)
    overlap_gain: float = within(0, 1000)
    priorities: bool


@dataclass(frozen=True, kw_only=True)
class BidderSettings(RowSettings):
    """What the networks have whose BS bids for grants."""

    memory: int = within(2, 64)


@dataclass(frozen=True, kw_only=True)
class PlannerSettings(BidderSettings):
    """Plan, then speak: the BS shares out the band, and learns from scratch which symbol brings each grant about."""

    target = "emergentmac.learners.planner:PlanActors"
    bound_to = (*RowSettings.bound_to, "network.gain", "network.standing")

    gain: float = within(0.001, 1000)
    standing: bool
    stay: float = within(0, 10_000)


@dataclass(frozen=True, kw_only=True)
class BidSettings(BidderSettings):
    """The BS bids for each UE and size of grant, and a knapsack shares out the band."""

    target = "emergentmac.learners.knapsack.bids:BidActors"
    bound_to = (*RowSettings.bound_to, "network.reach", "network.stretch", "network.report")

    reach: float = within(0, 1000)
    stretch: float = within(1, 1000)
    report: float = within(0, 1000)


@dataclass(frozen=True, kw_only=True)
class MlpSettings(NetworkSettings):
    """The thesis's flat networks. The BS has a head for each UE."""

    target = "emergentmac.learners.thesis.networks:FlatActors"
    bound_to = ("U", "scenario.gating", "network.depth", "network.input_scale")
    rejoin: ClassVar[bool] = False

    depth: int = within(1, 16)
    input_scale: float = within(0.001, 1000)


@dataclass(frozen=True, kw_only=True)
class D2rlSettings(MlpSettings):
    """Flat networks whose input is joined again to every hidden layer."""

    rejoin = True


@dataclass(frozen=True, kw_only=True)
class PriorSettings(Group):
    """No starting meaning for any symbol: emergence from scratch."""


@dataclass(frozen=True, kw_only=True)
class SignallingSettings(PriorSettings):
    """Symbols start as grants and buffer reports, which training may override."""

    listen: float = within(0, 100)
    report: float = within(0, 100)
    avoid: float = within(0, 100)
    share: float = within(0, 100)
    pack: float = within(0, 100)
    quiet: float = within(0, 100)
    confirm: float = within(0, 100)
    ues: int = within(1, 256)
    standing: bool
    resend: bool
    stay: float = within(0, 10_000)


@dataclass(frozen=True, kw_only=True)
class GrantSettings(PriorSettings):
    """DCMs are grants, which UEs always obey. UCMs start as buffer reports."""

    standing: bool
    stay: float = within(0, 10_000)


@dataclass(frozen=True, kw_only=True)
class LearnerSettings(Group):
    """What every learner has."""

    target: ClassVar[str]
    """The learner's class, as `module:name`."""
    label: ClassVar[str]
    """Its name in tables."""
    accepts: ClassVar[dict[str, tuple[str, ...]]]
    """The choices of other groups that it works with."""
    needs_expert: ClassVar[bool] = False

    round_episodes: int = within(1, 100_000)
    group: int = within(1, 1024)
    batch: int = within(1, 1_000_000)
    lr: float = within(1e-9, 1e30)
    discount: float = within(0, 1)
    lenient_episodes: int = within(0, 10**9)

    def __post_init__(self) -> None:
        for name in ("round_episodes", "batch"):
            if getattr(self, name) % self.group:
                raise ConfigError(
                    f"algorithm.{name}={getattr(self, name)} does not divide into groups. "
                    f"Use a multiple of algorithm.group={self.group}."
                )

    @property
    def stored_episodes(self) -> int:
        return self.round_episodes

    def updates_for(self, slots: int) -> int:
        """Updates after a round of episodes of that length."""
        return math.ceil(self.round_episodes * slots / self.batch)


@dataclass(frozen=True, kw_only=True)
class ReplaySettings(LearnerSettings):
    """What the off-policy learners have."""

    updates: int = within(1, 10_000)
    replay_episodes: int = within(1, 10_000_000)
    tau: float = within(0, 1)

    @property
    def stored_episodes(self) -> int:
        return max(self.replay_episodes, self.round_episodes)

    def updates_for(self, slots: int) -> int:
        return math.ceil(self.updates * slots / REFERENCE_SLOTS)


@dataclass(frozen=True, kw_only=True)
class SetLearnerSettings(LearnerSettings):
    """What the learners have whose networks read a row for each UE."""

    accepts: ClassVar[dict[str, tuple[str, ...]]] = {
        "network": ("set", "grounded", "planner"),
        "prior": ("none", "signalling"),
    }

    entropy: float = within(0, 100)
    clip: float = within(0, 10)
    listening: float = within(0, 100)
    telling: float = within(0, 100)
    bonus_share: float = within(0.001, 100)
    running: float = within(0, 1)
    running_discount: float = within(0, 0.999)
    growth_share: float = within(0, 0.9)
    fewest_ues: int | None = within(1, 256)
    lightest_load: float = within(0.01, 1)

    @property
    def cell_changes(self) -> bool:
        return self.fewest_ues is not None or self.lightest_load < 1


@dataclass(frozen=True, kw_only=True)
class MaddpgPlusSettings(SetLearnerSettings, ReplaySettings):
    """MADDPG+, the tuned learner."""

    target = "emergentmac.learners.maddpg_plus:MaddpgPlus"
    label = "MADDPG+"

    steps: float = within(1, 1000)
    warmup: int = within(0, 1_000_000)
    advantage_weight: float = within(0, 1000)
    normalise: bool
    difference_share: float = within(0, 1)


@dataclass(frozen=True, kw_only=True)
class MappoSettings(SetLearnerSettings):
    """Multi-agent PPO, on the networks and reward of MADDPG+."""

    target = "emergentmac.learners.mappo:Mappo"
    label = "MAPPO"

    passes: int = within(1, 100)
    gae: float = within(0, 1)

    def updates_for(self, slots: int) -> int:
        return self.passes * super().updates_for(slots)


@dataclass(frozen=True, kw_only=True)
class KnapsackSettings(MappoSettings):
    """MAPPO for a scheduler that scales: the BS learns bids for grants, and UEs learn reports."""

    target = "emergentmac.learners.knapsack.learner:Knapsack"
    label = "MAPPO-knapsack"
    accepts: ClassVar[dict[str, tuple[str, ...]]] = {"network": ("bids",), "prior": ("grants",), "mode": ("emergence",)}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.listening or self.telling:
            raise ConfigError(
                "algorithm.listening and algorithm.telling start a language, which prior=grants has already. "
                "Drop them, or use prior=signalling or prior=none."
            )


@dataclass(frozen=True, kw_only=True)
class MaddpgSettings(ReplaySettings):
    """MADDPG as the thesis states it, from scratch."""

    target = "emergentmac.learners.thesis.maddpg:Maddpg"
    label = "MADDPG"
    accepts: ClassVar[dict[str, tuple[str, ...]]] = {"network": ("mlp",), "prior": ("none",)}

    temperature: float = within(0.001, 1000)
    logit_penalty: float = within(0, 100)
    samples: Literal["hard", "soft"]
    teammates: Literal["sampled", "greedy", "replay"]
    target_choices: Literal["greedy", "sampled"]
    last_slot: Literal["bootstrap", "terminal"]
    normalise_reward: bool
    reward_scale: float = within(1e-6, 1e6)
    gradient_steps: int = within(1, 100)
    gradient_clip: float = within(1e-6, 1e30)
    precision: Literal["auto", "bfloat16", "float32"]

    def updates_for(self, slots: int) -> int:
        return self.gradient_steps * super().updates_for(slots)


@dataclass(frozen=True, kw_only=True)
class MaddpgD2rlSettings(MaddpgSettings):
    """The thesis's MADDPG on D2RL networks."""

    label = "MADDPG-D2RL"
    accepts: ClassVar[dict[str, tuple[str, ...]]] = MaddpgSettings.accepts | {"network": ("d2rl",)}


@dataclass(frozen=True, kw_only=True)
class JsrlSettings(MaddpgD2rlSettings):
    """MADDPG-D2RL, jump-started: the thesis's baseline plays the first slots of each episode."""

    target = "emergentmac.learners.thesis.jsrl:Jsrl"
    label = "JSRL"
    needs_expert = True

    guide_share: float = within(0, 1)
    threshold: float = within(0, 2)
    check_episodes: int = within(1, 100_000)


@dataclass(frozen=True, kw_only=True)
class ModeSettings(Group):
    """Channel access and signalling in both directions are learned."""

    learned: ClassVar[tuple[str, ...]] = ("action", "ucm", "dcm")


@dataclass(frozen=True, kw_only=True)
class ProtocolLearningSettings(ModeSettings):
    """The BS is the thesis's baseline; UEs learn their access and their signalling."""

    learned = ("action", "ucm")


@dataclass(frozen=True, kw_only=True)
class AccessLearningSettings(ModeSettings):
    """All signalling is the thesis's baseline's; UEs learn channel access alone."""

    learned = ("action",)


MODES: dict[str, type[ModeSettings]] = {
    "emergence": ModeSettings,
    "protocol_learning": ProtocolLearningSettings,
    "access_learning": AccessLearningSettings,
}
ALGORITHMS: dict[str, type[LearnerSettings]] = {
    "maddpg_plus": MaddpgPlusSettings,
    "maddpg": MaddpgSettings,
    "maddpg_d2rl": MaddpgD2rlSettings,
    "jsrl": JsrlSettings,
    "mappo": MappoSettings,
    "knapsack": KnapsackSettings,
}
NETWORKS: dict[str, type[NetworkSettings]] = {
    "set": SetSettings,
    "grounded": GroundedSettings,
    "planner": PlannerSettings,
    "bids": BidSettings,
    "mlp": MlpSettings,
    "d2rl": D2rlSettings,
}
PRIORS: dict[str, type[PriorSettings]] = {
    "signalling": SignallingSettings,
    "grants": GrantSettings,
    "none": PriorSettings,
}
