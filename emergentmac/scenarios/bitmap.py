"""UEs transmit on any set of RB groups (thesis, chapter 5). An action is that set's bitmap."""

import torch
from torch import Tensor

from emergentmac.radio.allocation import bitmap_footprints
from emergentmac.scenarios.grid import Grid
from emergentmac.scenarios.settings import BitmapSettings


class Bitmap(Grid):
    settings: BitmapSettings

    def lay_out(self) -> tuple[Tensor, Tensor]:
        self.units = self.settings.groups
        footprint = bitmap_footprints(self.units)
        return footprint, torch.arange(len(footprint)).reshape([2] * len(self.units))

    def number(self, owned: Tensor) -> Tensor:
        return (owned.long() << torch.arange(len(self.units), device=owned.device)).sum(-1)
