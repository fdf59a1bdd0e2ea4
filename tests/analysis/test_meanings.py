"""The dictionary and the interventions, on protocols whose meanings are known."""

from dataclasses import replace

import pytest
import torch

from emergentmac.analysis.dictionary import dictionary
from emergentmac.analysis.facts import Persistence
from emergentmac.analysis.interventions import Tampered, cross_play, fitness_of, intervene
from emergentmac.baselines.grid import ProportionalFair
from emergentmac.baselines.slotted import ContentionBased, ContentionFree
from emergentmac.core.protocol import Protocol, Vocabulary
from emergentmac.evaluation.scoring import Episodes
from emergentmac.radio.allocation import riv


class Permuted(Protocol):
    """The same protocol, with every symbol moved on by `shift` places."""

    def __init__(self, protocol, shift):
        self.protocol, self.shift, self.vocabulary = protocol, shift, protocol.vocabulary

    def reset(self, draws):
        self.protocol.reset(draws)
        self.started = set()

    def _decoded(self, side, frame):
        shift = self.shift * (side in self.started)  # before the first slot nothing was sent
        self.started.add(side)
        down, up = self.vocabulary.downlink, self.vocabulary.uplink
        return replace(frame, dcm=(frame.dcm - shift) % down, ucm=(frame.ucm - shift) % up)

    def ue(self, frame):
        action, ucm = self.protocol.ue(self._decoded("ue", frame))
        return action, (ucm.clamp(min=0) + self.shift) % self.vocabulary.uplink

    def bs(self, frame):
        return (self.protocol.bs(self._decoded("bs", frame)).clamp(min=0) + self.shift) % self.vocabulary.downlink


def names(scenario, protocol, shift=0, count=500):
    """Each direction's names, in the order of the symbols before they were moved."""
    found = dictionary(Episodes(scenario, "test", count), Permuted(protocol, shift), Persistence())
    return [[each[(i + shift) % len(each)]["name"] for i in range(len(each))] for each in found.values()]


def changes(scenario, protocol):
    episodes = Episodes(scenario, "test", 200)
    trials = intervene(episodes, protocol, fitness_of(episodes, protocol))
    return {(trial["kind"], trial["direction"]): trial for trial in trials}


@pytest.mark.parametrize("shift", [0, 1, 5])
def test_contention_free_is_read_whatever_its_symbols(cell, shift):
    scenario = cell()
    assert names(scenario, ContentionFree(scenario), shift) == [
        ["no grant", "grant", "ACK"],
        ["empty buffer", "request"],
    ]


@pytest.mark.parametrize("shift", [0, 7])
def test_pf_is_read_whatever_its_symbols(cell, shift):
    scenario = cell(scenario="contiguous", M=4, density=0.6, p_a=0.6)
    down, up = names(scenario, ProportionalFair(scenario), shift, count=1000)
    true = {0: "no grant"} | {
        riv(start, length, 4) + 1: f"grant of RB {start}"
        if length == 1
        else f"grant of RBs {start}-{start + length - 1}"
        for start in range(4)
        for length in range(1, 5 - start)
    }
    assert down == [true[symbol] for symbol in range(11)]
    assert up == ["empty buffer", *(f"request, level {level}" for level in (1, 2, 3, "4 or more"))]


def test_a_symbol_for_levels_that_lie_apart_is_named_for_each(cell):
    class Folded(ProportionalFair):
        def ue(self, frame):
            action, ucm = super().ue(frame)
            return action, ucm.where(ucm != 3, 1)

    scenario = cell(scenario="contiguous", M=4, density=0.6, p_a=0.6)
    up = names(scenario, Folded(scenario), count=300)[1]
    assert [name.partition(", ")[2] for name in up] == ["", "level 1, 3", "level 2", "", "level 4 or more"]


def test_a_spare_symbol_is_unused_and_a_coin_toss_has_no_name(cell):
    scenario = cell()
    protocol = ContentionBased(scenario, 0.3)
    protocol.vocabulary = Vocabulary(3, 1)
    assert names(scenario, protocol) == [[None, "ACK", "unused"], ["silence"]]


def test_a_report_that_the_bs_ignores_is_not_a_request(cell):
    scenario = cell()
    deaf = Tampered(ContentionFree(scenario), uplink=torch.ones_like)
    assert names(scenario, deaf)[1] == ["empty buffer", "buffer report"]
    assert changes(scenario, deaf)["shuffle", "uplink"]["change"] == {"mean": 0, "ci95": 0}


@pytest.mark.parametrize(("name", "baseline"), [("slotted", ContentionFree), ("contiguous", ProportionalFair)])
@pytest.mark.parametrize("shift", [0, 1])
def test_a_scheduler_is_ruined_without_its_downlink(cell, name, baseline, shift):
    scenario = cell(scenario=name)
    trials = changes(scenario, Permuted(baseline(scenario), shift))
    assert trials["mute", "downlink"]["fitness"]["mean"] < 0.05
    assert trials["shuffle", "downlink"]["change"]["mean"] < -0.25


def test_contention_based_needs_no_uplink(cell):
    scenario = cell()
    trials = changes(scenario, ContentionBased(scenario, 0.3))
    assert trials["mute", "uplink"]["change"] == {"mean": 0, "ci95": 0}
    assert trials["mute", "downlink"]["change"]["mean"] < -0.1


def test_cross_play_fails_between_two_numberings(cell):
    scenario = cell()
    players = {str(shift): Permuted(ContentionFree(scenario), shift) for shift in (0, 1)}
    table = cross_play(Episodes(scenario, "test", 100), players)["fitness"]
    assert table[0][0] == table[1][1]
    assert max(table[0][1]["mean"], table[1][0]["mean"]) < table[0][0]["mean"] / 2
