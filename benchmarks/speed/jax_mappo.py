"""MAPPO with a whole round, rollout and updates, compiled as one JAX program, in the manner of JaxMARL.

Its networks are shaped as our set networks are, and it has our leniency and our two bonuses. Features come first
and episodes last in every array, which XLA runs fastest.
"""

from functools import cache, partial
from itertools import count

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from benchmarks.speed import jax_slotted as cell
from benchmarks.speed.jax_slotted import MEMORY, OPTIONS, SLOTS, UES
from benchmarks.speed.referee import Referee, cpu_seconds

jax.config.update("jax_cpu_enable_async_dispatch", False)

CLIP = 0.2
ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99, eps=1e-6))
UE_FRAME, BS_FRAME, HIDDEN = 11, 9, 3


def start(seed: int, width: int) -> dict:
    """Orthogonal weights, drawn by NumPy, so that only the round is compiled."""
    rng = np.random.default_rng(seed)

    def layer(inputs: int, outputs: int, gain: float = 1.4) -> dict:
        square = np.linalg.qr(rng.normal(size=[max(inputs, outputs)] * 2))[0]
        return {"weight": np.float32(gain * square[:outputs, :inputs]), "bias": np.zeros((outputs, 1, 1), np.float32)}

    def pooling(inputs: int) -> dict:
        gains = {"own": 1.0, "everyone": 0.7, "later": 0.7}
        return {"first": layer(inputs, width)} | {name: layer(width, width, gain) for name, gain in gains.items()}

    return {
        "ue": [layer(MEMORY * UE_FRAME, width), layer(width, width), layer(width, 5, 0.01)],
        "bs": pooling(MEMORY * BS_FRAME)
        | {"place": np.zeros((width, UES, 1), np.float32), "picked": layer(3, width, 1), "head": layer(width, 3, 0.01)},
        "critic": pooling(HIDDEN + UE_FRAME + BS_FRAME) | {"head": layer(width, 1, 0.3)},
    }


def dense(layer: dict, x: Array) -> Array:
    return (layer["weight"] @ x.reshape(len(x), -1)).reshape(-1, *x.shape[1:]) + layer["bias"]


def trunk(net: dict, rows: Array) -> Array:
    """Each UE's row, joined by the mean of all rows and of those after it: [F, U, B] -> [width, U, B]."""
    hidden = jax.nn.relu(dense(net["first"], rows) + net.get("place", 0))
    each = jnp.split(hidden, UES, axis=1)
    later = jnp.concatenate([sum(each[ue + 1 :], 0 * each[0]) / max(1, UES - 1 - ue) for ue in range(UES)], axis=1)
    return dense(net["own"], hidden) + dense(net["everyone"], sum(each) / UES) + dense(net["later"], later)


def log_chances(logits: Array) -> Array:
    return jax.nn.log_softmax(logits, axis=0)


def ue_heads(net: list, history: Array) -> dict[str, Array]:
    logits = dense(net[2], jax.nn.relu(dense(net[1], jax.nn.relu(dense(net[0], history)))))
    return {"action": log_chances(logits[:3]), "ucm": log_chances(logits[3:])}


def dcm_head(net: dict, hidden: Array, picked: Array) -> Array:
    """`picked` counts each DCM among the UEs before."""
    return log_chances(dense(net["head"], jax.nn.relu(hidden + dense(net["picked"], picked))))


def one_hot(name: str, choice: Array) -> Array:
    return jnp.stack(cell.marks(name, choice), dtype=jnp.float32)


def values(net: dict, hidden: Array, ue: Array, bs: Array) -> Array:
    """Each UE's part of the return."""
    return dense(net["head"], jax.nn.relu(trunk(net, jnp.concatenate([hidden, ue[-UE_FRAME:], bs[-BS_FRAME:]]))))[0]


def act(nets: dict, ue: Array, bs: Array, draws: Array | None = None) -> tuple[dict, dict]:
    """Each kind of choice and its log-probability, from uniform `draws` [3, U, B] or greedily."""

    def pick(chances: Array, *index) -> Array:
        if draws is None:
            return chances.argmax(0)
        return sum(sum(jnp.exp(chances[: last + 1])) < draws[index] for last in range(len(chances) - 1))

    heads, hidden = ue_heads(nets["ue"], ue), trunk(nets["bs"], bs)
    chosen = {name: pick(chances, number) for number, (name, chances) in enumerate(heads.items())}
    picked, rows, dcms = jnp.zeros((3, 1, ue.shape[-1])), [], []
    for index in range(UES):
        rows.append(dcm_head(nets["bs"], hidden[:, index, None], picked))
        dcms.append(pick(rows[-1], 2, index))
        picked += one_hot("dcm", dcms[-1])
    heads["dcm"], chosen["dcm"] = jnp.concatenate(rows, axis=1), jnp.concatenate(dcms)
    return chosen, {name: (heads[name] * one_hot(name, chosen[name])).sum(0) for name in heads}


def play(nets: dict, key: Array, episodes: int, rates: dict) -> dict:
    """A round's slots, each with its returns and the team's advantage: [T, ..., B]."""

    def slot(state: cell.State, draws: Array) -> tuple[cell.State, dict]:
        chosen, old = act(nets, state.ue, state.bs, draws)
        after, new, lost = cell.step(state, chosen, draws[3, 0], draws[4])
        seen = {"hidden": state.hidden, "ue": state.ue, "bs": state.bs}
        value, reward = values(nets["critic"], **seen), new - rates["penalty"] * lost
        return after, {"seen": seen, "chosen": chosen, "old": old, "probe": draws[5], "value": value, "reward": reward}

    def back(later: tuple, now: tuple) -> tuple:
        (later_value, later_advantage), (value, reward) = later, now
        advantage = reward + rates["discount"] * (later_value + rates["gae"] * later_advantage) - value
        return (value, advantage), advantage

    slots = lax.scan(slot, cell.reset(episodes), jax.random.uniform(key, (SLOTS, 6, UES, episodes)))[1]
    value, reward = slots.pop("value"), slots.pop("reward")
    own = lax.scan(back, (0 * value[0], 0 * value[0]), (value, reward), reverse=True)[1]
    team = own.sum(1)
    return slots | {"return": own + value, "advantage": (team - team.mean()) / (team.std() + 1e-6)}


def information(rows: Array, columns: Array) -> Array:
    """Between two variables, from each sample's chances of their values."""
    joint = jnp.einsum("xub,yub->xy", rows, columns) + 1e-6
    joint /= joint.sum()
    return (joint * jnp.log(joint / joint.sum(0) / joint.sum(1, keepdims=True))).sum()


def bonuses(net: list, history: Array, draws: Array, rates: dict) -> Array:
    """Positive listening and signalling, as `learners/grounding.py` has them, on a quarter of a batch."""
    history, draws = (x[..., : x.shape[-1] // 4] for x in (history, draws))
    dcm, (one, two) = one_hot("dcm", jnp.floor(3 * draws)), history[-UE_FRAME:][:2]
    heads = ue_heads(net, jnp.concatenate([history[:-3], dcm]))
    listening = information(dcm * one, jnp.exp(heads["action"]))
    telling = information(jnp.stack([1 - one, one - two, two]), jnp.exp(heads["ucm"]))
    return rates["listening"] * listening + rates["telling"] * telling


def loss(nets: dict, batch: dict, rates: dict, with_bonuses: bool) -> Array:
    seen, taken = batch["seen"], {name: one_hot(name, choice) for name, choice in batch["chosen"].items()}
    picked = jnp.concatenate([taken["dcm"][:, :ue].sum(1, keepdims=True) for ue in range(UES)], axis=1)
    heads = ue_heads(nets["ue"], seen["ue"]) | {"dcm": dcm_head(nets["bs"], trunk(nets["bs"], seen["bs"]), picked)}
    total = jnp.square(values(nets["critic"], **seen) - batch["return"]).mean()
    for name, chances in heads.items():
        ratio = jnp.exp((chances * taken[name]).sum(0) - batch["old"][name])
        gain = jnp.minimum(ratio * batch["advantage"], ratio.clip(1 - CLIP, 1 + CLIP) * batch["advantage"])
        gain -= rates["entropy"] * (jnp.exp(chances) * chances).sum(0)
        total -= (gain * (seen["ue"][-UE_FRAME] if name == "action" else 1)).mean()  # an empty UE's does not count
    return total - (bonuses(nets["ue"], seen["ue"], batch["probe"], rates) if with_bonuses else 0)


def train_round(learner: tuple, rates: dict, *, episodes: int, batch: int, passes: int, with_bonuses: bool) -> tuple:
    """A batch is a few slots, drawn without replacement, of every episode."""
    nets, adam, key = learner
    key, playing, dealing = jax.random.split(key, 3)
    slots = play(nets, playing, episodes, rates)

    def update(learner: tuple, times: Array) -> tuple:
        nets, adam = learner
        some = jax.tree.map(lambda x: jnp.concatenate([x[time] for time in times], axis=-1), slots)
        steps, adam = ADAM.update(jax.grad(loss)(nets, some, rates, with_bonuses), adam)
        return (jax.tree.map(lambda x, step: x - rates["lr"] * step, nets, steps), adam), None

    order = jax.random.uniform(dealing, (passes, SLOTS)).argsort().reshape(-1, batch // episodes)
    return *lax.scan(update, (nets, adam), order)[0], key


def schedule(played: int, span: int, lenient_episodes: int, bonus_episodes: int, **first: float) -> dict:
    """Over `span` episodes the entropy bonus falls tenfold, and the learning rate to a third."""
    progress, bonus = min(1, played / span), max(0, 1 - played / bonus_episodes)
    factors = {"entropy": 0.1**progress, "lr": 3**-progress, "listening": bonus, "telling": bonus}
    rates = {name: value * factors.get(name, 1) for name, value in first.items()}
    return {name: np.float32(x) for name, x in (rates | {"penalty": min(1, played / lenient_episodes)}).items()}


def race(
    seed: int, cap_s: float, goal: float | None, *, width: int, round_episodes: int, batch: int, passes: int, **rates
) -> list[dict]:
    """From the start of the process. It trains on its own cell, and is scored on ours."""
    nets, greedy = start(seed, width), jax.jit(act)
    zeros = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(ADAM.init, nets))
    learner, compiling = (nets, zeros, np.uint32([0, seed])), cpu_seconds()
    sizes = {"episodes": round_episodes, "batch": batch, "passes": passes}
    program = jax.jit(partial(train_round, **sizes, with_bonuses=bool(rates["listening"] or rates["telling"])))
    program = program.lower(learner, schedule(0, **rates)).compile()
    compiling = cpu_seconds() - compiling

    def choices(seen: dict) -> dict:
        rows = seen["bs"].reshape(len(seen["bs"]), UES, -1)
        chosen = jax.device_get(greedy(learner[0], seen["ue"].T, rows.T)[0])
        dcms = np.ravel_multi_index(chosen["dcm"], [OPTIONS["dcm"]] * UES)
        return {"ue": (chosen["action"] * OPTIONS["ucm"] + chosen["ucm"]).T, "bs": dcms[:, None]}

    @cache
    def scorer():
        from benchmarks.speed import flat  # off the clock, since it loads torch

        return flat.scorer(choices, split=False)

    def train() -> None:
        nonlocal learner
        for played in count(0, round_episodes):
            referee.after_round(played)
            learner = jax.block_until_ready(program(learner, schedule(played, **rates)))

    referee = Referee(lambda: scorer()(), cap_s, goal)
    first, *rest = referee.run(train, whole=True)
    return [first | {"compiling": compiling}, *rest]
