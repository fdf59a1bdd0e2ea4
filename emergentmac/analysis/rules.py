"""A protocol made of three short lists of rules: for a UE's action, its UCM and the BS's DCMs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import torch
from torch import Tensor

from emergentmac.analysis.conditions import Condition, Conditions, holds, in_words
from emergentmac.analysis.facts import Facts, Memory, Persistence
from emergentmac.analysis.wording import action_name, table_in_words
from emergentmac.core.protocol import UNSENT, BsFrame, Protocol, UeFrame, Vocabulary, unless_zero
from emergentmac.core.random import Draws
from emergentmac.core.scenario import Scenario
from emergentmac.scenarios.grid import Grid

PARTS = ("action", "ucm", "dcm")


class Outcome(NamedTuple):
    """What a rule does: `choose` an action or symbol, or `look_up` one in the part's table.

    The BS may also `grant` so many units of the band, `renew` a UE's last grant at the same size, or `serve`
    a UE with what its UCM asks for, less its last grant, up to so many units.
    """

    kind: Literal["choose", "look_up", "grant", "renew", "serve"]
    value: int = 0

    @property
    def grants(self) -> bool:
        return self.kind in ("grant", "renew", "serve")


class Rule(NamedTuple):
    when: Conditions
    then: Outcome


@dataclass(frozen=True)
class Tables:
    """What outcomes refer to."""

    action: list[int]  # by the DCM in force
    ucm: list[int]  # by buffer level, the last standing for all above
    grant: list[list[int]]  # the DCM, by first unit and number of units
    size: list[int]  # the units that each DCM grants
    otherwise: dict[str, int]  # each part's choice where no rule applies
    order: str = "ue"  # the fact by which the BS serves UEs, lowest first; highest first after a "-"
    largest_first: bool = False  # how grants are laid side by side; otherwise by UE
    asked: list[int] = field(default_factory=list)  # the units that each UCM asks for

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        return {name: torch.tensor(getattr(self, name)) for name in ("action", "ucm", "grant", "size", "asked")}

    @property
    def units(self) -> int:
        return len(self.grant) - 1

    def value(self, part: str, outcome: Outcome, facts: Facts) -> Tensor | int:
        """The choice that an outcome makes, or the units that it grants."""
        if outcome.kind in ("choose", "grant"):
            return outcome.value
        if outcome.kind == "serve":
            asked, size = (self.tensors[name].to(facts["ucm"].device) for name in ("asked", "size"))
            return (asked[facts["ucm"].clamp(max=len(asked) - 1)] - size[facts["dcm"]]).clamp(0, outcome.value)
        table, key = self.tensors["size" if part == "dcm" else part], facts["level" if part == "ucm" else "dcm"]
        return table.to(key.device)[key.clamp(max=len(table) - 1)]

    def queue(self, facts: Facts) -> Tensor:
        """The UEs in the order in which the BS serves them."""
        return facts[self.order.lstrip("-")].argsort(dim=-1, descending=self.order.startswith("-"), stable=True)


class Decision(NamedTuple):
    """Each: [..., U]."""

    choice: Tensor
    granted: Tensor  # units
    open: Tensor  # bool: no rule applied


def _ahead(units: Tensor, queue: Tensor | None) -> Tensor:
    """The units of the UEs ahead of each, in a queue or else by number."""
    return (units.cumsum(-1) if queue is None else units.scatter(-1, queue, units.gather(-1, queue).cumsum(-1))) - units


def first_units(granted: Tensor, largest_first: bool) -> Tensor:
    """Where each UE's grant starts, if they lie side by side."""
    return _ahead(granted, granted.argsort(dim=-1, descending=True, stable=True) if largest_first else None)


def decide(part: str, rules: Sequence[tuple[Tensor, Outcome]], tables: Tables, facts: Facts) -> Decision:
    """Apply rules, each given as where it holds and its outcome. A UE gets the first that applies to it.

    A grant goes to the UEs in turn, and applies only while units are left. Grants are laid side by side.
    """
    choice, granted = torch.full_like(facts["dcm"], tables.otherwise[part]), torch.zeros_like(facts["dcm"])
    still_open = torch.ones_like(choice, dtype=torch.bool)
    left: Tensor | int = tables.units
    queue = tables.queue(facts) if part == "dcm" and tables.order != "ue" else None
    for mask, outcome in rules:
        applies, value = mask & still_open, tables.value(part, outcome, facts)
        if outcome.grants:
            asked = applies * value
            given = torch.minimum(asked, (left - _ahead(asked, queue)).clamp_(min=0))
            granted, applies, left = granted + given, given > 0, left - given.sum(-1, keepdim=True)
        else:
            choice = torch.where(applies, value, choice)
        still_open = still_open ^ applies
    if isinstance(left, Tensor):
        symbols = tables.tensors["grant"].to(choice.device)[first_units(granted, tables.largest_first), granted]
        choice = symbols.where(granted > 0, choice)
    return Decision(choice, granted, still_open)


@dataclass
class Rules(Protocol):
    """Runs like any other protocol. `as_json` and `from_json` keep all of it."""

    vocabulary: Vocabulary
    persistent: Persistence
    tables: Tables
    lists: Mapping[str, Sequence[Rule]]

    def __len__(self) -> int:
        return sum(map(len, self.lists.values()))

    def reset(self, draws: Draws) -> None:
        self.at_ue, self.at_bs = Memory(self.persistent), Memory(self.persistent)

    def ue(self, frame: UeFrame) -> tuple[Tensor, Tensor]:
        facts = self.at_ue.ue(frame)
        return self.choose("action", facts), self._say("ucm", facts, self.persistent.uplink)

    def bs(self, frame: BsFrame) -> Tensor:
        return self._say("dcm", self.at_bs.bs(frame), self.persistent.downlink)

    def choose(self, part: str, facts: Facts) -> Tensor:
        return decide(part, [(holds(when, facts), then) for when, then in self.lists[part]], self.tables, facts).choice

    def _say(self, part: str, facts: Facts, persistent: bool) -> Tensor:
        symbol = self.choose(part, facts)
        if persistent and not self.persistent.resend:
            return symbol.masked_fill(symbol == facts[part], UNSENT)
        return unless_zero(symbol)

    def text(self, scenario: Scenario[Any]) -> dict[str, list[str]]:
        """Each part's rules, then what it does otherwise."""
        return {
            part: [f"{'if ' * bool(when)}{in_words(when)}: {self._words(scenario, part, then)}" for when, then in rules]
            + [f"otherwise: {self._words(scenario, part, Outcome('choose', self.tables.otherwise[part]))}"]
            for part, rules in self.lists.items()
        }

    def _words(self, scenario: Scenario[Any], part: str, outcome: Outcome) -> str:
        if outcome.kind == "choose":
            return action_name(scenario, outcome.value) if part == "action" else f"send {outcome.value}"
        if outcome.kind == "look_up":
            report = f"send {table_in_words(self.tables.ucm, 'at level', len(self.tables.ucm) - 1)}"
            return report if part == "ucm" else "do what the DCM stands for"
        if outcome.kind == "renew":
            return "grant as much as before, or what is left"
        if self.tables.units == 1:
            return f"grant (send {self.tables.grant[0][1]}), unless another UE has it"
        unit = "RB" if isinstance(scenario, Grid) and max(scenario.units) == 1 else "RB group"
        size = f"{outcome.value} {unit}{'s' * (outcome.value > 1)}"
        if outcome.kind == "serve":
            asked = table_in_words(self.tables.asked, "for UCM")
            return f"grant what the UE asks for ({asked}) less its last grant, up to {size}"
        return f"grant {size}, or what is left"

    def as_json(self) -> dict[str, Any]:
        return {
            "vocabulary": {"downlink": self.vocabulary.downlink, "uplink": self.vocabulary.uplink},
            "stands": self.persistent._asdict(),
            "tables": asdict(self.tables),
            "lists": {
                part: [{"when": [list(each) for each in when], "then": list(then)} for when, then in rules]
                for part, rules in self.lists.items()
            },
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        lists = {
            part: [Rule(tuple(Condition(*each) for each in rule["when"]), Outcome(*rule["then"])) for rule in rules]
            for part, rules in data["lists"].items()
        }
        return cls(Vocabulary(**data["vocabulary"]), Persistence(**data["stands"]), Tables(**data["tables"]), lists)
