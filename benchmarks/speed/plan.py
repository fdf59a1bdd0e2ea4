"""Every setting of the benchmark."""

SEEDS = (0, 1, 2)
MEMORY = 3
"""The frames that a peer reads."""
GOALS = {"`pipelined`": 0.50, "99% of `hybrid`": 0.516, "`hybrid`": 0.521}
"""Fitnesses on the benchmark's episodes."""

JAX = {"width": 32, "round_episodes": 256, "batch": 1024, "passes": 1, "lr": 0.01, "discount": 0.97, "gae": 0.3}
JAX |= {"entropy": 0.05, "span": 80_000, "lenient_episodes": 4000}
JAX |= {"listening": 1.0, "telling": 0.2, "bonus_episodes": 12_000}
BENCHMARL = {"split": True, "width": 32, "round_episodes": 256, "batch": 1024, "passes": 1}
BENCHMARL |= {"lr": 4e-3, "entropy": 0.02, "bs_entropy": 0.0, "discount": 0.9, "gae": 0.8}
AGILERL = {"split": False, "width": 64, "round_episodes": 32, "batch": 1024, "slots_per_update": 96}
AGILERL |= {"lr": 3e-3, "tau": 0.05, "discount": 0.9, "noise": 0.1}

EPISODES_ALONE = {"network.averaging_slots": 0}
"""As the peers train, and as releases up to 0.3.0 did."""

RACE_S = 45
RACERS = {
    "Compiled MAPPO": ("jax_mappo:race", JAX),
    "`emergentmac`": ("commands:race", {}),
}
"""Each side's function and keys. The peer is first."""

ROUNDS = {"network": "set", "network.width": 32, "algorithm.round_episodes": 256, "algorithm.batch": 1024}
MAPPO = {"algorithm": "mappo", "prior": "none", "algorithm.passes": 1} | ROUNDS | EPISODES_ALONE
THESIS_ROUNDS = {"network.width": 64, "algorithm.round_episodes": 32, "algorithm.batch": 1024, "algorithm.updates": 8}

SAME_WORK_S = 3
SAME_WORK = {
    "MAPPO, against the compiled MAPPO": ("jax_mappo:race", JAX | {"listening": 0, "telling": 0}, MAPPO),
    "MAPPO, against BenchMARL": ("benchmarl_mappo:race", BENCHMARL, MAPPO),
    "MADDPG, against AgileRL": (
        "agilerl_maddpg:race",
        AGILERL,
        {"algorithm": "maddpg", "network.depth": 3} | THESIS_ROUNDS,
    ),
}
"""The peer's function and keys, then our keys."""

EARLIER = {
    "MADDPG+ in `contiguous`": {"scenario": "contiguous", "algorithm": "maddpg_plus", "prior": "signalling"}
    | {"algorithm.updates": 6, **ROUNDS, **EPISODES_ALONE},
    "MAPPO": MAPPO,
    "The thesis's D2RL": {"algorithm": "maddpg_d2rl", "network.depth": 4, "algorithm.samples": "soft"}
    | {"algorithm.teammates": "replay", "algorithm.target_choices": "sampled", **THESIS_ROUNDS},
}
"""For this checkout and an earlier one. The keys fix the work, since defaults change."""

COMMANDS = {"scenario=contiguous reward=jfi -m U=2,4,6,8": 180, "": 60}
"""The main command and the quick start, with their limits in seconds."""

FAIRNESS = {"scenario": "contiguous", "reward": "jfi"}
PROFILED = {"quick start": {}, "main command, U=4": FAIRNESS}
UPDATED = PROFILED | {f"`algorithm={name}`": {"algorithm": name} for name in ("mappo", "maddpg")}

GROWN = {"U": [4, 8, 16, 32, 64], "T": [24, 100, 300, 1000]}
GROWN_CELLS = {"slotted": {"algorithm.warmup": 0}, "contiguous": FAIRNESS}
GROWN_KEYS = {"memory_gb": 16}

GPU_S = 10
