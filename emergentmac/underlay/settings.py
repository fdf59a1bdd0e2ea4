"""Settings of the underlay scenarios and of their rewards."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from emergentmac.core.errors import ConfigError
from emergentmac.core.experiment import JobSettings
from emergentmac.core.settings import Flat, Group, within
from emergentmac.underlay.q_settings import DqnSettings, PhasedSettings, SafeSettings, TabularSettings, UserSettings

FIXED = {
    "seeds": (1, "Its population is scenario.drops; for more seeds, sweep them with -m seed=0,1."),
    "init": (None, "Policies belong to their drops; to train a run further, use resume."),
    "device": ("cpu", "Its networks are tiny, and run on the CPU."),
}
"""Keys of a run that have only one value here, and why."""
MAX_CHECKS = 10_000
MAX_JOINT_ACTIONS = 2_000_000
NEAREST_M = 10
"""The least distance between the two ends of a link."""


@dataclass(frozen=True, kw_only=True)
class SpectrumSettings(Group):
    """What both underlay scenarios have: secondary users in a primary's band, in many drops."""

    target: ClassVar[str]
    """The scenario's class, as `module:name`."""
    formula: ClassVar[str]
    """The objective in words, for tables."""
    states: ClassVar[int]
    tabulated: ClassVar[bool]
    """Whether each drop keeps the rewards of every joint action."""

    U: int = within(1, 8)
    drops: int = within(2, 100_000)
    drop_seed: int = within(0, 2**32 - 1)
    check_every: int = within(1, 10**9)
    levels: int = within(1, 100)
    level_step_db: float = within(0.01, 10)
    primary_dbm: float = within(-50, 80)
    noise_dbm: float = within(-200, 0)
    ber: float = within(1e-12, 0.1)

    def __post_init__(self) -> None:
        if self.actions**self.U > MAX_JOINT_ACTIONS:
            raise ConfigError(
                f"U={self.U} makes {self.actions**self.U:,} joint actions, over the exhaustive search's limit of "
                f"{MAX_JOINT_ACTIONS:,}. Lower U or scenario.levels."
            )

    @property
    def actions(self) -> int:
        return self.levels


@dataclass(frozen=True, kw_only=True)
class QoeSettings(SpectrumSettings):
    """Secondary users with data or video pick a rate for the best opinion score, and a newcomer joins them."""

    target = "emergentmac.underlay.qoe:Qoe"
    formula = "mean opinion score (MOS)"
    states = 8
    tabulated = False

    lowest_db: float = within(-60, 20)
    newcomer: Literal["transfer", "scratch", "none"]
    join: int = within(0, 10**9)
    primary_sinr_db: float = within(-50, 50)
    separation_m: float = within(0, 10_000)
    radius_m: float = within(NEAREST_M, 10_000)
    bandwidth_mhz: float = within(0.001, 10_000)
    packet_bits: int = within(1, 10**9)
    data_delay_ms: float = within(0.001, 10**6)
    video_delay_ms: float = within(0.001, 10**6)
    packet_loss: float = within(0, 0.999)
    data_slope: float = within(0.01, 100)
    data_zero_kbps: float = within(0.001, 10**6)
    video_slope: float = within(0.001, 10)
    video_midpoint_db: float = within(0, 100)
    delay_weight: float = within(0, 1)
    flagged_reward: float = within(-100, 100)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.U == 1 and self.newcomer != "none":
            raise ConfigError(f"scenario.newcomer={self.newcomer} has nobody to join at U=1. Raise U, or drop it.")


@dataclass(frozen=True, kw_only=True)
class PowerSettings(SpectrumSettings):
    """Secondary users pick a power for the most throughput that the primary can bear."""

    target = "emergentmac.underlay.power:Power"
    formula = "secondary throughput (bit/s/Hz)"
    states = 2
    tabulated = True

    lowest_dbm: float = within(-100, 50)
    limit: float = within(1e-6, 1)
    primary_link_m: float = within(NEAREST_M, 10_000)
    link_m: float = within(NEAREST_M, 10_000)
    nearest_m: float = within(0, 10_000)
    farthest_m: float = within(0, 10_000)
    reward_scale: float = within(1e-6, 1000)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nearest_m > self.farthest_m:
            raise ConfigError(f"scenario.nearest_m={self.nearest_m} exceeds scenario.farthest_m. Lower it.")

    @property
    def actions(self) -> int:
        return self.levels + 1


@dataclass(frozen=True, kw_only=True)
class PaySettings(Group):
    """Each secondary user is paid for its own link alone (underlay only)."""

    shared: ClassVar[bool] = False


@dataclass(frozen=True, kw_only=True)
class SharedPaySettings(PaySettings):
    """Each secondary user is told, and paid, what all earn together (underlay only)."""

    shared = True


@dataclass(frozen=True, kw_only=True)
class UnderlaySettings(JobSettings):
    """A whole configuration. It has no cell, no messages and no test episodes."""

    target = "emergentmac.underlay.experiment:UnderlayExperiment"
    smoke: ClassVar[Flat] = {"scenario.drops": 8, "scenario.check_every": 16}

    scenario: SpectrumSettings
    algorithm: UserSettings
    reward: PaySettings

    def check(self) -> None:
        flat, scenario, run = self.flat, self.scenario, self.run
        for key, (only, advice) in FIXED.items():
            if flat[key] != only:
                raise ConfigError(f"{key}={flat[key]} means nothing with scenario={flat['scenario']}. {advice}")
        if isinstance(scenario, QoeSettings) and scenario.newcomer != "none" and scenario.join >= run.episodes:
            raise ConfigError(f"scenario.join={scenario.join} is not within episodes={run.episodes}. Lower it.")
        if isinstance(self.algorithm, SafeSettings):
            if isinstance(scenario, QoeSettings):
                raise ConfigError("algorithm=safe needs users that can switch off. Use scenario=underlay_power.")
            if not self.reward.shared:
                raise ConfigError("algorithm=safe needs reward=shared. With reward=own, use algorithm=dqn_phased.")
        checks = run.episodes // scenario.check_every
        if checks > MAX_CHECKS:
            raise ConfigError(
                f"episodes={run.episodes} makes {checks:,} checks, over the limit of {MAX_CHECKS:,}. "
                "Raise scenario.check_every."
            )
        tables = 10 * scenario.actions**scenario.U * scenario.tabulated
        per_user = tables + 3 * (checks + 2) * (scenario.states + 8) + self.algorithm.memory_bytes(scenario.actions)
        run.check_memory(0.5 + scenario.drops * scenario.U * per_user / 1e9, "U or scenario.drops")

    def idle_keys(self) -> dict[str, str]:
        idle: dict[str, str] = {}
        if self.flat.get("scenario.newcomer", "none") == "none":
            idle |= dict.fromkeys(("scenario.join", "algorithm.epsilon_newcomer"), "no newcomer")
        if self.flat.get("algorithm.falling") is False:
            idle |= {f"algorithm.epsilon_{key}": "algorithm.falling=false" for key in ("start", "steps", "newcomer")}
        return idle

    def seconds(self, episodes: int) -> float:
        return episodes * self.scenario.drops * self.scenario.U * (1.3e-7 if self.scenario.tabulated else 3.5e-6)


ALGORITHMS: dict[str, type[UserSettings]] = {
    "dqn": DqnSettings,
    "dqn_phased": PhasedSettings,
    "safe": SafeSettings,
    "tabular": TabularSettings,
}
SCENARIOS: dict[str, type[SpectrumSettings]] = {"underlay_qoe": QoeSettings, "underlay_power": PowerSettings}
REWARDS: dict[str, type[PaySettings]] = {"shared": SharedPaySettings, "own": PaySettings}
