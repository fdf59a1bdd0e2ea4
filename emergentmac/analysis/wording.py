"""Actions in words. RBs are numbered from 0."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from emergentmac.core.scenario import Scenario
from emergentmac.scenarios.grid import Grid
from emergentmac.scenarios.slotted import DELETE, TRANSMIT, Slotted


def spans(numbers: Sequence[int], highest: int | None = None) -> str:
    """Ascending numbers as `1, 3-5`. A span that reaches the `highest` is open-ended."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    ends = (" or more" if run[-1] == highest else f"-{run[-1]}" if run[1:] else "" for run in runs)
    return ", ".join(f"{run[0]}{end}" for run, end in zip(runs, ends, strict=True))


def table_in_words(table: Sequence[int], key: str, highest: int | None = None) -> str:
    """Each value with its places, as `5 at level 0; 7 at level 1-3`."""
    places = {value: [place for place, each in enumerate(table) if each == value] for value in table}
    return "; ".join(f"{value} {key} {spans(each, highest)}" for value, each in places.items())


def _rbs(scenario: Grid, action: int) -> str:
    rbs = scenario.spec.footprint[action].nonzero().flatten().tolist()
    return f"RB{'s' * (len(rbs) > 1)} {spans(rbs)}"


def action_name(scenario: Scenario[Any], action: int) -> str:
    if action == 0:
        return "wait"
    if isinstance(scenario, Grid):
        return f"transmit on {_rbs(scenario, action)}"
    known = {TRANSMIT: "transmit", DELETE: "delete"} if isinstance(scenario, Slotted) else {}
    return known.get(action, f"take action {action}")


def order_name(scenario: Scenario[Any], action: int) -> str:
    """What to call a DCM that makes a UE take this action."""
    if action == 0:
        return "no grant"
    if isinstance(scenario, Grid):
        return f"grant of {_rbs(scenario, action)}"
    name = action_name(scenario, action)
    return "grant" if name == "transmit" else f"order to {name}"
