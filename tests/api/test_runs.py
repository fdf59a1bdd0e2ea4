"""Run folders through the Python API."""

import pytest

from emergentmac.api import jobs, runs
from emergentmac.api.settings import resolve
from emergentmac.store.folders import RunFolder

TINY = {"episodes": 64, "T": 4, "algorithm.round_episodes": 16, "evaluation.episodes": 8, "evaluation.test_episodes": 8}


def test_paused_training_goes_on_to_the_same_results(tmp_path):
    settings = resolve(TINY)
    whole, paused = RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "paused")
    for folder in (whole, paused):
        runs.create(folder.path, settings)
    assert jobs.train(paused, settings, lambda training: training.episodes < 32) is None
    assert jobs.read_checkpoint(paused, settings)["episodes"] == 32
    assert paused.finished_summary(64) is None
    assert jobs.train(paused, settings)["protocols"] == jobs.train(whole, settings)["protocols"]
    assert paused.metrics.read_text() == whole.metrics.read_text()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"U": 8}, {"U": 8, "L_SDU": 500, "reward.exponent": 2, "threads": 1}),
        ({"U": 2}, {"U": 2, "algorithm.fewest_ues": None}),
        ({"density": 0.5}, {"density": 0.5, "L_SDU": None}),
        ({"reward": "min"}, {"reward": "min"}),
    ],
)
def test_evaluation_starts_from_the_stored_settings(tmp_path, changes, expected):
    stored = {"scenario": "contiguous", "reward": "jfi", "reward.exponent": 2, "L_SDU": 500, "threads": 4}
    runs.create(tmp_path, resolve(stored | {"algorithm.fewest_ues": 3}))
    assert runs.evaluation_settings(tmp_path, changes).flat.items() >= expected.items()
