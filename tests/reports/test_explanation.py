"""An explanation in sentences, of a protocol whose meanings are known."""

from emergentmac.analysis.explanation import analyse
from emergentmac.analysis.facts import Persistence
from emergentmac.baselines.slotted import ContentionBased, ContentionFree
from emergentmac.evaluation.scoring import Episodes
from emergentmac.reports.explanation import explained, gist


def explanation(scenario, protocol):
    found = analyse(Episodes(scenario, "evaluation", 50), Episodes(scenario, "test", 200), protocol, Persistence())
    return found | {"labels": {"learner": "L", "prior": "none"}, "cross_play": None}


def test_request_grant_and_ack_are_told_in_words(cell):
    found = explanation(scenario := cell(), ContentionFree(scenario))
    down, up, rules = gist(found)
    assert all(words in down for words in ('0 means "no grant"', '1 means "grant"', '2 means "ACK"', "fitness falls"))
    assert 'symbol 1 means "request"' in up
    assert f"keeps {found['rules']['kept']:.1%}" in rules
    sheets = {sheet.name: sheet for sheet in explained(found)}
    assert sheets["downlink"].rows[0]["sent when"] == "its block was decoded (100%)"
    assert "if DCM = 2: delete" in [row["rule"] for row in sheets["rules"].rows]


def test_a_direction_that_says_nothing_is_given_no_meaning(cell):
    _, up, rules = gist(explanation(scenario := cell(), ContentionBased(scenario, 0.3)))
    assert up == "The UEs send no information: the uplink symbol is always the same."
    assert "grants" not in rules
