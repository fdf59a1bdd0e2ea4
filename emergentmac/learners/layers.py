"""Layers that hold a population: one independent copy of their weights per member.

A batch's leading axis lists the first member's rows, then the second's, and so on.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

Generators = Sequence[torch.Generator]


def project(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Apply each member's matrix [P, in, out] and bias [P, 1, out] to its rows of `x` [B, ..., in]."""
    rows = x.reshape(len(weight), -1, x.shape[-1])
    return (rows.bmm(weight) if bias is None else bias.baddbmm(rows, weight)).view(*x.shape[:-1], -1)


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

    basis: Tensor

    def __init__(self, generators: Generators, inputs: int, *kinds: Tensor) -> None:
        super().__init__()
        features = torch.cat(kinds, dim=-1)
        self.register_buffer("basis", torch.cat([torch.eye(len(features)), features.T]), persistent=False)
        self.scores = Dense(generators, inputs, len(self.basis), gain=0.01)

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and bias of the one linear layer that this amounts to."""
        return self.scores.weight @ self.basis, self.scores.bias @ self.basis

    def forward(self, x: Tensor) -> Tensor:
        return project(x, *self.folded())


class Repeat(nn.Module):
    """Where messages stand, adds a score for picking the last one again, which sends nothing."""

    def __init__(self, generators: Generators, inputs: int, stands: bool) -> None:
        super().__init__()
        self.score = Dense(generators, inputs, 1, gain=0.01) if stands else None

    def forward(self, scores: Tensor, hidden: Tensor, last: Tensor, lean: Tensor | float = 0.0) -> Tensor:
        if self.score is None:
            return scores
        return scores.scatter_add(-1, last[..., None], self.score(hidden) + lean)


class SetTrunk(nn.Module):
    """Two layers on each UE's row, joined by the mean of all rows and by that of the rows after it.

    [B, U, F] -> [B, U, width], before the last activation. Its cost is linear in U.
    """

    def __init__(self, generators: Generators, inputs: int, width: int) -> None:
        super().__init__()
        self.first = Dense(generators, inputs, width)
        self.own = Dense(generators, width, width, gain=1.0)
        self.everyone = Dense(generators, width, width, gain=0.7)
        self.later = Dense(generators, width, width, gain=0.7)

    def forward(self, rows: Tensor) -> Tensor:
        hidden = self.first(rows).relu()
        running = hidden.cumsum(1)
        total, ues = running[:, -1:], rows.shape[1]
        after = (total - running) / torch.arange(ues - 1, -1, -1, device=rows.device).clamp(min=1)[:, None]
        joined: Tensor = self.own(hidden) + self.everyone(total / ues) + self.later(after)
        return joined


def before(features: Tensor) -> Tensor:
    """For each UE, the sum over the UEs before it: [B, U, E]."""
    return features.cumsum(1) - features
