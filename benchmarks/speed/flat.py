"""The batched adapter in the form that the peers need: a vector in, and one discrete choice out, for each agent."""

from collections.abc import Callable

import numpy as np

import emergentmac
from benchmarks.speed.plan import MEMORY
from benchmarks.speed.referee import EPISODES
from emergentmac.scenarios.parallel import BS, PURPOSE, BatchedCellEnv

Groups = dict[str, np.ndarray]
"""For `ue` and for `bs`, an array [episode, agent, ...]."""


class FlatEnv:
    """`slotted`, with the last three frames as each agent's input. A UE's choice numbers its action and its UCM.

    The BS is one agent that picks among all lists of DCMs. With `split`, it is an agent for each UE's DCM
    instead: these share weights, and each reads every row, its own first, and its place.
    """

    def __init__(self, episodes: int, seed: int, split: bool, purpose: str = PURPOSE) -> None:
        self.env = env = BatchedCellEnv(emergentmac.parallel_env(U=4).scenario, episodes, seed, purpose)
        self.split, self.ues, self.slots = split, len(env.ues), env.scenario.spec.slots
        self.of_ue, self.of_bs = env.action_space(env.ues[0]).nvec, env.action_space(BS).nvec
        self.sizes = {"action": self.of_ue[0], "ucm": self.of_ue[1], "dcm": self.of_bs[0]}
        self.agents = {"ue": self.ues, "bs": self.ues if split else 1}
        self.options = {"ue": int(self.of_ue.prod()), "bs": int(self.of_bs[0] if split else self.of_bs.prod())}
        self.widths = {group: seen.shape[-1] for group, seen in self.reset().items()}

    def reset(self, seed: int | None = None) -> Groups:
        self.frames = self._frames(self.env.reset(seed)[0])
        self.history = {group: np.tile(0 * frame, MEMORY) for group, frame in self.frames.items()}
        return self._remember()

    def step(self, choices: Groups) -> tuple[Groups, np.ndarray, bool]:
        """The next inputs, the team's reward [episode], and whether the episodes are over."""
        pairs = np.stack(np.unravel_index(choices["ue"], self.of_ue), axis=-1)
        dcms = choices["bs"] if self.split else np.stack(np.unravel_index(choices["bs"][:, 0], self.of_bs), axis=-1)
        actions = dict(zip(self.env.ues, pairs.swapaxes(0, 1), strict=True)) | {BS: dcms}
        seen, rewards, _, _, self.infos = self.env.step(actions)
        self.frames = self._frames(seen)
        return self._remember(), rewards[BS], not self.env.agents

    def state(self) -> np.ndarray:
        """For a critic: the hidden state and everyone's newest frame."""
        return np.concatenate([self.env.state(), *self.frames.values()], axis=-1).reshape(self.env.num_envs, -1)

    def _frames(self, seen: dict) -> Groups:
        ues = {key: np.stack([seen[ue][key] for ue in self.env.ues], axis=1) for key in seen[self.env.ues[0]]}
        return {"ue": self._rows(ues), "bs": self._rows(seen[BS])}

    def _rows(self, parts: Groups) -> np.ndarray:
        eyes = {key: np.eye(size, dtype=np.float32) for key, size in self.sizes.items() if key in parts}
        return np.concatenate([parts["features"], *(eye.take(parts[key], axis=0) for key, eye in eyes.items())], -1)

    def _remember(self) -> Groups:
        for group, frame in self.frames.items():
            self.history[group] = np.concatenate([self.history[group][..., frame.shape[-1] :], frame], axis=-1)
        rows, agents = self.history["bs"], self.agents["bs"]
        turned = (np.arange(agents)[:, None] + np.arange(self.ues)) % self.ues
        bs = rows.take(turned, axis=1).reshape(len(rows), agents, -1)
        if self.split:
            bs = np.concatenate([bs, np.tile(np.eye(agents, dtype=np.float32), (len(rows), 1, 1))], axis=-1)
        return {"ue": self.history["ue"], "bs": bs}


def scorer(greedy: Callable[[Groups], Groups], split: bool) -> Callable[[], float]:
    """Measures a policy's mean fitness on the benchmark's episodes."""
    name, count = EPISODES
    env = FlatEnv(count, 0, split, name)

    def score() -> float:
        seen, over = env.reset(seed=0), False
        while not over:
            seen, _, over = env.step(greedy(seen))
        return float(env.infos[BS]["kpis"]["fitness"].mean(dtype=np.float64))

    return score
