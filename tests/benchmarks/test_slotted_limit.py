import runpy
from pathlib import Path

import pytest

from emergentmac.baselines.slotted import Pipelined, SlottedGenie
from emergentmac.evaluation.scoring import Episodes, mean

limit = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "slotted_limit.py"))["limit"]


def test_closed_forms():
    assert limit(ues=1, slots=25, p_a=1, tbler=0) == pytest.approx(8 / 25)  # transmit, wait, delete
    assert limit(ues=3, p_a=1, deepest=2) == pytest.approx(0.9 * 23 / 24)  # every slot but the first is used
    assert limit(ues=3, slots=2, p_a=0.2) == pytest.approx(0.9 * 3 * 0.2 * 0.8**2 / 2)  # one round of slotted ALOHA


def test_it_lies_between_a_real_protocol_and_the_genie(cell):
    scenario = cell(U=3, p_a=0.2)
    real, genie = (
        mean(Episodes(scenario, "test", 2000).score(x(scenario)), "objective") for x in (Pipelined, SlottedGenie)
    )
    assert real < limit(ues=3, p_a=0.2) < genie
