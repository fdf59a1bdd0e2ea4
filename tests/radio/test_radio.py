import math

import pytest
import torch

from emergentmac.core.random import generator
from emergentmac.radio import allocation, channel, link, traffic
from emergentmac.radio.groups import nominal_rbg_size, rbg_sizes


def rate(mcs):
    return link.RATES[mcs]


def test_path_loss_and_snr():
    loss = channel.pathloss_db(torch.tensor([10.0, 100.0, 250.0]), 3.5)
    assert loss.tolist() == pytest.approx([73.457, 104.644, 118.645], abs=1e-3)
    snr = 14 - loss[1:] - channel.noise_dbm(1, 5)
    assert snr.tolist() == pytest.approx([22.793, 8.792], abs=1e-3)
    assert link.select_mcs(snr).tolist() == [28, 15]


def test_mcs_look_up():
    assert link.select_mcs(torch.tensor([-10, -5, 0, 5, 9.1, 10, 15, 20])).tolist() == [0, 0, 5, 11, 17, 18, 23, 28]
    assert [link.threshold_db(rate(20), p).item() for p in (0.1, 0.01)] == pytest.approx([11.827, 12.277], abs=1e-3)


def test_look_up_takes_the_highest_index_that_qualifies():
    snrs, thresholds = torch.linspace(-8, 21, 5000), link.threshold_db(link.RATES).tolist()
    plain = [max((m for m, needed in enumerate(thresholds) if needed <= snr), default=0) for snr in snrs.tolist()]
    assert link.select_mcs(snrs).tolist() == plain
    assert 16 not in plain


@pytest.mark.parametrize(
    ("rbs", "mcs", "bits"), [(1, 0, 39), (8, 0, 315), (4, 10, 892), (3, 20, 1674), (1, 28, 933), (8, 28, 7465)]
)
def test_block_size(rbs, mcs, bits):
    assert link.block_bits(torch.tensor(rbs), rate(mcs)) == bits


def test_rbs_needed_is_the_least_that_fits():
    assert link.rbs_needed(torch.tensor([2376, 2376, 933, 934]), rate([0, 20, 28, 28])).tolist() == [61, 5, 1, 2]
    bits = torch.arange(1, 20_000)[:, None]
    needed = link.rbs_needed(bits, link.RATES)
    assert (link.block_bits(needed, link.RATES) >= bits).all()
    assert (link.block_bits(needed - 1, link.RATES) < bits).all()


def test_waterfall():
    snr = torch.tensor([-7.0, 10.0, 12.0])
    assert link.waterfall_bler(snr, rate(link.select_mcs(snr))).tolist() == pytest.approx(
        [1, 0.01501, 0.04129], abs=1e-5
    )


def test_resource_indication_values():
    runs = [(0, 1), (7, 1), (2, 3), (0, 5), (3, 5), (0, 6), (2, 6), (0, 8)]
    assert [allocation.riv(*run, 8) for run in runs] == [0, 7, 18, 32, 35, 31, 29, 15]
    assert [allocation.riv(*run, 273) for run in [(0, 273), (12, 52), (12, 188)]] == [545, 13935, 23738]


@pytest.mark.parametrize("rbs", [1, 2, 7, 8, 52])
def test_every_number_decodes_to_its_own_run(rbs):
    footprints = allocation.run_footprints(rbs)
    assert not footprints[0].any()
    for value, footprint in enumerate(footprints[1:]):
        q, r = divmod(value, rbs)
        start, length = (r, q + 1) if q + r < rbs else (rbs - 1 - r, rbs - q + 1)
        assert footprint.nonzero().flatten().tolist() == list(range(start, start + length))
    assert footprints[allocation.run_numbers(rbs)[rbs - 1, rbs]].sum() == 1  # cut at the band's edge


def test_resource_block_groups():
    sizes = [rbg_sizes(*case) for case in [(8, 0, 2), (51, 3, 4), (273, 0, 16)]]
    assert [(len(groups), groups[0], groups[-1]) for groups in sizes] == [(4, 2, 2), (14, 1, 2), (18, 16, 1)]
    widths = (1, 36, 37, 72, 73, 144, 145, 275)
    assert [nominal_rbg_size(rbs, 1) for rbs in widths] == [2, 2, 4, 4, 8, 8, 16, 16]
    assert [nominal_rbg_size(rbs, 2) for rbs in widths] == [4, 4, 8, 8, 16, 16, 16, 16]


def test_sdu_size_at_full_density():
    cases = [(6, 8, 0.33), (4, 8, 0.33), (4, 4, 0.3)]
    assert [traffic.sdu_bits(1, *case, eta_ref=3.5) for case in cases] == [2376, 3564, 1960]


def test_default_cell():
    place, fade = torch.rand(2, 100_000, generator=generator("test", 0))
    loss = channel.pathloss_db(channel.ring_distance_m(place, 10, 250), 3.5)
    snr = 14 - loss + 10 * channel.rayleigh_gain(fade).log10() - channel.noise_dbm(1, 5)
    mcs = link.select_mcs(snr)
    eta = link.efficiency(rate(mcs))
    assert (eta.mean().item(), eta.std().item()) == pytest.approx((3.498, 1.598), abs=0.02)
    assert (snr < link.threshold_db(rate(0))).float().mean() == pytest.approx(0.0116, abs=0.0014)  # four s.e.
    assert (mcs == 28).float().mean() == pytest.approx(0.217, abs=0.0053)


def test_jakes_autocorrelation():
    angles, phases = torch.rand(2, 20_000, 20, generator=generator("test", 0))
    paths = channel.jakes_turns(angles, 30, 3.5, 0.5), 2 * math.pi * phases
    found = [(channel.jakes(*paths, 3 + lag) * channel.jakes(*paths, 3).conj()).mean().real for lag in (0, 1, 4, 8, 24)]
    assert found == pytest.approx([1, 0.977, 0.660, -0.021, 0.285], abs=0.03)
