"""MAPPO for a BS that bids for grants."""

from torch import Tensor

from emergentmac.learners.mappo import Mappo

LEVEL_WEIGHT = 0.01
"""Of the critic's plain error, which only keeps its values in range."""


class Knapsack(Mappo):
    def value_loss(self, error: Tensor) -> Tensor:
        """Advantages are the team's, less their group's mean, so the critic is fitted to just those differences."""
        return self.less_group_mean(error.sum(-1)).square().mean() + LEVEL_WEIGHT * error.square().mean()
