"""Mutual information between discrete samples, and the thesis's two measures of coordination."""

import torch
from torch import Tensor

from emergentmac.core.random import generator

MAX_CHANCE_SHARE = 0.9
"""If shuffled samples seem to share this much of the most they could, the sample is too small."""


def labels(vectors: Tensor) -> Tensor:
    """A small number for each vector along the last axis, equal only for equal vectors."""
    label = torch.zeros(vectors.shape[:-1], dtype=torch.int64, device=vectors.device)
    base, span = int(vectors.max()) + 1, 1
    for column in vectors.unbind(-1):
        if span * base >= 2**62:
            label, span = label.unique(return_inverse=True)[1], label.numel()
        label, span = label * base + column, span * base
    return label if span <= label.numel() else label.unique(return_inverse=True)[1]


def _surprisal(*samples: Tensor) -> Tensor:
    """-log2 of how often each sample's combination of values occurs."""
    label = labels(torch.stack(samples).movedim(0, -1))  # each sample stays in one piece in memory
    return -(label.flatten().bincount() / label.numel()).log2().take(label)


def pointwise_information(x: Tensor, y: Tensor) -> Tensor:
    """Bits per sample, whose mean estimates I(x; y); NaN if the sample is too small to tell.

    Counting overstates the information, by as much as shuffled samples seem to share. That is
    taken off in proportion to the uncertainty left, as in the adjusted mutual information, so
    independent samples give 0 and a function of the other variable gives its entropy.
    """
    of_x, of_y = _surprisal(x), _surprisal(y)
    most = torch.minimum(of_x.mean(), of_y.mean())
    if most == 0:
        return torch.zeros_like(of_x)
    counted = of_x + of_y - _surprisal(x, y)
    order = torch.randperm(y.numel(), generator=generator("shuffle", 0)).to(y.device)
    chance = of_x.mean() + of_y.mean() - _surprisal(x.flatten(), y.flatten()[order]).mean()
    if chance > MAX_CHANCE_SHARE * most:
        return torch.full_like(counted, torch.nan)
    return counted - chance * (most - counted.mean()) / (most - chance)


def coordination(dcm: Tensor, action: Tensor, offset: int = 0) -> Tensor:
    """IC: pointwise I(DCM that a UE reads; its action `offset` slots later). [B, T, U] -> [B, T - offset, U]."""
    return pointwise_information(dcm[:, : dcm.shape[1] - offset], action[:, offset:])


def responsiveness(ucm: Tensor, dcm: Tensor, offset: int = 0) -> Tensor:
    """IR: pointwise I(UCMs that the BS reads; its DCMs `offset` slots later). [B, T, U] -> [B, T - offset]."""
    return pointwise_information(labels(ucm[:, : ucm.shape[1] - offset]), labels(dcm[:, offset:]))
