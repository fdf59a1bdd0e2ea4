"""Path loss, noise and fading of a flat uplink channel in one cell."""

import math

import torch
from torch import Tensor

HEIGHT_GAP_M = 10.0 - 1.5  # BS and UE antennas in 3GPP UMi
LIGHT_M_PER_S = 299_792_458.0
SUBCARRIERS_PER_RB = 12


def ring_distance_m(uniform: Tensor, inner_m: float, outer_m: float) -> Tensor:
    """Ground distances spread evenly over the area of a ring."""
    return (inner_m**2 + uniform * (outer_m**2 - inner_m**2)).sqrt()


def pathloss_db(ground_m: Tensor, carrier_ghz: float) -> Tensor:
    """3GPP TR 38.901, UMi street canyon, NLOS. The line-of-sight floor is not modelled."""
    return 22.4 + 35.3 / 2 * (ground_m.square() + HEIGHT_GAP_M**2).log10() + 21.3 * math.log10(carrier_ghz)


def noise_dbm(numerology: int, noise_figure_db: float) -> float:
    """Thermal noise in one RB."""
    return -174 + 10 * math.log10(SUBCARRIERS_PER_RB * 15e3 * 2**numerology) + noise_figure_db


def shadowing_db(uniform: Tensor, sigma_db: float) -> Tensor:
    """Log-normal shadowing, by inversion."""
    return sigma_db * math.sqrt(2) * (2 * uniform.clamp(min=1e-7) - 1).erfinv()


def rayleigh_gain(uniform: Tensor) -> Tensor:
    """|h|^2 for h ~ CN(0, 1), by inversion."""
    return -(-uniform).log1p()


def jakes_turns(uniform: Tensor, speed_kmh: float, carrier_ghz: float, slot_ms: float) -> Tensor:
    """Radians by which each of N paths turns in a slot; path n comes from the n-th sector. [..., N]."""
    paths = uniform.shape[-1]
    doppler_hz = speed_kmh / 3.6 * carrier_ghz * 1e9 / LIGHT_M_PER_S
    angle = 2 * math.pi * (torch.arange(paths, device=uniform.device) + uniform) / paths
    return 2 * math.pi * doppler_hz * slot_ms / 1000 * angle.cos()


def jakes(turns: Tensor, phase: Tensor, slot: int) -> Tensor:
    """h in a slot, as a sum of sinusoids with autocorrelation J0. Float [..., N] -> complex [...]."""
    angle = turns * slot + phase
    return torch.complex(angle.cos().sum(-1), angle.sin().sum(-1)) / math.sqrt(turns.shape[-1])
