"""Layers that hold a population: one independent copy of their weights per member.

A batch's leading axis lists the first member's rows, then the second's, and so on.
"""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor, nn

Generators = Sequence[torch.Generator]

NARROW = 16
"""Along an axis shorter than this, products and softmaxes are up to ten times faster if it comes first in memory."""


def project(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Apply each member's matrix [P, in, out] to its rows of `x` [B, ..., in], in the precision of `x`.

    `bias` is [P, 1, out], or has a row for each of `x`.
    """
    members, inputs, outputs = weight.shape
    if weight.dtype != x.dtype:
        weight, bias = weight.to(x.dtype), None if bias is None else bias.to(x.dtype)
    if members == 1:
        rows, weight = x.reshape(-1, inputs), weight.view(inputs, outputs)
        if outputs < NARROW:
            left = weight.T.contiguous()
            result = (left.mm(rows.T) if bias is None else bias.reshape(-1, outputs).T.addmm(left, rows.T)).T
        else:
            result = rows.mm(weight) if bias is None else bias.reshape(-1, outputs).addmm(rows, weight)
    else:
        rows = x.reshape(members, -1, inputs)
        result = rows.bmm(weight) if bias is None else bias.reshape(members, -1, outputs).baddbmm(rows, weight)
    return result.view(*x.shape[:-1], outputs)


def over_options(normalise: Callable[[Tensor, int], Tensor], logits: Tensor) -> Tensor:
    """`torch.softmax` or `torch.log_softmax` along the last axis."""
    if logits.shape[-1] < NARROW:
        return normalise(logits.movedim(-1, 0), 0).movedim(0, -1)
    return normalise(logits, -1)


def look_up(table: Tensor, index: Tensor) -> Tensor:
    """Rows of a table [rows, E], or of each member's own [P, rows, E], for an `index` [B, ...]."""
    if table.dim() == 3 and len(table) > 1:
        first = table.shape[1] * torch.arange(len(table), device=index.device)[:, None]
        index = (index.view(len(table), -1) + first).view_as(index)
    return table.flatten(0, -2).index_select(0, index.flatten()).view(*index.shape, table.shape[-1])


def marks(index: Tensor, kinds: int) -> Tensor:
    """One-hot floats, without the range check by which torch's `one_hot` may wait for the device."""
    return torch.zeros(*index.shape, kinds, device=index.device).scatter_(-1, index[..., None], 1.0)


def per_member(start: Tensor, members: int) -> nn.Parameter:
    """A parameter that starts the same for every member."""
    return nn.Parameter(start.expand(members, *start.shape).clone())


class Dense(nn.Module):
    """A linear layer. Each member's orthogonal start comes from its own generator."""

    def __init__(self, generators: Generators, inputs: int, outputs: int, gain: float = 1.4) -> None:
        super().__init__()
        starts = [nn.init.orthogonal_(torch.empty(inputs, outputs), gain, generator=member) for member in generators]
        self.weight = nn.Parameter(torch.stack(starts))
        self.bias = per_member(torch.zeros(1, outputs), len(generators))

    def forward(self, x: Tensor) -> Tensor:
        return project(x, self.weight, self.bias)


class OptionHead(nn.Module):
    """A score for each option: its own, plus one for each of its features.

    What is learned about one allocation thus carries to those that share RBs, or a length, with it.
    """

    def __init__(self, generators: Generators, inputs: int, features: Tensor) -> None:
        super().__init__()
        self.scores = Dense(generators, inputs, sum(features.shape[-2:]), gain=0.01)

    def folded(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The weight and bias of the one linear layer that this amounts to, for features [(P,) options, E]."""
        options = features.shape[-2]
        weight, bias = (
            x[..., :options] + x[..., options:] @ features.mT for x in (self.scores.weight, self.scores.bias)
        )
        return weight, bias

    def forward(self, x: Tensor, features: Tensor) -> Tensor:
        return project(x, *self.folded(features))


class Repeat(nn.Module):
    """Where messages are semi-persistent, adds a score for picking the last one again, which sends nothing."""

    def __init__(self, generators: Generators, inputs: int, persists: bool) -> None:
        super().__init__()
        self.score = Dense(generators, inputs, 1, gain=0.01) if persists else None

    def forward(self, scores: Tensor, hidden: Tensor, last: Tensor, bias: Tensor | float = 0.0) -> Tensor:
        if self.score is None:
            return scores
        return scores.scatter_add(-1, last[..., None], self.score(hidden) + bias)


class SetTrunk(nn.Module):
    """Two layers on each UE's row, joined by the mean of all rows and by the mean, or `maximum`, of those after it.

    [B, U, F] -> [B, U, width], before the last activation. A maximum does not thin out among many idle UEs.
    """

    def __init__(self, generators: Generators, inputs: int, width: int, maximum: bool = False) -> None:
        super().__init__()
        self.maximum = maximum
        self.first = Dense(generators, inputs, width)
        self.own = Dense(generators, width, width, gain=1.0)
        self.everyone = Dense(generators, width, width, gain=0.7)
        self.later = Dense(generators, width, width, gain=0.7)

    def forward(self, rows: Tensor) -> Tensor:
        """With the UEs' axis outermost, each mean is one long product, which beats a running sum."""
        members, ues = len(self.first.weight), rows.shape[1]
        by_ue = rows.view(members, -1, *rows.shape[1:]).transpose(1, 2)
        hidden: Tensor = self.first(by_ue.reshape(members, -1, rows.shape[-1])).relu()
        stacked, width = hidden.reshape(members, ues, -1), hidden.shape[-1]
        of_all, of_later = _means(members, ues, rows.device)
        everyone = of_all.bmm(stacked).view(members, -1, width)
        later = (_later_maxima(stacked) if self.maximum else of_later.bmm(stacked)).view(members, -1, width)
        common: Tensor = self.everyone(everyone) + (self.own.bias + self.later.bias)
        joined = hidden.bmm(self.own.weight).baddbmm_(later, self.later.weight)
        return (joined.view(members, ues, -1, width) + common[:, None]).transpose(1, 2).reshape(-1, ues, width)


def _later_maxima(rows: Tensor) -> Tensor:
    """For each UE, the greatest of the rows after it, which are not negative: [P, U, N]."""
    maxima = [torch.zeros_like(rows[:, 0])]
    for row in rows.unbind(1)[:0:-1]:
        maxima.append(maxima[-1] + (row - maxima[-1]).relu())  # `torch.maximum` has a slower gradient
    return torch.stack(maxima[::-1], dim=1)


@cache
@torch.inference_mode(False)
def _means(members: int, ues: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Matrices that take the mean of all rows, and for each UE that of the rows after it."""
    later = torch.ones(members, ues, ues, device=device).triu(1)
    return torch.full((members, 1, ues), 1 / ues, device=device), later / later.sum(-1, keepdim=True).clamp(min=1)


def before(features: Tensor) -> Tensor:
    """For each UE, the sum over the UEs before it: [B, U, E]."""
    return features.cumsum(1) - features
