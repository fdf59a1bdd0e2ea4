import json

import numpy as np
import pytest
import torch

from emergentmac.api.assembly import build_actors
from emergentmac.api.mac import MacExperiment
from emergentmac.core.protocol import Protocol
from emergentmac.core.rollout import play
from emergentmac.export.files import export_files
from emergentmac.export.onnx import Node, Runtime, compare, to_onnx

CHURN = {"scenario.session_slots": 5, "scenario.away_slots": 2}


class Plain(Protocol):
    """The files as a newcomer uses them: each output is fed back, or passed on, just as it came."""

    def __init__(self, models, vocabulary):
        import onnxruntime  # only once the package has turned its telemetry off

        self.sessions = {side: onnxruntime.InferenceSession(models[f"{side}.onnx"]) for side in ("ue", "bs")}
        self.vocabulary = vocabulary

    def reset(self, draws):
        self.last, self.sent = {}, {}

    def run(self, side, node, frame, **heard):
        session, given = self.sessions[side], {f"seen_{name}": x[node] for name, x in frame.seen.items()} | heard
        given["present"] = frame.present[node]
        blank = {x.name: np.zeros(x.shape, "float32" if "float" in x.type else "int64") for x in session.get_inputs()}
        inputs = blank | self.last.get(node, {}) | {name: x.numpy() for name, x in given.items() if name in blank}
        names = (x.name.removeprefix("next_") for x in session.get_outputs())
        self.last[node] = dict(zip(names, session.run(None, inputs), strict=True))
        return self.last[node]

    def ue(self, frame):
        dcm = self.sent.get("dcm", frame.dcm)
        outputs = [self.run("ue", ue, frame, dcm=dcm[ue]) for ue in np.ndindex(dcm.shape)]
        action, self.ucm = (torch.tensor([int(x[part]) for x in outputs]).view_as(dcm) for part in ("action", "ucm"))
        return action, self.ucm

    def bs(self, frame):
        ucm = self.sent.get("ucm", frame.ucm)
        dcm = torch.tensor(np.array([self.run("bs", cell, frame, ucm=x)["dcm"] for cell, x in enumerate(ucm)]))
        self.sent = {"ucm": self.ucm, "dcm": dcm}
        return dcm


def restless(settings, evaluator, seed):
    """Actors whose choices depend on all that they read, as an untrained head's do not."""
    actors, rng = build_actors(settings, evaluator.scenario, [0]), torch.Generator().manual_seed(seed)
    for weight in actors.parameters():
        weight.data += weight.requires_grad * torch.randn(weight.shape, generator=rng) / 2
    getattr(actors, "before_round", lambda: None)()
    return actors


@pytest.mark.parametrize(
    "keys",
    [
        {"scenario": "bitmap", "kappa": 0.1, "prior": "signalling"},
        {"scenario": "contiguous", "M": 3, "algorithm": "maddpg", "scenario.gating": True, "cbler": 0.1},
        {"scenario": "contiguous", "M": 3, "V_DCM": 5, "scenario.fading": "jakes"},
    ],
    ids=["standing messages", "flat networks", "planner"],
)
def test_onnx_models_choose_as_the_actors_do(small, keys):
    settings = small(U=2, T=12, **keys)
    experiment = MacExperiment(settings)
    evaluator = experiment.evaluator
    actors = restless(settings, evaluator, 0)
    models, description = to_onnx(evaluator.test, actors, experiment.greedy(actors), settings.mode.learned)
    assert description["check"] == {"episodes": 32, "choices": 3 * 32 * 12 * 2, "different": 0}
    assert all(b"emergentmac/learners" not in model for model in models.values())

    other = restless(settings, evaluator, 1)
    for side in ("ue", "bs"):
        runtime = Runtime(Node(evaluator.scenario, other, side, settings.mode.learned), models[f"{side}.onnx"])
        assert compare(evaluator.test, experiment.greedy(other), [runtime])["different"] > 0


@pytest.mark.parametrize(
    "keys",
    [{"scenario": "slotted"} | CHURN, {"scenario": "bitmap", "M": 8, "kappa": 0.2} | CHURN],
    ids=["slotted", "bitmap"],
)
def test_files_used_the_plain_way_play_the_same_episodes(small, keys):
    settings = small(U=2, T=12, **keys)
    experiment = MacExperiment(settings)
    evaluator = experiment.evaluator
    actors = restless(settings, evaluator, 2)
    policy, scenario = experiment.greedy(actors), evaluator.scenario
    files = export_files(evaluator.evaluation, evaluator.test, actors, policy, settings.mode.learned, {})
    plain, original = (play(scenario, x, evaluator.test.streams()) for x in (Plain(files, policy.vocabulary), policy))
    for ours, theirs in zip(plain, original, strict=True):
        assert torch.equal(ours.action, theirs.action)
        assert all(map(torch.equal, (*ours.ucm, *ours.dcm), (*theirs.ucm, *theirs.dcm)))

    description = json.loads(files["policies.json"])
    assert description["check"]["different"] == 0
    for link, symbols in description["symbols"].items():
        assert [entry["symbol"] for entry in symbols] == list(range(getattr(policy.vocabulary, link)))
        assert all(len(entry["meaning"].split()) > 3 for entry in symbols)
    if keys["scenario"] == "bitmap":  # TS 38.214, 6.1.2.2.1: groups 0 to N - 1 go from the MSB to the LSB
        for bitmap, rbs in zip(description["nr_bitmap"], scenario.spec.footprint, strict=True):
            assert np.repeat([int(bit) for bit in bitmap], scenario.units).tolist() == rbs.tolist()
