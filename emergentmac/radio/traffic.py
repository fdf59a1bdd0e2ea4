"""Bernoulli arrivals, and the SDU size that loads a grid."""

from torch import Tensor

from emergentmac.radio.link import RES_PER_RB


def arrival_rates(uniform: Tensor, p_a: float, spread: float) -> Tensor:
    """Rates spread evenly within the share `spread` of `p_a`, either way."""
    return p_a * (1 + spread * (2 * uniform - 1))


def sdu_bits(density: float, ues: int, rbs: int, p_a: float, eta_ref: float) -> int:
    """The SDU size at which the mean arrivals fill the share `density` of the grid."""
    return max(1, round(density * rbs * RES_PER_RB * eta_ref / (ues * p_a)))
