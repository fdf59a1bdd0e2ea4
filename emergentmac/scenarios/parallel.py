"""A scenario as a PettingZoo `ParallelEnv`: the package's own rollout, one episode at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv
from torch import Tensor

from emergentmac.core.protocol import unless_zero
from emergentmac.core.random import Streams
from emergentmac.core.rollout import Rollout
from emergentmac.core.scenario import Ratio, Scenario

BS = "bs"
PURPOSE = "env"
"""Names the random streams, so that no seed here repeats a training or test episode."""

ByAgent = dict[str, Any]


class CellEnv(ParallelEnv):  # type: ignore[misc]  # PettingZoo ships no types
    """The agents are `ue_0`, `ue_1`, ... and `bs`. They share one reward. docs/api.md describes the spaces."""

    render_mode = None

    def __init__(self, scenario: Scenario[Any], seed: int = 0) -> None:
        spec = scenario.spec
        self.metadata = {"name": f"emergentmac_{type(scenario).__name__.lower()}_v0", "render_modes": []}
        self.scenario = scenario
        self.ues = [f"ue_{index}" for index in range(spec.ues)]
        self.possible_agents = [*self.ues, BS]
        self.agents: list[str] = []
        self._streams = self._seeded(seed)
        self._rollout = Rollout(scenario, spec.vocabulary, self._seeded(seed))

        seen, actions = self._observations(), len(spec.footprint)
        down, up = spec.vocabulary.downlink, spec.vocabulary.uplink
        self.state_space = _box(self.state())
        self.action_spaces = {ue: spaces.MultiDiscrete([actions, up]) for ue in self.ues}
        self.action_spaces[BS] = spaces.MultiDiscrete([down] * spec.ues)
        self.observation_spaces = {
            ue: spaces.Dict(
                features=_box(seen[ue]["features"]),
                action=spaces.Discrete(actions),
                ucm=spaces.Discrete(up),
                dcm=spaces.Discrete(down),
            )
            for ue in self.ues
        }
        self.observation_spaces[BS] = spaces.Dict(
            features=_box(seen[BS]["features"]),
            ucm=spaces.MultiDiscrete([up] * spec.ues),
            dcm=spaces.MultiDiscrete([down] * spec.ues),
        )

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.MultiDiscrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """Without a seed, the streams go on to their next episode."""
        if seed is not None:
            self._streams = self._seeded(seed)
        self._rollout = Rollout(self.scenario, self.scenario.spec.vocabulary, self._streams)
        self._slots, self._signalling_cost = 0, 0.0
        self.agents = list(self.possible_agents)
        return self._observations(), self._infos()

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Where messages are gated, symbol 0 is left unsent."""
        if not self.agents:
            raise RuntimeError("No episode is running. Call reset first.")
        spec = self.scenario.spec
        action, ucm = torch.stack([self._choice(actions, ue) for ue in self.ues], dim=-1)[:, None]
        slot = self._rollout.advance(action, unless_zero(ucm), unless_zero(self._choice(actions, BS)[None]))
        cost = spec.message_cost * float(slot.ucm.sent.sum() + slot.dcm.sent.sum())
        reward = float(self.scenario.reward(slot.before, slot.after).sum()) - cost
        self._slots, self._signalling_cost = self._slots + 1, self._signalling_cost + cost

        infos, over = self._infos(), self._slots == spec.slots
        if over:
            infos[BS]["kpis"], self.agents = self._kpis(), []
        rewards, terminated, truncated = (dict.fromkeys(self.possible_agents, x) for x in (reward, False, over))
        return self._observations(), rewards, terminated, truncated, infos

    def state(self) -> np.ndarray:
        """What a critic sees and no agent does: a row per UE."""
        return _first(self.scenario.hidden_features(self._rollout.state))

    def _seeded(self, seed: int) -> Streams:
        return Streams.of(PURPOSE, [seed], 1, device=self.scenario.spec.footprint.device)

    def _choice(self, actions: Mapping[str, Any], agent: str) -> Tensor:
        space = self.action_spaces[agent]
        if agent not in actions or not space.contains(np.asarray(actions[agent])):
            raise ValueError(f"The action of {agent} is {actions.get(agent)}. Give one from {space}.")
        return torch.tensor(np.asarray(actions[agent]), dtype=torch.int64, device=self.scenario.spec.footprint.device)

    def _observations(self) -> ByAgent:
        ue, bs = self._rollout.ue, self._rollout.bs
        return self._by_agent(
            {"features": self.scenario.ue_features(ue.seen), "action": ue.action, "ucm": ue.ucm, "dcm": ue.dcm},
            {"features": self.scenario.bs_features(bs.seen), "ucm": bs.ucm, "dcm": bs.dcm},
        )

    def _infos(self) -> ByAgent:
        return self._by_agent(self._rollout.ue.seen, self._rollout.bs.seen)

    def _by_agent(self, of_ues: Mapping[str, Tensor], of_bs: Mapping[str, Tensor]) -> ByAgent:
        """Each UE gets its own column, and the BS its arrays whole."""
        columns = {key: _first(value) for key, value in of_ues.items()}
        ues = {ue: {key: value[index] for key, value in columns.items()} for index, ue in enumerate(self.ues)}
        return ues | {BS: {key: _first(value) for key, value in of_bs.items()}}

    def _kpis(self) -> dict[str, Any]:
        """None where one is undefined, such as the delay when nothing was received."""
        kpis = self.scenario.kpis(self._rollout.state)
        values = {name: (x.top / x.bottom if isinstance(x, Ratio) else x)[0] for name, x in kpis.items()}
        values["fitness"] = values["fitness"] - self._signalling_cost / self._slots
        return {name: None if value.isnan().all() else value.tolist() for name, value in values.items()}


def _first(batch: Tensor) -> np.ndarray:
    """A copy, so that an agent cannot write into the cell."""
    return batch[0].cpu().numpy().copy()


def _box(example: np.ndarray) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, example.shape, np.float32)
