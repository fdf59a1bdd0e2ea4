"""The most memory that a MAC job will need, from its settings alone. `benchmarks/memory.py` measures it.

Sizes are in 32-bit numbers for each UE, unless they say otherwise.
"""

from typing import TYPE_CHECKING

from emergentmac.learners.settings import BidderSettings, MlpSettings, PlannerSettings, SignallingSettings

if TYPE_CHECKING:
    from emergentmac.config.mac import Settings

LIBRARIES_GB = 0.75
"""With the report, and the batches of a fixed size in which baselines are tuned."""
REPLAY_COPIES = 2.2
"""The buffer, and the checkpoint that is made of it in memory."""
WEIGHT_COPIES = 16
"""Targets, gradients, Adam's two moments, the best policies so far, and a checkpoint of those."""
TRIAL_BATCH = 6
"""Trials that are played at once."""
CHOOSING_CELLS = 64
"""In each trial, for all the policies among which a seed's best is chosen."""


def estimate_memory_gb(settings: "Settings", training: bool = True) -> float:
    cell, learner, seeds, evaluation = settings.scenario, settings.algorithm, settings.run.seeds, settings.evaluation
    history, stored, layers, options, weights = _sizes(settings)
    state = 60 + 3 * int(getattr(cell, "buffer_sdus", 0)) + 2 * cell.resources
    trials = TRIAL_BATCH * max(evaluation.trial_cells, CHOOSING_CELLS) * bool(evaluation.trials)
    played = max(evaluation.test_episodes, seeds * max(evaluation.episodes, trials))
    testing = played * (3 * state + 2 * history + 8 * settings.network.width + 4 * options)
    if not training:
        return LIBRARIES_GB + 4 * (cell.U * testing + 3 * seeds * weights) / 1e9
    replay = REPLAY_COPIES * learner.stored_episodes * (cell.T + settings.network.memory + 1) * stored
    playing = learner.round_episodes * (0.7 * cell.T * (stored + state) + layers / 4 + 4 * options)
    updating = learner.batch * (layers + 3 * history + 8 * options)
    each_ue = seeds * (replay + playing + updating) + testing
    return LIBRARIES_GB + 4 * (cell.U * each_ue + WEIGHT_COPIES * seeds * weights) / 1e9


def _sizes(settings: "Settings") -> tuple[float, float, float, float, float]:
    """Both sides' input, a slot in the replay buffer, an update's layers, the logits, and one seed's weights in all."""
    cell, network, width = settings.scenario, settings.network, settings.network.width
    symbols, options = cell.V_UCM + cell.V_DCM, cell.actions + cell.V_UCM + cell.V_DCM
    if isinstance(settings.prior, SignallingSettings):  # a grant is known by its RBs, and a spare symbol is one-hot
        symbols = cell.resources + 4 + max(0, cell.V_DCM - cell.actions) + max(0, cell.V_UCM - cell.resources - 1)
    frames = 14 + cell.resources + 2 * symbols
    if isinstance(network, BidderSettings):
        frames, options = 20, cell.V_UCM + (cell.resources + 1) ** 2 // 4
        options += cell.actions * isinstance(network, PlannerSettings)
    history = (network.memory + 1) * frames
    if isinstance(network, MlpSettings):
        heads = 6 + 2 * cell.resources + cell.V_UCM + cell.V_DCM
        entries = 3 * cell.U * (history + heads) * (network.depth if network.rejoin else 1)
        return history, frames + heads, 4 * network.depth * width, heads, width * (4 * network.depth * width + entries)
    return history, history + 1.5 * frames + 25, 20 * width, options, width * (10 * width + 2 * history + 4 * options)
