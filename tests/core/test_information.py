import math

import pytest
import torch

from emergentmac.core.information import coordination, labels, responsiveness
from emergentmac.core.random import generator


def symbols(count, ues, seed, episodes=5000):
    return torch.randint(count, (episodes, 24, ues), generator=generator("test", seed))


def test_ic_of_obeying_ignoring_and_mishearing():
    dcm = torch.arange(3).repeat(400, 8)[..., None]
    assert coordination(dcm, (dcm + 1) % 3).mean() == pytest.approx(math.log2(3), abs=1e-5)
    assert coordination(dcm, (dcm == 0).long()).mean() == pytest.approx(math.log2(3) - 2 / 3, abs=1e-5)
    assert coordination(dcm, 0 * dcm).mean() == 0
    bit, flipped = symbols(2, 4, 0), symbols(10, 4, 1) == 0
    capacity = 1 + 0.1 * math.log2(0.1) + 0.9 * math.log2(0.9)
    assert coordination(bit, bit ^ flipped).mean() == pytest.approx(capacity, abs=0.006)  # four s.e.


def test_offset_finds_a_late_response():
    dcm = symbols(2, 4, 0)
    late = dcm.roll(2, dims=1)
    assert [coordination(dcm, late, offset).mean() for offset in (0, 1, 2)] == pytest.approx([0, 0, 1], abs=1e-3)
    assert responsiveness(dcm, late, 2).mean() == pytest.approx(4, abs=1e-3)


@pytest.mark.parametrize("ues", [4, 8])
def test_ir_of_an_echo_and_of_independent_messages(ues):
    ucm = symbols(2, ues, 0)
    assert responsiveness(ucm, 2 * ucm).mean() == pytest.approx(ues, abs=0.005)
    assert responsiveness(ucm, symbols(3, ues, 1)).mean() == pytest.approx(0, abs=0.02)


def test_ir_is_undefined_when_nearly_every_sample_is_unique():
    assert responsiveness(symbols(9, 8, 0, 100), symbols(37, 8, 1, 100)).isnan().all()


def test_labels_tell_long_vectors_apart():
    vectors = torch.zeros(4, 200, dtype=torch.int64)
    vectors[1, 0], vectors[2, -1] = 4095, 1
    found = labels(vectors).tolist()
    assert found[0] == found[3]
    assert len(set(found)) == 3
