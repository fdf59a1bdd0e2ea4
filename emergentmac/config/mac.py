"""The whole configuration of a MAC scenario: which mixes are refused, and what a job will cost."""

from dataclasses import dataclass
from typing import ClassVar

from emergentmac.config.choices import ADDED, CHOICES
from emergentmac.config.memory import estimate_memory_gb
from emergentmac.core.errors import ConfigError
from emergentmac.core.experiment import JobSettings
from emergentmac.core.settings import Flat
from emergentmac.evaluation.settings import EvaluationSettings
from emergentmac.learners.settings import (
    BidSettings,
    GroundedSettings,
    LearnerSettings,
    MlpSettings,
    ModeSettings,
    NetworkSettings,
    PlannerSettings,
    PriorSettings,
    SetLearnerSettings,
    SignallingSettings,
)
from emergentmac.radio.classes import MixSettings, TrafficSettings
from emergentmac.scenarios.settings import CellSettings, GridSettings, RewardSettings, RunningSettings

IDLE: dict[tuple[str, object], tuple[str, ...]] = {
    ("scenario.fading", "block"): ("scenario.speed_kmh", "scenario.sinusoids"),
    ("scenario.errors", "waterfall"): ("tbler",),
    ("prior.standing", False): ("prior.resend", "prior.stay"),
    ("network.standing", False): ("network.stay",),
    ("network.averaging_slots", 0): ("algorithm.running", "algorithm.running_discount"),
    ("algorithm.running", 0): ("algorithm.running_discount",),
    ("prior.resend", True): ("prior.stay",),
    ("scenario", "contiguous"): ("prior.confirm",),
    ("scenario", "bitmap"): ("prior.confirm",),
}
"""Under each setting, the keys that nothing reads."""
TEST_S = 2e-5
"""For each slot of each UE in the test episodes, with the baselines' tuning."""
TRIAL_S = 1.5


@dataclass(frozen=True)
class Settings(JobSettings):
    target = "emergentmac.api.mac:MacExperiment"
    smoke: ClassVar[Flat] = {
        "T": 6,
        "evaluation.episodes": 8,
        "evaluation.test_episodes": 16,
        "evaluation.checks": 2,
        "evaluation.trials": [],
    }

    scenario: CellSettings
    traffic: TrafficSettings
    algorithm: LearnerSettings
    reward: RewardSettings
    network: NetworkSettings
    prior: PriorSettings
    mode: ModeSettings
    evaluation: EvaluationSettings

    def check(self) -> None:
        _check_mix(self)
        self.run.check_memory(
            estimate_memory_gb(self, training=False), "U, M, seeds, the network or evaluation.test_episodes"
        )

    def check_trainable(self) -> None:
        flat = self.flat
        self.run.check_memory(
            estimate_memory_gb(self), "U, M, T, seeds, network.width or the episodes in a round or the replay buffer"
        )
        if isinstance(self.network, PlannerSettings) and not isinstance(self.scenario, GridSettings):
            raise ConfigError(
                f"network={flat['network']} shares out RBs, which scenario={flat['scenario']} lacks. Drop network."
            )
        if isinstance(self.network, BidSettings) and not (
            isinstance(self.scenario, GridSettings) and flat["V_DCM"] > 1
        ):
            raise ConfigError(
                f"algorithm={flat['algorithm']} grants RBs by DCM, which scenario={flat['scenario']} "
                f"V_DCM={flat['V_DCM']} cannot. Use algorithm=maddpg_plus."
            )

    def idle_keys(self) -> dict[str, str]:
        """A plug-in may read any key."""
        flat = self.flat
        if any((group, flat[group]) in ADDED for group in CHOICES):
            return {}
        idle = {
            key: f"{cause}={str(x).lower()}"
            for (cause, x), keys in IDLE.items()
            if flat.get(cause) == x
            for key in keys
        }
        if flat.get("algorithm.listening") == flat.get("algorithm.telling") == 0:
            idle["algorithm.bonus_share"] = "algorithm.listening=0 algorithm.telling=0"
        if sized := next((key for key in ("L_SDU", "density") if flat.get(key)), None):
            idle["scenario.p_a_ref"] = f"{sized}={flat[sized]}"
        if isinstance(self.traffic, MixSettings):
            sizes = ("L_SDU", "density", "scenario.p_a_ref") * isinstance(self.scenario, GridSettings)
            idle |= dict.fromkeys(("p_a", "scenario.rate_spread", *sizes), f"traffic={flat['traffic']}")
            idle["traffic.deadline_factor"] = f"scenario={flat['scenario']}"
        return idle

    def seconds(self, episodes: int) -> float:
        cell, network = self.scenario, self.network
        if isinstance(network, MlpSettings):
            slot_s = 3.4e-7 * network.depth * network.width * (cell.U + 4) * (1 + cell.actions / 40)
        else:
            slot_s = 1.4e-7 * cell.U * (2.5 * network.width + cell.actions)
        return cell.T * (episodes * self.run.seeds * slot_s + 500 * cell.U * TEST_S) + TRIAL_S * len(
            self.evaluation.trials
        )


def of_cell(settings: JobSettings, use: str) -> Settings:
    """The settings of a MAC scenario. `use` is what is refused for any other."""
    if not isinstance(settings, Settings):
        raise ConfigError(
            f"{use} means nothing with scenario={settings.flat['scenario']}, which is none of the thesis's cells. "
            "Its page under docs/ lists what it offers."
        )
    return settings


def _check_mix(settings: Settings) -> None:
    flat = settings.flat
    if flat["reward"] not in settings.scenario.rewards and ("reward", flat["reward"]) not in ADDED:
        raise ConfigError(
            f"reward={flat['reward']} means nothing with scenario={flat['scenario']}. "
            f"Choose from: {', '.join(settings.scenario.rewards)}."
        )
    if isinstance(settings.traffic, MixSettings) and not isinstance(settings.scenario, RunningSettings):
        raise ConfigError(
            f"traffic={flat['traffic']} needs a cell with queues, which scenario={flat['scenario']} is not."
        )
    for group, accepted in settings.algorithm.accepts.items():
        if flat[group] not in accepted and ADDED.get((group, flat[group])) not in accepted:
            raise ConfigError(
                f"algorithm={flat['algorithm']} is defined with {group}={accepted[0]}, not {group}={flat[group]}. "
                f"Drop {group}, or choose another algorithm."
            )
    from_scratch = isinstance(settings.network, GroundedSettings | PlannerSettings)
    if from_scratch and isinstance(settings.prior, SignallingSettings):
        raise ConfigError(
            f"network={flat['network']} learns its symbols from scratch. Add prior=none, or drop network."
        )
    if isinstance(settings.network, PlannerSettings) and "dcm" not in settings.mode.learned:
        raise ConfigError(f"network={flat['network']} learns the BS, which mode={flat['mode']} fixes. Drop network.")
    if isinstance(settings.algorithm, SetLearnerSettings) and (settings.algorithm.fewest_ues or 0) > flat["U"]:
        raise ConfigError(f"algorithm.fewest_ues={flat['algorithm.fewest_ues']} is over U={flat['U']}. Raise U.")
    _check_expert(settings)
    if settings.evaluation.offset >= settings.scenario.T:
        raise ConfigError(f"evaluation.offset={flat['evaluation.offset']} outlasts T={flat['T']}. Keep it under T.")


def _check_expert(settings: Settings) -> None:
    """A baseline that plays beside the learner must speak the same vocabulary, and in the same way."""
    flat = settings.flat
    if settings.algorithm.needs_expert:
        cause = f"algorithm={flat['algorithm']}"
    elif "dcm" not in settings.mode.learned:
        cause = f"mode={flat['mode']}"
    else:
        return
    down, up = settings.scenario.expert_symbols
    if (flat["V_DCM"], flat["V_UCM"]) != (down, up):
        raise ConfigError(
            f"{cause} plays beside a baseline that does not fit V_DCM={flat['V_DCM']} V_UCM={flat['V_UCM']}. "
            f"Use V_DCM={down} V_UCM={up}."
        )
    if isinstance(settings.prior, SignallingSettings) and settings.prior.standing:
        raise ConfigError(f"{cause} plays beside a baseline whose messages do not stand. Set prior.standing=false.")
