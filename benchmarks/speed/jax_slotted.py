"""The default `slotted` cell in JAX, with the frames of `flat.py`. Arrays are [..., U, B]."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from benchmarks.speed.plan import MEMORY

UES, SLOTS, P_A, TBLER, BUFFER_SDUS = 4, 24, 0.16, 0.1, 20
OPTIONS = {"action": 3, "ucm": 2, "dcm": 3}
TRANSMIT, DELETE = 1, 2


class State(NamedTuple):
    """`ue` and `bs` are each side's last frames, the newest last. `hidden` is for a critic."""

    slot: Array
    queued: Array
    delivered: Array
    received: Array
    ue: Array
    bs: Array

    @property
    def hidden(self) -> Array:
        lead = (UES * self.received + 1) / (self.received.sum(0) + 1) - 1
        return jnp.stack([self.delivered, lead, jnp.full_like(lead, 1 - self.slot / SLOTS)])


def marks(name: str, choice: Array) -> list[Array]:
    return [choice == option for option in range(OPTIONS[name])]


def _frames(queued: Array, decoded: Array, garbled: Array, chosen: dict[str, Array]) -> tuple[Array, Array]:
    messages, anyone = [*marks("ucm", chosen["ucm"]), *marks("dcm", chosen["dcm"])], decoded.any(0)
    ue = [queued > 0, queued > 1, jnp.log1p(queued) / 2, *marks("action", chosen["action"]), *messages]
    bs = [decoded, anyone & ~decoded, garbled, ~(anyone | garbled), *messages]
    return tuple(jnp.stack(jnp.broadcast_arrays(*rows), dtype=jnp.float32) for rows in (ue, bs))


def reset(episodes: int) -> State:
    none = jnp.zeros((UES, episodes))
    frames = _frames(none, none > 0, none > 0, dict.fromkeys(OPTIONS, none))
    return State(jnp.zeros(()), none, none, none, *(jnp.concatenate([0 * x] * (MEMORY - 1) + [x]) for x in frames))


def step(state: State, chosen: dict[str, Array], error: Array, arrival: Array) -> tuple[State, Array, Array]:
    """The next state, and the SDUs that each UE got through and lost. `error` [B] and `arrival` are uniform draws."""
    action = chosen["action"] * (state.queued > 0)
    transmit, delete, had = action == TRANSMIT, action == DELETE, state.delivered > 0
    clear = (transmit.sum(0) == 1) & (error >= TBLER)
    decoded, left, arrived = transmit & clear, state.queued - delete, arrival < P_A
    admitted = arrived & (left < BUFFER_SDUS)
    new, lost = 1.0 * (decoded & ~had), 1.0 * ((delete & ~had) | (arrived & ~admitted))
    frames = _frames(left + admitted, decoded, transmit.any(0) & ~clear, chosen | {"action": action})
    ue, bs = (jnp.concatenate([old[len(x) :], x]) for old, x in zip((state.ue, state.bs), frames, strict=True))
    delivered = ((had | decoded) & ~delete).astype(jnp.float32)
    return State(state.slot + 1, left + admitted, delivered, state.received + new, ue, bs), new, lost
