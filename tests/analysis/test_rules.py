import json
from dataclasses import replace

import pytest
import torch

from emergentmac.analysis.dictionary import dictionary
from emergentmac.analysis.explanation import rules_of
from emergentmac.analysis.facts import Persistence, record
from emergentmac.analysis.imitation import tables_of
from emergentmac.analysis.interventions import fitness_of
from emergentmac.analysis.rules import Outcome, Rules, Tables, decide, first_units
from emergentmac.api.assembly import build_actors, build_scenario
from emergentmac.api.mac import MacExperiment
from emergentmac.baselines.slotted import Pipelined
from emergentmac.evaluation.scoring import Episodes
from emergentmac.learners.policy import Policy


def distilled(scenario, protocol, persistent):
    test = Episodes(scenario, "test", 200)
    rules = rules_of(Episodes(scenario, "evaluation", 100), test, protocol, persistent)
    found = json.loads(json.dumps(rules))
    again = fitness_of(test, Rules.from_json(found["protocol"]))
    assert again.double().mean().item() == found["fitness"]["mean"]
    return found


def test_a_few_rules_stand_for_a_hand_made_protocol(cell):
    scenario = cell()
    found = distilled(scenario, Pipelined(scenario), Persistence())
    assert found["count"] <= 10
    assert found["kept"] > 0.97
    assert found["agreement"]["action"] == found["agreement"]["ucm"] == 1
    assert "if dcm = 2: delete" in found["text"]["action"]


class GrantOrAck(Pipelined):
    """One symbol for both, as learning from scratch often finds."""

    def reset(self, draws):
        super().reset(draws)
        self.transmitted = False

    def ue(self, frame):
        dcm, self.transmitted = frame.dcm * (1 + self.transmitted), frame.action == 1
        return super().ue(replace(frame, dcm=dcm))

    def bs(self, frame):
        return super().bs(frame).clamp(max=1)


def test_a_symbol_may_be_both_grant_and_ack(cell):
    scenario = cell(tbler=0, p_a=0.3)
    assert distilled(scenario, GrantOrAck(scenario), Persistence())["kept"] > 0.97
    entries = dictionary(Episodes(scenario, "test", 300), GrantOrAck(scenario), Persistence())["downlink"]
    assert entries[1]["name"] == "grant, or ACK after a transmission"


def test_rules_send_only_changes_where_messages_stand(small):
    settings = small(scenario="bitmap", prior="grants", kappa=0.3, U=2, T=12)
    scenario, persistent = build_scenario(settings), Persistence(True, True)
    found = distilled(scenario, Policy(build_actors(settings, scenario, [0])), persistent)
    assert found["kept"] > 0.9
    played = record(Episodes(scenario, "test", 20), Rules.from_json(found["protocol"]), persistent)
    assert played.chosen["dcm"].any()
    assert not (played.chosen["dcm"] == played.bs["dcm"]).any()


def test_grants_go_by_rule_then_in_turn_and_never_overlap():
    grant = [[10 * first + count for count in range(5)] for first in range(5)]
    tables = Tables([0], [0], grant, [0], {"dcm": 99}, order="-ucm")
    ucm = torch.tensor([[1, 2, 3, 0]])
    rules = [(ucm == 0, Outcome("grant", 1)), (ucm > 0, Outcome("grant", 2))]
    decision = decide("dcm", rules, tables, {"ucm": ucm, "dcm": 0 * ucm})
    assert decision.granted.tolist() == [[0, 1, 2, 1]]
    assert decision.choice.tolist() == [[99, 1, 12, 31]]


def test_a_ue_is_served_what_it_asks_for_less_its_last_grant_up_to_a_limit():
    tables = Tables([0], [0], [[0] * 9] * 9, [0, 2], {"dcm": 0}, asked=[0, 3, 16])
    facts = {"ucm": torch.tensor([[0, 1, 2, 1]]), "dcm": torch.tensor([[0, 1, 1, 0]])}
    decision = decide("dcm", [(facts["ucm"] >= 0, Outcome("serve", 5))], tables, facts)
    assert decision.granted.tolist() == [[0, 1, 5, 2]]


@pytest.mark.parametrize(("kind", "largest_first"), [("alpha_fair", False), ("alpha_fair_coarse", True)])
def test_rules_lay_grants_out_as_the_protocol_does(small, kind, largest_first):
    evaluator = MacExperiment(small(scenario="contiguous", V_DCM=16, T=12)).evaluator
    protocol = evaluator.baseline(kind)
    tables = tables_of(
        record(evaluator.test, protocol, Persistence()), evaluator.scenario.spec, protocol.vocabulary.downlink
    )
    assert tables.largest_first == largest_first
    assert first_units(torch.tensor([2, 4, 0, 2]), largest_first).tolist() == (
        [4, 0, 8, 6] if largest_first else [0, 2, 6, 6]
    )
