"""The compiled peer's copy of `slotted` against ours. `nox -s jax` runs this, and `nox -s bench` begins with that."""

from pathlib import Path

import numpy as np
import pytest

from emergentmac.core.random import Streams

pytestmark = pytest.mark.study


@pytest.mark.parametrize("full", [False, True])
def test_the_copy_shows_and_pays_what_the_cell_does(monkeypatch, full):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.speed import flat, jax_slotted

    if full:  # or no buffer would overflow
        parallel_env = flat.emergentmac.parallel_env
        monkeypatch.setattr(flat.emergentmac, "parallel_env", lambda **keys: parallel_env(**keys, p_a=0.99))
        monkeypatch.setattr(jax_slotted, "P_A", 0.99)
    episodes, ues, rng = 200, jax_slotted.UES, np.random.default_rng(0)
    ours, draws = flat.FlatEnv(episodes, 0, split=False), Streams.of(flat.PURPOSE, [0], episodes).world
    seen, state = ours.reset(seed=0), jax_slotted.reset(episodes)
    draws.uniform(ues)  # the arrival rates
    for _ in range(jax_slotted.SLOTS):
        action = rng.choice(3, (ues, episodes), p=[0.6, 0.35, 0.05])
        ucm, dcm = (rng.integers(options, size=action.shape) for options in (2, 3))
        seen, reward, over = ours.step(
            {"ue": (2 * action + ucm).T, "bs": np.ravel_multi_index(dcm, [3] * ues)[:, None]}
        )
        error, arrival = draws.uniform().numpy(), draws.uniform(ues).numpy().T
        state, new, lost = jax_slotted.step(state, {"action": action, "ucm": ucm, "dcm": dcm}, error, arrival)
        expected = seen["ue"], seen["bs"].reshape(episodes, ues, -1), ours.env.state(), reward
        for found, wanted in zip((state.ue, state.bs, state.hidden, (new - lost).sum(0)), expected, strict=True):
            np.testing.assert_allclose(found.T, wanted, atol=1e-5)
    assert over
    assert (state.queued.max() == jax_slotted.BUFFER_SDUS) == full
