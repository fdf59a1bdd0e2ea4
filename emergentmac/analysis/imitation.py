"""Lists of rules that imitate a record, grown one rule at a time."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from emergentmac.analysis.conditions import Condition, Search, holds
from emergentmac.analysis.facts import Record, commonest
from emergentmac.analysis.rules import Decision, Outcome, Rule, Tables, decide, first_units
from emergentmac.core.scenario import Spec

MAX_RULES = {"action": 7, "ucm": 7, "dcm": 10}
MAX_CONDITIONS = 4
MAX_CHOICES = 8
"""Only a part's commonest choices get rules of their own."""
MIN_GAIN = 0.0005
"""The share of a part's choices that a rule must put right."""
RULES_TRIED = 8
IDLE_ERRORS = 2
"""What a unit counts for, if it is wrongly left idle or granted."""
MAX_LEVEL = 32


def unit_masks(spec: Spec) -> Tensor:
    """The units that each action covers, a unit being adjacent RBs that always go together: bool [A, units]."""
    units: Tensor = spec.footprint.cpu().unique_consecutive(dim=1) > 0
    return units


def tables_of(played: Record, spec: Spec, dcms: int) -> Tables:
    """The record's commonest action for each DCM and UCM for each level, and the DCM that grants each run of units."""
    actions, level = played.responses(dcms), played.ue["level"].clamp(max=MAX_LEVEL)
    ucm, reports = played.meant("ucm"), [int(played.persistent.uplink)]
    for each in range(int(level.max()) + 1):
        reports.append(commonest(ucm[level == each], reports[-1]))
    while len(reports) > 2 and reports[-1] == reports[-2]:
        reports.pop()

    covers, dcm = unit_masks(spec)[actions], played.meant("dcm").flatten()
    idle = dcm[~covers[dcm].any(-1)]
    otherwise = {"action": 0, "ucm": reports[1], "dcm": commonest(idle, commonest(dcm))}
    units, popularity = torch.arange(covers.shape[1]), dcm.bincount(minlength=dcms) / (len(dcm) + 1)

    def widest_within(first: int, count: int) -> int:
        fits = covers.any(-1) & ~(covers & ((units < first) | (units >= first + count))).any(-1)
        return int(((covers.sum(-1) + popularity) * fits).argmax()) if fits.any() else otherwise["dcm"]

    sizes = range(len(units) + 1)
    grant = [[widest_within(first, count) for count in sizes] for first in sizes]
    size, first = (x[played.meant("dcm")] for x in (covers.sum(-1), covers.byte().argmax(-1)))
    by_ue, by_size = (int((first_units(size, way) == first)[size > 0].sum()) for way in (False, True))
    asked = _asked(played, spec, len(units))
    return Tables(actions, reports[1:], grant, covers.sum(-1).tolist(), otherwise, "ue", by_size > by_ue, asked)


def _asked(played: Record, spec: Spec, units: int) -> list[int]:
    """For each UCM, the units that three in four of its senders still need after their action, up to two bands."""
    footprint, ucm = spec.footprint.cpu(), played.meant("ucm")
    rbs = (played.ue["level"] - footprint.sum(-1)[played.chosen["action"]]).double()
    need = (rbs * units / max(1, footprint.shape[1])).ceil().clamp(0, 2 * units)
    senders = (need[ucm == symbol] for symbol in range(int(ucm.max()) + 1))
    return [int(each.quantile(0.25)) if len(each) else 0 for each in senders]


def _acknowledges(played: Record, tables: Tables) -> Tensor:
    """Where a DCM answers a decoded block, and is not read as usual. One symbol may serve as both grant and ACK."""
    decoded = played.bs.get("decoded", 0 * played.bs["dcm"]) > 0
    return decoded & (played.chosen["action"].roll(-1, 1) != tables.tensors["action"][played.meant("dcm")])


class Imitation:
    """One part of a record, and the search for rules that make the same choices.

    A grant counts as right if it has the right size, wherever it lies. Units left idle, or granted
    in excess, count as further errors: which of two like UEs is served matters less than that one is.
    """

    def __init__(self, played: Record, part: str, tables: Tables) -> None:
        self.part, self.tables, self.facts = part, tables, played.facts(part)
        self.wanted, self.matters = played.meant(part), played.matters(part)
        self.sizes = tables.tensors["size"]
        self.may_grant = ~_acknowledges(played, tables)
        self.size = self.sizes[self.wanted] * self.may_grant if part == "dcm" else 0 * self.wanted
        self.search = Search(self.facts)
        self.masks: dict[Rule, Tensor] = {}
        counts = self.wanted[self.matters].bincount(minlength=1)
        self.common = [value for value in counts.argsort(descending=True, stable=True).tolist() if counts[value]]

    def plain(self) -> list[Rule]:
        """Rules that make single choices, or use the UEs' tables where those stand for more than a few rules."""
        outcomes = [Outcome("choose", value) for value in self.common[:MAX_CHOICES]]
        return self._grow([], outcomes + [Outcome("look_up")] * (len(self.common) > 3 and self.part != "dcm"))

    def granting(self) -> list[Rule]:
        """Rules for a BS whose grants never overlap: first who is served, then what the others are sent."""
        grants = [Outcome("grant", size) for size in self.size.unique().tolist() if size]
        others = self.wanted[self.size == 0].unique().tolist()
        idle = [Outcome("choose", value) for value in self.common if value in others][:MAX_CHOICES]
        wanted, self.wanted = self.wanted, self.wanted.where(self.size > 0, self.tables.otherwise["dcm"])
        rules = self._grow([], grants + [Outcome("renew")] * (len(grants) > 1), MAX_RULES["dcm"] - len(idle[1:4]))
        self.wanted = wanted
        return self._grow(rules, idle)

    def serving_requests(self) -> list[list[Rule]]:
        """On a band, the plainest schedulers: one size, of the two that fill most of it, for those who report first."""
        units = self.size.flatten().bincount(self.size.flatten())
        sizes = [size for size in units.argsort(descending=True).tolist()[:2] if units[size] and self.tables.units > 1]
        grants = (Outcome("grant", size) for size in sizes)
        return [[Rule((Condition("ucm", ">=", 1),), grant), Rule((), grant)] for grant in grants]

    def serving_backlogs(self) -> list[list[Rule]]:
        """On a band, schedulers that grant what is asked for, up to a limit, and deal what is left to the others."""
        sizes = sorted({-(-self.tables.units * eighths // 8) for eighths in range(1, 9)})
        pairs = [(most, rest) for most in sizes for rest in sizes[:2] if self.tables.units > 1]
        return [[Rule((), Outcome("serve", most)), Rule((), Outcome("grant", rest))] for most, rest in pairs]

    def _errors(self, rules: Sequence[Rule]) -> float:
        decision = self._decide(rules)
        errors = float((~self._right(decision) & self.matters).sum())
        if self.part == "dcm":
            size = self.sizes.take(decision.choice) * (self.may_grant | (decision.granted > 0))
            errors += IDLE_ERRORS * float((size - self.size).sum(-1).abs().sum())
        return errors

    def _grow(self, rules: list[Rule], outcomes: Sequence[Outcome], most: int | None = None) -> list[Rule]:
        """Add the best rule, at the front or the back, until none is worth its place."""
        errors, price = self._errors(rules), MIN_GAIN * float(self.matters.sum())
        while outcomes and len(rules) < (most or MAX_RULES[self.part]):
            trials = [(self._errors(longer), longer) for longer in self._extensions(rules, outcomes)]
            fewer, longer = min(trials, key=lambda trial: trial[0] + price * _length(trial[1]) / 4)
            if errors - fewer <= price:
                break
            errors, rules = fewer, longer
        return rules

    def _decide(self, rules: Sequence[Rule]) -> Decision:
        for rule in rules:
            if rule not in self.masks:
                self.masks[rule] = holds(rule.when, self.facts)
        return decide(self.part, [(self.masks[rule], rule.then) for rule in rules], self.tables, self.facts)

    def _right(self, decision: Decision) -> Tensor:
        return torch.where(decision.granted > 0, decision.granted == self.size, decision.choice == self.wanted)

    def _extensions(self, rules: list[Rule], outcomes: Sequence[Outcome]) -> Iterator[list[Rule]]:
        """Lists with one more rule. The search takes each UE alone, so `_errors` has the last word."""
        now = self._decide(rules)
        right, room = self._right(now).float(), now.granted.sum(-1, keepdim=True) < self.tables.units
        lacking = (self.size - now.granted).sum(-1, keepdim=True).clamp(min=0)
        goals: dict[str, dict[Outcome, Tensor]] = {"overrule": {}, "add": {}, "fill": {}}
        for outcome in outcomes:
            value = self.tables.value(self.part, outcome, self.facts)
            gain = (((self.size if outcome.grants else self.wanted) == value).float() - right) * self.matters
            goals["overrule"][outcome], goals["add"][outcome] = gain, gain * now.open * (room | (not outcome.grants))
            if outcome.grants:
                goals["fill"][outcome] = (gain + lacking.clamp(max=value)) * (now.open & room)
        stacked = torch.stack([gain.flatten() for gains in goals.values() for gain in gains.values()])
        found = iter(self.search.narrow(stacked, MAX_CONDITIONS))
        for goal, gains in goals.items():
            promise = {Rule(when, outcome): gain for outcome in gains for when, gain in next(found).items()}
            for rule in sorted(promise, key=lambda rule: -promise[rule])[:RULES_TRIED]:
                yield [rule, *rules] if goal == "overrule" else [*rules, rule]


def _length(rules: Sequence[Rule]) -> int:
    return sum(len(rule.when) for rule in rules)
