"""UEs transmit on a run of adjacent RBs (thesis, chapter 4). Action RIV + 1 is that run."""

import torch
from torch import Tensor

from emergentmac.radio.allocation import run_footprints, run_numbers
from emergentmac.scenarios.grid import Grid


class Contiguous(Grid):
    def lay_out(self) -> tuple[Tensor, Tensor]:
        self.units = [1] * self.settings.M
        self.runs = run_numbers(self.settings.M).to(self.device)
        by_start_and_length = self.runs[:, 1:]
        return run_footprints(self.settings.M), torch.stack([0 * by_start_and_length, by_start_and_length])

    def number(self, owned: Tensor) -> Tensor:
        return self.runs[owned.byte().argmax(-1), owned.sum(-1)]
