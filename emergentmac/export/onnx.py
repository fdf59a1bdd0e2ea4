"""One side of a policy as a function of plain tensors, so that it can be traced to ONNX and run from there."""

import logging
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from emergentmac.analysis.facts import at_most
from emergentmac.core.loading import loading
from emergentmac.core.protocol import UNSENT, Protocol
from emergentmac.core.random import Draws
from emergentmac.core.rollout import Slot, play
from emergentmac.core.scenario import Scenario
from emergentmac.evaluation.scoring import Episodes
from emergentmac.learners.persistence import SemiPersistent
from emergentmac.learners.policy import Actors, Policy

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or onnxruntime reports its use to its makers

Side = Literal["ue", "bs"]
Named = dict[str, Any]

CHECKED_EPISODES = 1000
CHECKED_UE_SLOTS = 200_000
MEANINGS = {
    "ue": {
        "action": "the last `next_action`; 0 at the start",
        "ucm": "the last `next_ucm`; 0 at the start",
        "dcm": "the DCM that it receives in this slot; 0 or -1 if none",
        "present": "whether it is in the cell. An absent UE does nothing, and forgets",
        "next_action": "its action in this slot, an index into `actions`",
        "next_ucm": "the UCM to send, an index into `symbols.uplink`; -1 for none, which reads as 0",
    },
    "bs": {
        "ucm": "the UCM that it receives from each UE in this slot; 0 or -1 if none",
        "dcm": "the last `next_dcm`; 0 at the start",
        "present": "which UEs are in the cell. An absent one is sent nothing, and is forgotten",
        "next_dcm": "the DCM to send to each UE, an index into `symbols.downlink`; -1 for none, which reads as 0",
    },
}
OBSERVATIONS = {
    "level": "how full its buffer is: SDUs on one channel, the RBs that it needs on a grid; 0 when empty",
    "decoded": "whether each UE's block was decoded in the last slot",
    "garbled": "whether something was sent in the last slot, and not decoded",
    "decoded_rbs": "for each UE, 1 at the RBs of its block if that was decoded in the last slot",
    "busy_rbs": "whether anyone sent on each RB in the last slot",
    "received_bits": "the bits received from each UE since it came",
    "recent_bits": "each UE's received bits as a leaky sum: x <- x (1 - 1/scenario.averaging_slots) + new bits",
    "recent_slots": "the same leaky sum of a 1 in every slot since the cell started",
    "age": "the slots that its oldest SDU has waited",
    "efficiency": "the bit/RE of each UE's MCS",
}


class _Read(dict[str, Tensor]):
    """An observation that notes which of its parts are read."""

    def __init__(self, seen: dict[str, Tensor]) -> None:
        super().__init__(seen)
        self.names: set[str] = set()

    def __getitem__(self, name: str) -> Tensor:
        self.names.add(name)
        return super().__getitem__(name)


class Node(nn.Module):
    """One UE, or the BS, in one slot. It calls `Policy` itself, whose memory goes in and comes out as tensors.

    It does what the cell would do to its choices, so that each output can be fed back or passed on as it is.
    """

    def __init__(self, scenario: Scenario[Any], actors: Actors, side: Side, learned: Sequence[str]) -> None:
        super().__init__()
        slot = next(play(scenario, Policy(actors), Episodes(scenario, "test", 1).streams()))
        self.actors, self.side, self.frame = actors, side, getattr(slot, side)
        idle, one = slot.ue.seen["level"] == 0, torch.ones_like(slot.action)
        self.waits_if_empty = bool(idle.any() and not scenario.effective(slot.before, one)[idle].any())
        self.parts = [part for part in (("action", "ucm") if side == "ue" else ("dcm",)) if part in learned]
        held = {"ue": ("at_receiver", "at_sender"), "bs": ("at_sender", "at_receiver")}[side]
        links = zip(("downlink", "uplink"), held, actors.standing, strict=True)
        self.held = {link: end for link, end, stands in links if stands}
        frame = getattr(slot, side)
        read = _Read(frame.seen)
        getattr(actors.encoder, side)(replace(frame, seen=read, dcm=0 * frame.dcm, ucm=0 * frame.ucm))
        self.seen = [name for name in frame.seen if name in (read.names | {"level"}) - {"present"}]
        self.blank = self._memory(self._policy())
        frames = {name: rows[0] for name, rows in self.frames(slot).items()}
        self.example = frames | self.blank
        self.outputs = [f"next_{name}" for name in (*self.parts, *self.blank)]

    def frames(self, slot: Slot[Any]) -> dict[str, Tensor]:
        """What the nodes of this side learn in a slot, with a leading axis of nodes."""
        frame = getattr(slot, self.side)
        rows = {f"seen_{name}": frame.seen[name] for name in self.seen}
        rows |= {name: value for name, value in vars(frame).items() if isinstance(value, Tensor)}
        return {name: self.per_node(value) for name, value in rows.items()}

    def per_node(self, batch: Tensor) -> Tensor:
        return batch.flatten(0, 1) if self.side == "ue" else batch

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        axes = (None, None) if self.side == "ue" else (None,)
        given = {name: value[axes] for name, value in zip(self.example, inputs, strict=True)}
        policy, seen = self._policy(), {name: given[f"seen_{name}"] for name in self.seen}
        policy.history[self.side] = given["history"]
        for link, end in self.held.items():
            assert isinstance(getattr(policy, link), SemiPersistent)
            setattr(getattr(policy, link), end, given[f"standing_{link}"])
        symbols = {name: given[name].clamp(min=0) for name in vars(self.frame) if name in ("action", "ucm", "dcm")}
        if (present := given.get("present")) is not None:
            seen["present"] = present
        frame = replace(self.frame, seen=seen, present=present, **symbols)
        if self.side == "ue":
            action, ucm = policy.ue(frame)
            chosen = {"action": action * (seen["level"] > 0) if self.waits_if_empty else action, "ucm": ucm}
        else:
            chosen = {"dcm": policy.bs(frame)}
        if present is not None:
            chosen = {part: x.where(present, 0 if part == "action" else UNSENT) for part, x in chosen.items()}
            policy.forget(~present)
        return *(self.per_node(chosen[part])[0] for part in self.parts), *self._memory(policy).values()

    def _policy(self) -> Policy:
        policy = Policy(self.actors)
        policy.reset(Draws([torch.default_generator], 1))  # a greedy policy draws nothing
        return policy

    def _memory(self, policy: Policy) -> dict[str, Tensor]:
        memory = {"history": policy.history[self.side]}
        memory |= {f"standing_{link}": getattr(getattr(policy, link), end) for link, end in self.held.items()}
        return {name: self.per_node(value)[0] for name, value in memory.items()}

    def to_onnx(self) -> bytes:
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        with warnings.catch_warnings(), torch.no_grad(), loading():  # the exporter imports its parts as it goes
            warnings.simplefilter("ignore")
            inputs = tuple(value.clone() for value in self.example.values())  # shared storage would merge inputs
            names: dict[str, Any] = {"input_names": list(self.example), "output_names": self.outputs}
            program = torch.onnx.export(self.eval(), inputs, dynamo=True, verbose=False, **names)
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with this machine's paths
        model: bytes = program.model_proto.SerializeToString()
        return model


class Runtime:
    """A side's ONNX model in onnxruntime, with a memory for each of its nodes."""

    def __init__(self, node: Node, model: bytes) -> None:
        import onnxruntime  # only once its telemetry is off

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.node, self.session = node, onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.memory: dict[str, np.ndarray] = {}

    def step(self, slot: Slot[Any]) -> dict[str, Tensor]:
        """Each part's choices on the frames of this slot: int64 [B, U]. Nodes with equal inputs share one run."""
        node = self.node
        inputs = {name: rows.numpy() for name, rows in node.frames(slot).items()}
        inputs |= {name: np.where(inputs[name], inputs[name], UNSENT) for name in ("ucm", "dcm")}
        nodes = len(inputs["dcm"])
        inputs |= self.memory or {name: value.numpy()[None].repeat(nodes, 0) for name, value in node.blank.items()}
        packed = np.hstack([np.ascontiguousarray(rows).reshape(nodes, -1).view(np.uint8) for rows in inputs.values()])
        _, firsts, kinds = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        runs = (self.session.run(node.outputs, {name: rows[n, ...] for name, rows in inputs.items()}) for n in firsts)
        outputs = [np.array(column)[kinds] for column in zip(*runs, strict=True)]
        chosen, memory = outputs[: len(node.parts)], outputs[len(node.parts) :]
        self.memory = dict(zip(node.blank, memory, strict=True))
        return {part: torch.from_numpy(x).view(slot.action.shape) for part, x in zip(node.parts, chosen, strict=True)}

    def interface(self) -> dict[str, list[dict[str, Any]]]:
        """The model's own inputs and outputs, each with its meaning."""
        meanings = {f"seen_{name}": OBSERVATIONS.get(name, f"the observation `{name}`") for name in self.node.seen}
        meanings |= MEANINGS[self.node.side]
        for name in self.node.blank:
            meanings |= {name: f"memory: zeros at the start, then the last `next_{name}`", f"next_{name}": "memory"}
        return {
            kind: [{"name": x.name, "type": x.type, "shape": x.shape, "meaning": meanings[x.name]} for x in values]
            for kind, values in (("inputs", self.session.get_inputs()), ("outputs", self.session.get_outputs()))
        }


def to_onnx(test: Episodes, actors: Actors, original: Protocol, learned: Sequence[str]) -> tuple[Named, Named]:
    """The models of the sides that were learned, and their description, with a check of them against `original`."""
    scenario = test.scenario
    sides: list[Side] = ["ue", "bs"] if "dcm" in learned else ["ue"]
    nodes = {f"{side}.onnx": Node(scenario, actors, side, learned) for side in sides}
    models = {name: node.to_onnx() for name, node in nodes.items()}
    runtimes = {name: Runtime(node, models[name]) for name, node in nodes.items()}
    episodes = at_most(Episodes(scenario, "test", min(CHECKED_EPISODES, test.count)), CHECKED_UE_SLOTS)
    return models, {
        "models": {name: runtime.interface() for name, runtime in runtimes.items()},
        "check": compare(episodes, original, list(runtimes.values())),
    }


@torch.inference_mode()
def compare(episodes: Episodes, original: Protocol, runtimes: Sequence[Runtime]) -> dict[str, int]:
    """Run the models beside the original, each on its own memory, and count the choices that differ.

    An action must be the one that counted, since it is fed back.
    """
    scenario, choices, different = episodes.scenario, 0, 0
    for slot in play(scenario, original, episodes.streams()):
        for runtime in runtimes:
            for part, chosen in runtime.step(slot).items():
                if part == "action":
                    differs = chosen != slot.action
                else:
                    symbols = original.vocabulary.uplink if part == "ucm" else original.vocabulary.downlink
                    ours, theirs = scenario.deliver(chosen, symbols, episodes.streams().control), getattr(slot, part)
                    sent = ours.sent if slot.ue.present is None else ours.sent & slot.ue.present
                    differs = (ours.symbol != theirs.symbol) | (sent != theirs.sent)
                choices, different = choices + differs.numel(), different + int(differs.sum())
    return {"episodes": episodes.count, "choices": choices, "different": different}
