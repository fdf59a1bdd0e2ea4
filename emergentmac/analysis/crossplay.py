"""One seed's UEs with another's BS: do they speak the same language?"""

from collections.abc import Mapping
from typing import Any

from emergentmac.analysis.facts import at_most
from emergentmac.analysis.interventions import fitness_of
from emergentmac.core.protocol import Mix, Protocol
from emergentmac.evaluation.scoring import Episodes
from emergentmac.evaluation.statistics import estimate

MAX_PLAYERS = 8
UE_SLOTS = 2**21
"""Played by all pairs together."""


def cross_play(episodes: Episodes, players: Mapping[str, Protocol]) -> dict[str, Any]:
    """The fitness of every pair among the first players. Rows are the UEs' side, and columns the BS's."""
    names = list(players)[:MAX_PLAYERS]
    episodes, sides = at_most(episodes, UE_SLOTS // len(names) ** 2), [players[name] for name in names]
    return {
        "players": names,
        "left_out": len(players) - len(names),
        "episodes": episodes.count,
        "fitness": [[estimate(fitness_of(episodes, Mix(ues, ues, bs))) for bs in sides] for ues in sides],
    }
