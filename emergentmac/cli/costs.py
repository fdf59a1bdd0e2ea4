"""How long jobs take. The constants were measured on one core of an AMD EPYC, so expect a factor of two either way."""

from collections.abc import Sequence

from emergentmac.api.settings import AnySettings, Settings
from emergentmac.learners.settings import MlpSettings

START_S = 3.0
"""For a job's start and report."""
TEST_S = 2e-5
"""For each slot of each UE in the test episodes, with the baselines' tuning."""


def seconds(settings: AnySettings, episodes: int) -> float:
    """For a job that has these episodes left to train."""
    if not isinstance(settings, Settings):
        drops = settings.scenario
        return START_S + episodes * drops.drops * drops.U * (1.3e-7 if drops.tabulated else 3.5e-6)
    cell, network = settings.scenario, settings.network
    if isinstance(network, MlpSettings):
        slot_s = 3.4e-7 * network.depth * network.width * (cell.U + 4) * (1 + cell.actions / 40)
    else:
        slot_s = 1.4e-7 * cell.U * (2.5 * network.width + cell.actions)
    return START_S + cell.T * (episodes * settings.run.seeds * slot_s + 500 * cell.U * TEST_S)


def duration(jobs_s: Sequence[float], at_once: int) -> str:
    """In words, when the longest jobs start first."""
    ends = [0.0] * min(at_once, len(jobs_s))
    for job_s in sorted(jobs_s, reverse=True):
        ends[ends.index(min(ends))] += job_s
    units = (("days", 86_400), ("hours", 3600), ("minutes", 60))
    unit, size = next((pair for pair in units if max(ends) >= 2 * pair[1]), ("seconds", 1))
    return f"{max(ends) / size:.0f} {unit}"
