"""The PettingZoo adapter."""

import numpy as np
import pytest
import torch
from pettingzoo.test import parallel_api_test, parallel_seed_test

import emergentmac
from emergentmac.baselines.registry import rivals_of
from emergentmac.core.protocol import BsFrame, UeFrame
from emergentmac.core.random import Streams
from emergentmac.evaluation.scoring import Episodes
from emergentmac.scenarios.parallel import PURPOSE
from emergentmac.scenarios.settings import SCENARIOS


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("keys", [{}, {"U": 1, "V_DCM": 1, "V_UCM": 1}, {"cbler": 0.3, "kappa": 0.1}])
def test_passes_pettingzoos_own_tests(scenario, keys):
    def make():
        return emergentmac.parallel_env(scenario=scenario, T=6, **keys)

    parallel_api_test(make())
    parallel_seed_test(make)
    env = make()
    seen, _ = env.reset()
    while env.agents:
        seen, *_ = env.step({agent: env.action_space(agent).sample() for agent in env.agents})
        assert all(env.observation_space(agent).contains(seen[agent]) for agent in env.possible_agents)
        assert env.state_space.contains(env.state())


def actions_of(protocol, env, seen, infos):
    """A protocol's choices, from nothing but what the agents were handed."""

    def of_ues(parts):
        return {key: torch.tensor(np.stack([parts[ue][key] for ue in env.ues]))[None] for key in parts["ue_0"]}

    ues, bs = of_ues(seen), {key: torch.tensor(value)[None] for key, value in (seen["bs"] | infos["bs"]).items()}
    action, ucm = protocol.ue(UeFrame(of_ues(infos), ues["action"], ues["ucm"], ues["dcm"]))
    dcm = protocol.bs(BsFrame({key: bs[key] for key in infos["bs"]}, bs["ucm"], bs["dcm"]))
    pairs = torch.stack([action[0], ucm[0].clamp(min=0)], dim=-1).numpy()
    return dict(zip(env.ues, pairs, strict=True)) | {"bs": dcm[0].clamp(min=0).numpy()}


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"scenario": "slotted", "p_a": 0.4}, "contention_free"),
        ({"scenario": "contiguous", "reward": "goodput", "cbler": 0.1}, "pf"),
        ({"scenario": "bitmap", "reward": "goodput", "kappa": 0.2}, "pf"),
    ],
)
def test_a_baseline_scores_the_same_through_it(keys, name):
    env = emergentmac.parallel_env(keys)
    baseline = rivals_of(env.scenario).baselines[name].build(env.scenario)
    expected = Episodes(env.scenario, PURPOSE, 1).score(baseline)

    baseline.reset(Streams.of(PURPOSE, [0], 1).choice)
    (seen, infos), earned = env.reset(seed=0), 0
    while env.agents:
        seen, rewards, terminated, truncated, infos = env.step(actions_of(baseline, env, seen, infos))
        earned += rewards["bs"]
    assert all(truncated.values())
    assert not any(terminated.values())
    kpis = infos["bs"]["kpis"]
    assert kpis["objective"] == expected["objective"].item() > 0
    assert kpis["ue_goodput_mbps"] == expected["ue_goodput_mbps"][0].tolist()
    assert kpis["fitness"] == pytest.approx(expected["fitness"].item(), abs=1e-6)
    assert earned / env.scenario.spec.slots == pytest.approx(kpis["fitness"], abs=1e-5)


def test_episodes_differ_until_the_seed_is_given_again():
    env = emergentmac.parallel_env(scenario="contiguous")
    first, second, again = (env.reset(seed)[1]["bs"]["efficiency"].tolist() for seed in (5, None, 5))
    assert first == again != second


def test_misuse_is_named():
    env = emergentmac.parallel_env(U=1)
    with pytest.raises(RuntimeError, match="Call reset"):
        env.step({})
    env.reset()
    with pytest.raises(ValueError, match=r"ue_0 is \[3, 0\]"):  # the genie's own action
        env.step({"ue_0": [3, 0], "bs": [0]})
    with pytest.raises(ValueError, match="bs is None"):
        env.step({"ue_0": [1, 0]})
