"""Tests on facts, and a search for the few that together pick out some rows."""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from emergentmac.analysis.facts import SYMBOLS, Facts

TESTS = {"=": operator.eq, "!=": operator.ne, ">=": operator.ge, "<=": operator.le}
MAX_VALUES = 12
"""Of one fact, the most values or thresholds that are tried."""


class Condition(NamedTuple):
    fact: str
    test: str
    value: float

    def __str__(self) -> str:
        return f"{self.fact} {self.test} {self.value:g}"


Conditions = tuple[Condition, ...]


def holds(conditions: Sequence[Condition], facts: Facts) -> Tensor:
    """Where all the conditions hold: bool, in the shape of a fact."""
    masks = [TESTS[test](facts[fact], value) for fact, test, value in conditions]
    return reduce(operator.and_, masks) if masks else torch.ones_like(facts["dcm"], dtype=torch.bool)


def in_words(conditions: Sequence[Condition]) -> str:
    return " and ".join(map(str, conditions)) or "always"


def _tests_of(fact: str, column: Tensor) -> Iterator[Condition]:
    values, counts = column.unique(return_counts=True)
    if len(values) == 2 and not column.is_floating_point():
        yield from (Condition(fact, "=", value) for value in values.tolist())
        return
    name = fact.partition("[")[0]
    if not column.is_floating_point():
        first = values[counts.argsort(descending=True, stable=True)] if name in SYMBOLS else values[values < MAX_VALUES]
        for value in first[:MAX_VALUES].tolist():
            yield from (Condition(fact, "=", value), Condition(fact, "!=", value))
    if name not in ("action", "dcm") and len(values) > 1:
        quantiles = torch.searchsorted(counts.cumsum(0), torch.arange(MAX_VALUES) * len(column) // MAX_VALUES)
        small = values[:0] if column.is_floating_point() else values[values < MAX_VALUES]
        for value in torch.cat([small, values[quantiles]]).unique().tolist():
            short = float(f"{value:.3g}") if column.is_floating_point() else value
            yield from (Condition(fact, ">=", short), Condition(fact, "<=", short))


class Search:
    """Every distinct condition on some facts, and where each holds. Facts of this slot come first, and win ties."""

    def __init__(self, facts: Facts) -> None:
        found: dict[bytes, tuple[Condition, Tensor]] = {}
        for fact in sorted(facts, key=lambda name: ("[" in name, "." in name)):
            column = facts[fact].flatten()
            for condition in _tests_of(fact, column):
                mask = holds([condition], {fact: column})
                found.setdefault(mask.numpy().tobytes(), (condition, mask))
        self.conditions = [condition for condition, _ in found.values()]
        self.masks = torch.stack([mask for _, mask in found.values()]).float()  # [conditions, rows]

    def narrow(self, gains: Tensor, depth: int) -> list[dict[Conditions, float]]:
        """For each row of `gains` [goals, rows], conjunctions of up to `depth` conditions, with the gain they cover.

        Each goal is searched twice, a condition at a time. One search takes the most gain above the average, which
        finds broad rules. The other divides that by the root of the rows covered, which finds rare but sure ones.
        """
        goals, masks = len(gains), self.masks.T
        found: list[dict[Conditions, float]] = [{(): total} for total in gains.sum(-1).tolist()]
        gains, paths = gains.repeat(2, 1), [Conditions()] * (2 * goals)
        for _ in range(depth):
            weights = gains.abs()
            covered, rows = (torch.cat([gains, weights]) @ masks).chunk(2)
            average = (gains.sum(-1) / weights.sum(-1).clamp(min=1)).clamp(max=0)[:, None]
            above = covered - average * rows
            above[goals:] = above[goals:].where(average[goals:] == 0, above[goals:] / rows[goals:].clamp(min=1).sqrt())
            best = above.argmax(-1)
            gains = gains * self.masks[best]
            narrower = (rows.gather(-1, best[:, None])[:, 0] < weights.sum(-1)).tolist()
            for row, (index, total) in enumerate(zip(best.tolist(), gains.sum(-1).tolist(), strict=True)):
                if narrower[row]:
                    paths[row] = (*paths[row], self.conditions[index])
                    found[row % goals][paths[row]] = total
        return found
