"""Settings of the scenarios and of their objectives."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from emergentmac.core.errors import ConfigError
from emergentmac.core.settings import Group, within
from emergentmac.radio.groups import rbg_sizes

MAX_SYMBOLS = 4096
MAX_RBS = 64
MAX_RBGS = 10
INTERFACE = ("observe", "ue_features", "bs_features", "running_ue_features", "running_bs_features", "lay_out")
"""The methods of a scenario that give a protocol its inputs and actions."""


@dataclass(frozen=True, kw_only=True)
class CellSettings(Group):
    """What every MAC scenario has: UEs, traffic, block errors and a control channel."""

    target: ClassVar[str]
    """The scenario's class, as `module:name`."""
    rewards: ClassVar[tuple[str, ...]] = ("goodput", "geomean", "min", "jfi")

    U: int = within(1, 256)
    T: int = within(1, 10_000)
    p_a: float = within(0, 1)
    tbler: float = within(0, 1)
    cbler: float = within(0, 1)
    control_delay: int = within(1, 32)
    kappa: float = within(0, 100)
    V_DCM: int = within(1, MAX_SYMBOLS)
    V_UCM: int = within(1, MAX_SYMBOLS)
    gating: bool
    rate_spread: float = within(0, 1)

    def __post_init__(self) -> None:
        if self.kappa > 0 and not self.gating:
            raise ConfigError(f"kappa={self.kappa} prices messages that must be sent. Set scenario.gating=true.")
        if self.p_a * (1 + self.rate_spread) > 1:
            raise ConfigError(f"scenario.rate_spread={self.rate_spread} takes p_a={self.p_a} above 1. Lower either.")

    @property
    def actions(self) -> int:
        """How many channel actions a UE has."""
        raise NotImplementedError

    @property
    def expert_symbols(self) -> tuple[int, int]:
        """V_DCM and V_UCM of the thesis's baseline."""
        return self.actions, self.resources + 1

    @property
    def resources(self) -> int:
        """How many resources there are to share in a slot."""
        return 1

    @property
    def churn(self) -> tuple[float | None, float]:
        """The probabilities in a slot that a UE leaves, None if all stay, and that an absent one's place is taken."""
        return None, 1.0


@dataclass(frozen=True, kw_only=True)
class RunningSettings(CellSettings):
    """A cell that can keep running: its queues are finite, and its UEs may come and go."""

    rewards = (*CellSettings.rewards, "delay")

    buffer_sdus: int = within(1, 1000)
    session_slots: float | None = within(1, 10**9)
    away_slots: float | None = within(1, 10**9)
    averaging_slots: float = within(1, 10**6)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.away_slots and not self.session_slots:
            raise ConfigError(
                f"scenario.away_slots={self.away_slots:g} needs UEs that leave. Set scenario.session_slots."
            )

    @property
    def churn(self) -> tuple[float | None, float]:
        if not self.session_slots:
            return super().churn
        return 1 / self.session_slots, 1 / (self.away_slots or self.session_slots)


@dataclass(frozen=True, kw_only=True)
class SlottedSettings(RunningSettings):
    """One shared channel; UEs transmit and delete SDUs (thesis, chapter 3)."""

    target = "emergentmac.scenarios.slotted:Slotted"
    rewards = ("delivery", *RunningSettings.rewards)

    L_SDU: int = within(1, 10**9)
    tti_ms: float = within(0.001, 1000)

    @property
    def actions(self) -> int:
        return 3


@dataclass(frozen=True, kw_only=True)
class GridSettings(RunningSettings):
    """A grid of resource blocks on the NR link model."""

    M: int = within(1, MAX_RBS)
    L_SDU: int | None = within(1, 10**9)
    density: float | None = within(0.001, 100)
    eta_ref: float | None = within(0.01, 10)
    p_a_ref: float = within(1e-6, 1)
    numerology: int = within(0, 4)
    carrier_ghz: float = within(0.5, 100)
    inner_radius_m: float = within(10, 5000)
    outer_radius_m: float = within(10, 5000)
    power_dbm: float = within(-50, 50)
    noise_figure_db: float = within(0, 50)
    shadowing_db: float = within(0, 20)
    fading: Literal["block", "jakes"]
    speed_kmh: float = within(0, 1000)
    sinusoids: int = within(1, 100)
    errors: Literal["erasure", "waterfall"]
    target_bler: float = within(1e-9, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.L_SDU is not None and self.density is not None:
            raise ConfigError(f"L_SDU={self.L_SDU} and density={self.density} both set the SDU size. Drop one.")
        if self.density is not None and self.p_a < 1e-6:
            raise ConfigError(f"density={self.density} cannot be reached at p_a={self.p_a}. Raise p_a or set L_SDU.")
        if self.inner_radius_m > self.outer_radius_m:
            raise ConfigError(f"scenario.inner_radius_m={self.inner_radius_m} exceeds the outer radius. Lower it.")

    @property
    def resources(self) -> int:
        return self.M


@dataclass(frozen=True, kw_only=True)
class ContiguousSettings(GridSettings):
    """UEs transmit on a run of adjacent resource blocks (thesis, chapter 4)."""

    target = "emergentmac.scenarios.contiguous:Contiguous"

    @property
    def actions(self) -> int:
        return self.M * (self.M + 1) // 2 + 1


def bitmaps(rbs: int, first_rb: int, rbg_size: int) -> int:
    """How many sets of RB groups a band has."""
    groups = len(rbg_sizes(rbs, first_rb, rbg_size))
    if groups > MAX_RBGS:
        raise ConfigError(
            f"M={rbs} makes {groups} RB groups, over the limit of {MAX_RBGS}. Lower M or raise scenario.rbg_size."
        )
    return int(2**groups)


@dataclass(frozen=True, kw_only=True)
class BitmapSettings(GridSettings):
    """UEs transmit on any set of RB groups, and messages may go unsent (thesis, chapter 5)."""

    target = "emergentmac.scenarios.bitmap:Bitmap"

    first_rb: int = within(0, 274)
    rbg_configuration: int | None = within(1, 2)
    rbg_size: int = within(1, 16)

    @property
    def groups(self) -> list[int]:
        return rbg_sizes(self.M, self.first_rb, self.rbg_size)

    @property
    def actions(self) -> int:
        return bitmaps(self.M, self.first_rb, self.rbg_size)


@dataclass(frozen=True, kw_only=True)
class RewardSettings(Group):
    """An objective over the UEs' goodputs, and the penalties beside it."""

    target: ClassVar[str]
    """The objective's class, as `module:name`."""

    form: Literal["difference", "running"]
    collision_penalty: float = within(0, 100)
    ic_bonus: float = within(0, 100)
    ir_bonus: float = within(0, 100)

    @property
    def formula(self) -> str:
        """The objective in words, for tables."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class GoodputSettings(RewardSettings):
    """The mean of the UEs' goodputs."""

    target = "emergentmac.scenarios.objectives:Goodput"

    @property
    def formula(self) -> str:
        return "mean normalised goodput"


@dataclass(frozen=True, kw_only=True)
class DeliverySettings(GoodputSettings):
    """SDUs received per slot (slotted only)."""

    @property
    def formula(self) -> str:
        return "SDUs per TTI"


@dataclass(frozen=True, kw_only=True)
class GeomeanSettings(RewardSettings):
    """The geometric mean of the UEs' goodputs: proportional fairness."""

    target = "emergentmac.scenarios.objectives:Geomean"

    @property
    def formula(self) -> str:
        return "geometric mean of normalised goodputs"


@dataclass(frozen=True, kw_only=True)
class MinSettings(RewardSettings):
    """The worst UE's goodput."""

    target = "emergentmac.scenarios.objectives:Minimum"

    @property
    def formula(self) -> str:
        return "least normalised goodput"


@dataclass(frozen=True, kw_only=True)
class JfiSettings(RewardSettings):
    """Jain's fairness index to a power, times the mean goodput."""

    target = "emergentmac.scenarios.objectives:Jfi"

    exponent: float = within(0, 100)

    @property
    def formula(self) -> str:
        return f"JFI^{self.exponent:g} x mean normalised goodput"


@dataclass(frozen=True, kw_only=True)
class DelaySettings(RewardSettings):
    """The least delay, for loads that the cell can carry."""

    target = "emergentmac.scenarios.objectives:Delay"

    age_weight: float = within(0, 100)
    loss_slots: float = within(0, 10**6)

    @property
    def formula(self) -> str:
        return "minus the mean delay in slots" + (", weighted by age" if self.age_weight else "")


SCENARIOS: dict[str, type[CellSettings]] = {
    "slotted": SlottedSettings,
    "contiguous": ContiguousSettings,
    "bitmap": BitmapSettings,
}
REWARDS: dict[str, type[RewardSettings]] = {
    "delivery": DeliverySettings,
    "goodput": GoodputSettings,
    "geomean": GeomeanSettings,
    "min": MinSettings,
    "jfi": JfiSettings,
    "delay": DelaySettings,
}
