"""Objectives over the UEs' shares: float [B, U], what each has received in units of a fair share."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from emergentmac.scenarios.settings import JfiSettings, RewardSettings


def geomean(shares: Tensor) -> Tensor:
    return shares.log().mean(-1).exp()


def jain(shares: Tensor) -> Tensor:
    """Jain's fairness index; 0 when nobody has anything."""
    return shares.mean(-1).square() / shares.square().mean(-1).clamp(min=1e-30)


class Objective(ABC):
    """A function of the shares that doubles when they do."""

    def __init__(self, settings: RewardSettings) -> None:
        self.settings = settings

    @abstractmethod
    def value(self, shares: Tensor) -> Tensor:
        """The objective as it is reported: [B]."""

    def potential(self, shares: Tensor) -> Tensor:
        """Each UE's part of the objective: [B, U].

        A slot's reward is the change in it. Here `shares` add up over slots, one per slot being fair.
        """
        return (self.value(shares) / shares.shape[-1])[:, None].expand_as(shares)

    def prices(self, shares: Tensor) -> Tensor:
        """Weights w such that w . y >= value(y) for every y, as tight as possible at `shares`: [B, U]."""
        with torch.enable_grad():
            point = shares.detach().requires_grad_()
            return torch.autograd.grad(self.concave(point).sum(), point)[0]

    def concave(self, shares: Tensor) -> Tensor:
        """The least concave function that is nowhere under the objective."""
        return self.value(shares)


class Goodput(Objective):
    def value(self, shares: Tensor) -> Tensor:
        return shares.mean(-1)

    def potential(self, shares: Tensor) -> Tensor:
        return shares / shares.shape[-1]


class Geomean(Objective):
    def value(self, shares: Tensor) -> Tensor:
        return geomean(shares)


class Minimum(Objective):
    SHARPNESS = 12

    def value(self, shares: Tensor) -> Tensor:
        return shares.amin(-1)

    def potential(self, shares: Tensor) -> Tensor:
        """A power mean, which is near the minimum but also pays for the next worst UE."""
        soft = (-self.SHARPNESS * shares.log1p()).logsumexp(-1, keepdim=True).div(-self.SHARPNESS).exp()
        return (soft / shares.shape[-1]).expand_as(shares)

    def prices(self, shares: Tensor) -> Tensor:
        return (-self.SHARPNESS * shares.log()).softmax(-1)


class Jfi(Objective):
    settings: JfiSettings

    def value(self, shares: Tensor) -> Tensor:
        return jain(shares).pow(self.settings.exponent) * shares.mean(-1)

    def concave(self, shares: Tensor) -> Tensor:
        """The objective is mean x (1 + r^2)^-exponent, for r = s.d. / mean; a chord replaces its convex tail."""
        ues, mean = shares.shape[-1], shares.mean(-1)
        if ues == 1:
            return mean
        grid = torch.linspace(0, (ues - 1) ** 0.5, 2000, device=shares.device)
        curve = (1 + grid.square()).pow(-self.settings.exponent)
        slope = ((curve[:-1] - curve[-1]) / (grid[-1] - grid[:-1])).max(0)
        spread = (shares.var(-1, correction=0) / mean.square() + 1e-12).sqrt()
        chord = mean * (curve[-1] + slope.values * (grid[-1] - spread))
        return torch.where(spread < grid[slope.indices], self.value(shares), chord)
