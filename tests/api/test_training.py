import io
import json
from itertools import combinations, product

import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

from emergentmac.api.mac import MacExperiment
from emergentmac.api.settings import resolve
from emergentmac.config.choices import CHOICES
from emergentmac.core.errors import ConfigError, DivergedError
from emergentmac.learners.settings import ALGORITHMS
from emergentmac.scenarios.settings import REWARDS, SCENARIOS
from emergentmac.training.trainer import fit


def trained(settings):
    training = MacExperiment(settings)
    fit(training.learner)
    return training


def assess(settings, protocol):
    return MacExperiment(settings).test(protocol)


def outcome(training):
    return json.dumps([results_of(training).summary, training.learner.validation.rows], allow_nan=False)


def results_of(training):
    return training.test(training.protocol())


def through_a_file(data):
    file = io.BytesIO()
    torch.save(data, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


EAGER = {"algorithm.warmup": 0}


def test_a_seed_repeats_whatever_the_global_generator_holds(small):
    outcomes = []
    for disturbance, seed in [(1, 0), (2, 0), (1, 1)]:
        torch.manual_seed(disturbance)
        outcomes.append(json.loads(outcome(trained(small(seed=seed, **EAGER)))))
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][1][-1]["loss_value"] != outcomes[2][1][-1]["loss_value"]
    assert outcomes[0][0]["protocols"]["pipelined"] == outcomes[2][0]["protocols"]["pipelined"]


@pytest.mark.parametrize(
    "keys",
    [
        {
            "scenario": "bitmap",
            "prior": "signalling",
            "kappa": 0.1,
            "seeds": 2,
            "algorithm.replay_episodes": 48,
            **EAGER,
        },
        {"algorithm": "mappo"},
        {"algorithm": "jsrl", "algorithm.updates": 2, "algorithm.check_episodes": 32, "algorithm.threshold": 0},
    ],
)
def test_a_checkpoint_resumes_exactly(small, keys, tmp_path):
    settings = small(episodes=128, **keys)
    unbroken, resumed = MacExperiment(settings), MacExperiment(settings)
    fit(unbroken.learner, callbacks=[ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, auto_insert_metric_name=False)])
    fit(resumed.learner, checkpoint=tmp_path / "2.ckpt")
    assert outcome(resumed) == outcome(unbroken)
    assert all(map(torch.equal, resumed.learner.parameters(), unbroken.learner.parameters()))


@pytest.mark.parametrize("keys", [EAGER, {"algorithm": "mappo"}, {"algorithm": "maddpg", "algorithm.updates": 2}])
def test_a_member_learns_what_its_seed_would_alone(small, keys):
    together, alone = trained(small(seed=4, seeds=3, episodes=32, **keys)), trained(small(seed=5, episodes=32, **keys))
    untrained = MacExperiment(small(seed=5, **keys))
    weights = [
        torch.cat([w[member].flatten() for w in t.learner.actors.parameters()])
        for t, member in [(together, 1), (alone, 0), (untrained, 0)]
    ]
    assert (weights[0] - weights[1]).norm() < 0.02 * (weights[2] - weights[1]).norm()


def test_a_population_keeps_every_member_and_reports_the_fittest_on_evaluation(small):
    training = trained(small(seeds=3, seed=7, episodes=320, **EAGER))
    protocol, summary = through_a_file(training.protocol()), training.test(training.protocol()).summary
    best = {
        seed: max(row["fitness"] for row in training.learner.validation.rows if row["seed"] == seed)
        for seed in (7, 8, 9)
    }
    assert {member["seed"]: member["fitness"] for member in protocol["members"]} == best
    population = summary["population"]
    tested = {member["seed"]: member["fitness"] for member in population["members"]}
    assert population["fittest_seed"] == max(best, key=best.get)
    assert summary["protocols"]["learned"]["fitness"]["mean"] == pytest.approx(tested[population["fittest_seed"]])
    assert population["fitness_median"] == sorted(tested.values())[1]
    assert (population["beat_best_baseline"], summary["verdict"]["against"]) == (0, "hybrid")


def test_the_verdict_is_paired_over_the_test_episodes(small):
    results = results_of(trained(small(scenario="contiguous")))
    gaps = results.episodes["learned"]["fitness"] - results.episodes[results.summary["verdict"]["against"]]["fitness"]
    expected = {"mean": gaps.mean(), "ci95": 2.04 * gaps.std(ddof=1) / 32**0.5}
    assert results.summary["verdict"]["difference"] == pytest.approx(expected, rel=1e-3)


def test_a_protocol_runs_at_other_sizes_but_not_with_other_symbols(small):
    keys = {"scenario": "contiguous", "reward": "jfi"}
    protocol = through_a_file(trained(small(**keys, episodes=512)).protocol())
    found = assess(small(**keys, U=7, T=50), protocol).summary["protocols"]
    assert found["learned"]["objective"]["mean"] > 1.02 * found["untrained"]["objective"]["mean"]
    with pytest.raises(ConfigError, match="M=6 does not fit"):
        assess(small(scenario="contiguous", M=6), protocol)
    with pytest.raises(ConfigError, match="U=3 does not fit"):
        assess(small(algorithm="maddpg", U=3), MacExperiment(small(algorithm="maddpg")).protocol())


def test_a_protocol_keeps_its_symbols_and_habits_in_another_setting(small):
    settings = small(scenario="bitmap", prior="signalling", kappa=0.5)
    protocol = MacExperiment(settings).protocol()

    def learned(**changes):
        return assess(resolve(settings.flat | changes), protocol).summary["protocols"]["learned"]

    assert learned(kappa=0.001)["control_kbps"] == learned()["control_kbps"]
    assert learned(U=2)["collision_rate"]["mean"] == 0
    with pytest.raises(ConfigError, match=r"Use prior\.ues=4"):
        assess(small(scenario="bitmap", prior="signalling", kappa=0.5, U=2), protocol)


def test_divergence_stops_training_and_leaves_the_best_policy(small):
    training = MacExperiment(small(episodes=3200, **{"algorithm.lr": 1e20}))
    with pytest.raises(DivergedError, match="loss is"):
        fit(training.learner)
    assert all(weight.isfinite().all() for weight in training.protocol()["members"][0]["weights"].values())


@pytest.mark.parametrize("name", ["slotted", "contiguous", "bitmap"])
@pytest.mark.parametrize(
    "keys",
    [
        {"U": 1},
        {"U": 9, "network.memory": 1, "network": "grounded"},
        {"T": 1, "network.memory": 5},
        {"p_a": 0},
        {"tbler": 1},
        {"episodes": 10, "V_DCM": 1, "V_UCM": 1},
        {"V_DCM": 48, "V_UCM": 12, "cbler": 1, "kappa": 0.1},
        {"V_DCM": 3, "V_UCM": 3, "kappa": 0.2},
        {"V_DCM": 3, "V_UCM": 3, "kappa": 0.1, "prior": "signalling"},
    ],
    ids=str,
)
def test_edge_settings_give_defined_figures(small, name, keys):
    assert_defined(small(**{"scenario": name, "algorithm": "maddpg_plus", "T": 6, **EAGER, **keys}))


@pytest.mark.parametrize(
    "keys",
    [
        {"U": 1, "M": 1},
        {"T": 1, "network.memory": 5},
        {"p_a": 0},
        {"tbler": 1},
        {"V_DCM": 2, "V_UCM": 1},
        {"V_DCM": 48, "V_UCM": 12, "cbler": 1, "kappa": 0.1},
        {"scenario": "bitmap", "M": 9, "scenario.rbg_size": 2, "scenario.first_rb": 1, "U": 20},
    ],
    ids=str,
)
def test_edge_settings_give_defined_figures_with_bids(small, keys):
    assert_defined(small(**{"scenario": "contiguous", "algorithm": "knapsack", "T": 6, **keys}))


def assert_defined(settings):
    for kpis in json.loads(outcome(trained(settings)))[0]["protocols"].values():
        assert kpis["objective"]["mean"] >= 0
        assert kpis["fitness"]["ci95"] >= 0


def pairwise_mixes():
    """Few valid mixes that between them hold every pair of choices."""
    axes = {"scenario": SCENARIOS, "algorithm": ALGORITHMS, "mode": CHOICES["mode"], "reward": REWARDS}
    mixes = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    mixes = [mix for mix in mixes if mix["reward"] != "delivery" or mix["scenario"] == "slotted"]
    mixes = [
        x for x in mixes if x["algorithm"] != "knapsack" or (x["scenario"] != "slotted" and x["mode"] == "emergence")
    ]
    missing = {pair for mix in mixes for pair in combinations(mix.items(), 2)}
    while missing:
        mix = max(mixes, key=lambda mix: len(missing & set(combinations(mix.items(), 2))))
        missing -= set(combinations(mix.items(), 2))
        yield mix


def assert_trains(settings):
    training = MacExperiment(settings)
    start = [weight.clone() for weight in training.learner.actors.parameters()]
    fit(training.learner)
    assert not all(map(torch.equal, start, training.learner.actors.parameters()))
    assert json.loads(outcome(training))[0]["verdict"]["difference"]["mean"] is not None


@pytest.mark.parametrize("mix", list(pairwise_mixes()), ids=lambda mix: "-".join(mix.values()))
def test_every_pair_of_choices_trains(small, mix):
    assert_trains(small(T=6, **mix, **(EAGER if mix["algorithm"] == "maddpg_plus" else {})))


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg", "maddpg_d2rl"])
@pytest.mark.parametrize(("down", "up", "memory"), [(1, 1, 1), (48, 12, 7)])
def test_any_vocabulary_and_memory_trains(small, algorithm, down, up, memory):
    keys = {"network.memory": memory, **({} if algorithm == "mappo" else {"algorithm.samples": "soft"})}
    assert_trains(small(scenario="contiguous", algorithm=algorithm, T=6, V_DCM=down, V_UCM=up, kappa=0.1, **keys))


def test_a_fixed_bs_is_the_baseline_whatever_the_learner_does(small):
    summary = results_of(trained(small(mode="access_learning", **{"evaluation.test_episodes": 200}))).summary
    assert summary["protocols"]["untrained"]["sdus_per_tti"]["mean"] > 0.35  # alone, its BS would never acknowledge
    assert results_of(MacExperiment(small())).summary["protocols"]["untrained"]["sdus_per_tti"]["mean"] < 0.25


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"scenario": "bitmap", "reward": "delivery"}, "reward=delivery means nothing with scenario=bitmap"),
        ({"algorithm": "maddpg", "prior": "signalling"}, "defined with prior=none"),
        ({"algorithm": "maddpg_d2rl", "network": "mlp"}, "defined with network=d2rl"),
        ({"algorithm": "mappo", "network": "mlp"}, "defined with network=set"),
        ({"algorithm": "jsrl", "V_DCM": 2}, "algorithm=jsrl .* Use V_DCM=3 V_UCM=2"),
        ({"scenario": "contiguous", "mode": "access_learning", "V_UCM": 2}, "mode=access.* Use V_DCM=37 V_UCM=9"),
        ({"mode": "protocol_learning", "prior.standing": True}, "Set prior.standing=false"),
        ({"kappa": 0.1, "scenario.gating": False}, "Set scenario.gating=true"),
        ({"scenario": "contiguous", "L_SDU": 100, "density": 1}, "both set the SDU size"),
        ({"scenario": "bitmap", "M": 30}, "30 RB groups, over the limit"),
        ({"p_a": 0.6, "scenario.rate_spread": 0.8}, "above 1"),
        ({"prior": "none", "prior.listen": 3}, "means nothing with prior=none"),
        ({"U": 200, "T": 5000}, "over the limit memory_gb"),
        ({"UU": None}, "UU is not a setting"),
    ],
)
def test_invalid_mixes_are_refused_with_their_reason(keys, reason):
    with pytest.raises(ConfigError, match=reason):
        resolve(keys).check_trainable()


@pytest.mark.parametrize(
    ("name", "algorithm"), [x for x in product(SCENARIOS, ALGORITHMS) if x != ("slotted", "knapsack")]
)
def test_resolved_settings_resolve_to_themselves(name, algorithm):
    settings = resolve({"scenario": name, "algorithm": algorithm, "kappa": 0.1, "episodes": "1e5"})
    assert resolve(settings.flat) == settings
    assert settings.run.episodes == 100_000
