"""Sharing out a band: which grants a vocabulary can name, and the split that is worth most.

A grant is a run of units. Schedulers choose only its size: grants are then laid side by side, the
largest first, so they never overlap, and few pairs of a start and a size need a symbol.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

IMPOSSIBLE = -1e30
IDLE_UNIT = -30.0
"""Added to a split for each unit that it leaves idle, since a spare grant costs nothing."""

Reduce = Callable[[Tensor, int], Tensor]


@dataclass(frozen=True)
class GrantTable:
    """The grants that a downlink vocabulary names. A choice is an index into `sizes`, int64 [B, U]."""

    sizes: Tensor  # int64 [K], in units, rising from 0
    symbols: Tensor  # int64 [K, units + 1]: the DCM for a size and a first unit
    actions: Tensor  # int64 [V_DCM]: what each DCM grants; nothing, if it is spare

    @classmethod
    def of(cls, runs: Tensor, symbols: int) -> "GrantTable":
        """From the action for each first unit and size, int64 [units + 1, units + 1], and V_DCM.

        Where every action has a symbol, a grant's symbol is the number of its action.
        """
        units, table = len(runs) - 1, runs.cpu().tolist()
        sizes = [0, *nameable_sizes(units, symbols)]
        book = torch.zeros(len(sizes), units + 1, dtype=torch.int64)
        actions = torch.zeros(symbols, dtype=torch.int64)
        count = max(map(max, table)) + 1
        if count <= symbols:
            actions[:count] = torch.arange(count)
        for number, (first, size) in enumerate(layouts(units, sizes[1:]), start=1):
            symbol = table[first][size] if count <= symbols else number
            book[sizes.index(size), first], actions[symbol] = symbol, table[first][size]
        return cls(*(x.to(runs.device) for x in (torch.tensor(sizes), book, actions)))

    @property
    def units(self) -> int:
        return self.symbols.shape[1] - 1

    def lay_out(self, choice: Tensor) -> Tensor:
        """Each UE's DCM. The sizes chosen must fit the band together."""
        own = self.sizes.take(choice)
        taken = own.new_zeros(*own.shape, len(self.sizes)).scatter(-1, choice[..., None], own[..., None]).cumsum(1)
        by_size = taken[:, -1]
        by_larger = by_size.sum(-1, keepdim=True) - by_size.cumsum(-1)
        first = by_larger.gather(-1, choice) + taken.gather(-1, choice[..., None])[..., 0] - own
        return self.symbols[choice, first]

    def remainders(self, bids: Tensor, reduce: Reduce) -> Tensor:
        """What the UEs after each one make of the units that it leaves them: [B, U, units + 1].

        `bids` [B, U, K] is what each size is worth to each UE. With `torch.amax` those UEs choose best.
        With `soft_maximum` all their splits count, each with odds of exp(its sum of bids).
        """
        left = torch.arange(self.units + 1, device=bids.device)[:, None]
        after = (left - self.sizes + 1).clamp(min=0).flatten()  # row 0 is for a size that does not fit
        worths = [(IDLE_UNIT * left).expand(-1, len(bids))]
        for bid in reversed(bids.permute(1, 2, 0).contiguous().unbind()[1:]):  # the batch last, so that sums vectorise
            later = pad(worths[-1], (0, 0, 1, 0), value=IMPOSSIBLE).index_select(0, after)
            worths.append(reduce(later.view(len(left), *bid.shape) + bid, 1))
        return torch.stack(worths[::-1]).permute(2, 0, 1)

    def options(self, bids: Tensor, remainders: Tensor, left: Tensor) -> Tensor:
        """What each of a UE's choices is worth with all that follows it, given the units left [B, U]: [B, U, K]."""
        after = left[..., None] - self.sizes
        return (bids + remainders.gather(-1, after.clamp(min=0))).masked_fill(after < 0, IMPOSSIBLE)

    def split(self, bids: Tensor, reduce: Reduce, pick: Callable[[Tensor], Tensor]) -> Tensor:
        """Each UE's choice in turn. `pick` maps the worths of its options [B, 1, K] to one of them [B, 1]."""
        left, picks = torch.full_like(bids[:, :1, 0], self.units, dtype=torch.int64), []
        for own, later in zip(bids.split(1, dim=1), self.remainders(bids, reduce).split(1, dim=1), strict=True):
            picks.append(pick(self.options(own, later, left)))
            left = left - self.sizes.take(picks[-1])
        return torch.cat(picks, dim=1)

    def best(self, bids: Tensor) -> Tensor:
        """The choices with the greatest sum of bids."""
        return self.split(bids, torch.amax, lambda worths: worths.argmax(-1))

    def logits(self, bids: Tensor, choice: Tensor) -> Tensor:
        """What `split` picks from under `soft_maximum`, given the choices that it made: [B, U, K]."""
        own = self.sizes.take(choice)
        return self.options(bids, self.remainders(bids, soft_maximum), self.units - own.cumsum(1) + own)


def report_step(reach: Tensor | float, rbs: int, ues: int, symbols: int) -> Tensor:
    """The RBs that each step of a report counts, at least 1, if the top UCM stands for `reach` fair shares."""
    return torch.as_tensor(reach * max(1, rbs / ues) / max(1, symbols - 1)).clamp(min=1)


def soft_maximum(worths: Tensor, axis: int) -> Tensor:
    """`torch.logsumexp`, but five times as fast here: `exp` is slow wherever it underflows."""
    top = worths.detach().amax(axis, keepdim=True)
    gaps = worths - top
    gaps.detach().clamp_(min=-40)
    return gaps.exp_().sum(axis).log() + top.squeeze(axis)


def layouts(units: int, sizes: Iterable[int]) -> list[tuple[int, int]]:
    """Every first unit and size that occurs when grants of these sizes are laid out, the largest first."""
    firsts, found = {0}, []
    for size in sorted(sizes, reverse=True):
        firsts = {start for first in firsts for start in range(first, units + 1, size)}
        found += [(first, size) for first in sorted(firsts) if first + size <= units]
    return found


def nameable_sizes(units: int, symbols: int) -> list[int]:
    """The sizes that a vocabulary can name: the whole band, its halves and so on, then the rest from the smallest."""
    sizes: list[int] = []
    for size in dict.fromkeys([*(units >> halvings for halvings in range(units.bit_length())), *range(1, units)]):
        if len(layouts(units, [*sizes, size])) < symbols:
            sizes.append(size)
    return sorted(sizes)
