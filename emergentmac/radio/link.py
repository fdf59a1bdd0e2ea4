"""Link adaptation and transport blocks, without pilots, CRC or size quantisation."""

import math
from functools import cache

import torch
from torch import Tensor

RES_PER_RB = 168
DB_PER_DECADE = 0.45
"""SNR that lowers the block error rate tenfold."""
COVERAGE_DB = 15.0
"""How far under the lowest MCS's threshold a block can still get through: the gain of 32 repetitions."""

# 3GPP TS 38.214, Table 5.1.3.1-1: modulation order, then code rates x 1024.
_MCS_TABLE = {
    2: (120, 157, 193, 251, 308, 379, 449, 526, 602, 679),
    4: (340, 378, 434, 490, 553, 616, 658),
    6: (438, 466, 517, 567, 616, 666, 719, 772, 822, 873, 910, 948),
}
RATES = torch.tensor([order * code_rate for order, code_rates in _MCS_TABLE.items() for code_rate in code_rates])
"""Each MCS's spectral efficiency x 1024. Functions here take these integers, so block sizes are exact."""
LEAST_EFFICIENCY = int(RATES[0]) / 1024


def efficiency(rate: Tensor) -> Tensor:
    """Information bits per resource element."""
    return rate / 1024


def threshold_db(rate: Tensor, bler: float = 0.1) -> Tensor:
    """The SNR at which a rate loses the share `bler` of its blocks: Shannon's limit plus a gap."""
    eta = efficiency(rate)
    return 10 * (eta.exp2() - 1).log10() + 1.36 + 0.278 * eta + DB_PER_DECADE * math.log10(0.1 / bler)


@cache
def _tables(target_bler: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """The least SNR for each MCS or a higher one, and `RATES`. Kept, so that no slot waits for a copy to the device."""
    # MCS 17 needs less SNR than MCS 16, so the thresholds must be put in order before the search.
    return threshold_db(RATES, target_bler).flip(0).cummin(0).values.flip(0).to(device), RATES.to(device)


def select_mcs(snr_db: Tensor, target_bler: float = 0.1) -> Tensor:
    """The highest MCS that meets the target, or MCS 0 if none does."""
    return (torch.bucketize(snr_db, _tables(target_bler, snr_db.device)[0], right=True) - 1).clamp(min=0)


def select_rate(snr_db: Tensor, target_bler: float = 0.1) -> Tensor:
    """The rate of that MCS."""
    return _tables(target_bler, snr_db.device)[1][select_mcs(snr_db, target_bler)]


def block_bits(rbs: Tensor, rate: Tensor) -> Tensor:
    """The transport block size on `rbs` resource blocks (thesis, eq. 4.4, rounded down)."""
    return rbs * RES_PER_RB * rate >> 10


def rbs_needed(bits: Tensor, rate: Tensor) -> Tensor:
    """The fewest RBs whose block holds `bits`."""
    return -(-bits * 1024 // (RES_PER_RB * rate))


def erasure_bler(snr_db: Tensor, tbler: float, target_bler: float = 0.1) -> Tensor:
    """`tbler` wherever an MCS meets the target.

    Below that, blocks get through in proportion to the SNR, as if repeats were combined. `COVERAGE_DB` below, none do.
    """
    margin_db = (snr_db - _tables(target_bler, snr_db.device)[0][0]).clamp(max=0)
    through = (margin_db * (math.log(10) / 10)).exp() * (margin_db > -COVERAGE_DB)
    return tbler + (1 - tbler) * (1 - through)


def waterfall_bler(snr_db: Tensor, rate: Tensor) -> Tensor:
    """The block error rate as a function of the SNR."""
    return (0.1 * torch.pow(10, (threshold_db(rate) - snr_db) / DB_PER_DECADE)).clamp(max=1)
