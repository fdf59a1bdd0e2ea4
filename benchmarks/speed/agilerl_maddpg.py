"""AgileRL's MADDPG on the batched adapter: its agent and replay buffer, in the loop of its own trainer.

That trainer's evolution, tests, progress bar and bookkeeping of returns are left out, which only saves time.
"""

import numpy as np
import torch
from agilerl.algorithms import MADDPG
from agilerl.components.data import MultiAgentTransition, transition_to_tensordict
from agilerl.components.replay_buffer import ReplayBuffer
from agilerl.modules import ModuleDict
from agilerl.networks import ContinuousQNetwork, DeterministicActor
from agilerl.utils.algo_utils import concatenate_spaces
from gymnasium import spaces

from benchmarks.speed.flat import FlatEnv, Groups, scorer
from benchmarks.speed.referee import Referee, warmed

REPLAY_SLOTS = 100_000


def build(env: FlatEnv, width: int, **settings) -> MADDPG:
    """Agents named `group_index` share their group's networks. Each has three hidden layers, an actor's fewest."""

    def layers(count: int) -> dict:
        return {"hidden_size": [width] * count, "layer_norm": False}

    inputs = {group: spaces.Box(-np.inf, np.inf, (size,)) for group, size in env.widths.items()}
    outputs = {group: spaces.Discrete(options) for group, options in env.options.items()}
    groups = {f"{group}_{index}": group for group, agents in env.agents.items() for index in range(agents)}
    seen, chosen = ({agent: of[group] for agent, group in groups.items()} for of in (inputs, outputs))
    actors, critics = ModuleDict(), ModuleDict()
    for group in env.agents:
        actors[group] = DeterministicActor(
            inputs[group], outputs[group], encoder_config=layers(1), latent_dim=width, head_config=layers(1)
        )
        critics[group] = ContinuousQNetwork(
            spaces.Dict(seen), concatenate_spaces(list(chosen.values())), latent_dim=width, head_config=layers(2)
        )
    return MADDPG(
        list(seen.values()),
        list(chosen.values()),
        agent_ids=list(groups),
        actor_networks=actors,
        critic_networks=critics,
        O_U_noise=False,
        vect_noise_dim=env.env.num_envs,
        **settings,
    )


def by_agent(seen: Groups) -> dict[str, np.ndarray]:
    return {f"{group}_{index}": x[:, index] for group, x in seen.items() for index in range(x.shape[1])}


@warmed
def race(
    seed: int,
    cap_s: float,
    goal: float | None,
    *,
    split: bool,
    width: int,
    round_episodes: int,
    batch: int,
    slots_per_update: int,
    lr: float,
    tau: float,
    discount: float,
    noise: float,
) -> list[dict]:
    torch.manual_seed(seed)
    env, replay = FlatEnv(round_episodes, seed, split), ReplayBuffer(REPLAY_SLOTS)
    agent = build(env, width, batch_size=batch, lr_actor=lr, lr_critic=lr, tau=tau, gamma=discount, expl_noise=noise)
    never = dict.fromkeys(agent.agent_ids, np.zeros(round_episodes, bool))

    @torch.no_grad()
    def greedy(seen: Groups) -> Groups:
        """AgileRL's actors add Gumbel noise even in tests, so this reads the logits under that last layer."""
        chosen = {}
        for group, x in seen.items():
            actor = agent.actors[group]
            hidden = actor.extract_features(torch.from_numpy(x).flatten(0, 1))
            chosen[group] = actor.head_net.model[:-1](hidden).argmax(-1).view(x.shape[:2]).numpy()
        return chosen

    def train() -> None:
        updates = 0
        while True:
            seen, over = by_agent(env.reset()), False
            while not over:
                choices, relaxed = agent.get_action(seen)
                grouped = {g: np.stack([choices[f"{g}_{i}"] for i in range(n)], 1) for g, n in env.agents.items()}
                later, reward, over = env.step(grouped)
                later, rewards = by_agent(later), dict.fromkeys(seen, reward)
                step = MultiAgentTransition(obs=seen, action=relaxed, reward=rewards, next_obs=later, done=never)
                transition = transition_to_tensordict(step)
                transition.batch_size = [round_episodes]
                replay.add(transition)
                seen = later
                while len(replay) >= batch and updates < replay.counter // slots_per_update:
                    agent.learn(replay.sample(batch))
                    updates += 1
            referee.after_round(replay.counter // env.slots)

    referee = Referee(scorer(greedy, split), cap_s, goal)
    return referee.run(train)
