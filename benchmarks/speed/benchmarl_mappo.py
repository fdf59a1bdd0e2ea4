"""BenchMARL's MAPPO, through its own `Experiment`, on the batched adapter."""

import tempfile

import torch
from benchmarl.algorithms import MappoConfig
from benchmarl.environments import TaskClass
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from tensordict import TensorDict
from torchrl.data import Categorical, Composite, Unbounded
from torchrl.envs import EnvBase, ExplorationType, set_exploration_type

from benchmarks.speed.flat import FlatEnv, Groups, scorer
from benchmarks.speed.referee import Referee, warmed


class Env(EnvBase):
    """TorchRL's own PettingZoo wrapper takes one episode at a time. This one is batched, as its VMAS wrapper is."""

    def __init__(self, episodes: int, seed: int, split: bool) -> None:
        super().__init__(batch_size=[episodes])
        self.flat = flat = FlatEnv(episodes, seed, split)

        def grouped(key, spec):
            shapes = {group: (episodes, agents) for group, agents in flat.agents.items()}
            groups = {group: Composite({key: spec(group, shape)}, shape=shape) for group, shape in shapes.items()}
            return Composite(groups, shape=(episodes,))

        seen = grouped("observation", lambda group, shape: Unbounded((*shape, flat.widths[group])))
        self.observation_spec = seen.set("state", Unbounded(flat.state().shape))
        self.action_spec = grouped("action", lambda group, shape: Categorical(flat.options[group], shape))
        self.reward_spec = grouped("reward", lambda group, shape: Unbounded((*shape, 1)))
        flags = {key: Categorical(2, (episodes, 1), dtype=torch.bool) for key in ("done", "terminated", "truncated")}
        self.done_spec = Composite(flags, shape=(episodes,))

    def _reset(self, tensordict: TensorDict | None = None) -> TensorDict:
        return self._outputs(self.flat.reset(), over=False)

    def _step(self, tensordict: TensorDict) -> TensorDict:
        seen, reward, over = self.flat.step({group: tensordict[group, "action"].numpy() for group in self.flat.agents})
        outputs = self._outputs(seen, over)
        for group, agents in self.flat.agents.items():
            outputs[group, "reward"] = torch.from_numpy(reward).view(-1, 1, 1).repeat(1, agents, 1)
        return outputs

    def _outputs(self, seen: Groups, over: bool) -> TensorDict:
        done = torch.full((*self.batch_size, 1), over)
        flags = {"done": done, "truncated": done.clone(), "terminated": torch.zeros_like(done)}
        return inputs(seen).update(flags | {"state": torch.from_numpy(self.flat.state())})

    def _set_seed(self, seed: int) -> None:
        self.flat.reset(seed)


def inputs(seen: Groups) -> TensorDict:
    groups = {group: TensorDict({"observation": torch.from_numpy(x)}, x.shape[:2]) for group, x in seen.items()}
    return TensorDict(groups, [len(seen["ue"])])


class Slotted(TaskClass):
    def get_env_fun(self, num_envs, continuous_actions, seed, device):
        return lambda: Env(num_envs, seed, self.config["split"])

    def group_map(self, env):
        return {group: [f"{group}_{index}" for index in range(agents)] for group, agents in env.flat.agents.items()}

    def observation_spec(self, env):
        return Composite({group: env.full_observation_spec_unbatched[group] for group in env.flat.agents})

    def state_spec(self, env):
        return Composite(state=env.full_observation_spec_unbatched["state"])

    def action_spec(self, env):
        return env.full_action_spec_unbatched

    def max_steps(self, env):
        return env.flat.slots

    def supports_discrete_actions(self):
        return True

    def supports_continuous_actions(self):
        return False

    def has_render(self, env):
        return False

    def info_spec(self, env):
        return None

    def action_mask_spec(self, env):
        return None

    @staticmethod
    def env_name():
        return "emergentmac"


class Watch(Callback):
    """Calls the referee once every group has trained on a round."""

    referee: Referee

    def on_train_end(self, training_td, group):
        if group == list(self.experiment.group_map)[-1]:
            self.referee.after_round(self.experiment.total_frames // self.experiment.max_steps)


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
    passes: int,
    lr: float,
    entropy: float,
    bs_entropy: float,
    discount: float,
    gae: float,
) -> list[dict]:
    config, algorithm, model = (kind.get_from_yaml() for kind in (ExperimentConfig, MappoConfig, MlpConfig))
    algorithm.entropy_coef, algorithm.lmbda = entropy, gae
    model.num_cells, model.activation_class = [width, width], torch.nn.ReLU
    config.lr, config.gamma, config.adam_extra_kwargs = lr, discount, {"fused": True}
    config.on_policy_n_envs_per_worker = round_episodes
    config.on_policy_collected_frames_per_batch = round_episodes * FlatEnv(1, 0, split).slots
    config.on_policy_minibatch_size, config.on_policy_n_minibatch_iters = batch, passes
    config.max_n_frames = 10**6 * config.on_policy_collected_frames_per_batch
    config.evaluation = config.render = config.create_json = False
    config.loggers = []

    @torch.no_grad()
    @set_exploration_type(ExplorationType.DETERMINISTIC)
    def greedy(seen: Groups) -> Groups:
        chosen = experiment.policy(inputs(seen))
        return {group: chosen[group, "logits"].argmax(-1).numpy() for group in seen}

    with tempfile.TemporaryDirectory() as config.save_folder:
        watch, task = Watch(), Slotted("slotted", {"split": split})
        experiment = Experiment(task, algorithm, model, seed, config, callbacks=[watch])
        experiment.losses["bs"].entropy_coeff.fill_(bs_entropy)
        watch.referee = Referee(scorer(greedy, split), cap_s, goal)
        return watch.referee.run(experiment.run)
