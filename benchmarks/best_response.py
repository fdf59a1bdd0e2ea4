"""The UEs' best response to the thesis's BS in `slotted`, by a search over tables: what the fixed-BS modes can reach.

A table gives a UE's action and UCM for its last frames, which is all that a learned UE reads. The search changes one
entry at a time and keeps each change that raises the fitness, first with one frame and then with three. It starts from
the baseline's UE and from random tables. The best table then plays the test episodes in the package's own simulator.
What it reaches can be reached; a search cannot show that no table does better.

Usage: python benchmarks/best_response.py
"""

import numba
import numpy as np
import torch

from emergentmac.api.mac import MacExperiment
from emergentmac.api.settings import resolve
from emergentmac.baselines.slotted import ACK, GRANT, ContentionFree
from emergentmac.scenarios.slotted import DELETE, TRANSMIT

FRAME = (3, 3, 3, 2)  # SDUs in the buffer, up to 2; the DCM; the UE's own last action and UCM
FRAMES = int(np.prod(FRAME))
LEVEL, DCM, LAST_ACTION, _ = np.unravel_index(np.arange(FRAMES), FRAME)
BASELINE = 2 * np.where(DCM == ACK, DELETE, (DCM == GRANT) & (LAST_ACTION != TRANSMIT)) + (LEVEL > 0)
"""An entry is twice the action, plus the UCM."""
RESTARTS = 12
READINGS = {
    "ours": (24, BASELINE),
    "no request while deleting the last SDU": (24, BASELINE - ((DCM == ACK) & (LEVEL == 1))),
    "arrivals come first in a slot": (25, BASELINE),  # as ours with one more slot, the empty first one not counted
}
"""Of the thesis: the slots that are played, and the baseline's UE."""
KPIS = ("collision_rate", "received_delay_ttis", "energy_efficiency", "reliability", "ir_bits", "ic_bits")


@numba.njit
def fitness(table, arrivals, erased, picks, visits):
    """SDUs received less SDUs lost, per slot. Counts the `visits` to each entry."""
    episodes, slots, ues = arrivals.shape
    total, state = 0, np.zeros((7, ues), np.int64)
    queued, delivered, dcm, action, ucm, history, asking = state
    for episode in range(episodes):
        state[:], decoded = 0, -1
        for slot in range(slots):
            askers = senders = sender = 0
            for ue in range(ues):
                asking[askers] = ue
                askers += ucm[ue] == 1 and ue != decoded
            granted = asking[int(picks[episode, slot] * askers)] if askers else -1
            for ue in range(ues):
                frame = ((min(queued[ue], 2) * 3 + dcm[ue]) * 3 + action[ue]) * 2 + ucm[ue]
                history[ue] = np.uint32(history[ue] * FRAMES + frame) % np.uint32(len(table))
                visits[history[ue]] += 1
                entry = table[history[ue]]
                action[ue], ucm[ue] = (entry >> 1) * (queued[ue] > 0), entry & 1
                dcm[ue] = ACK * (ue == decoded) + GRANT * (ue == granted)
                sends, deletes = action[ue] == TRANSMIT, action[ue] == DELETE
                senders, sender = senders + sends, sender + ue * sends
                total -= deletes * (1 - delivered[ue])
                delivered[ue] *= 1 - deletes
                queued[ue] += arrivals[episode, slot, ue] - deletes
            decoded = sender if senders == 1 and not erased[episode, slot] else -1
            if decoded >= 0:
                total += 1 - delivered[decoded]
                delivered[decoded] = 1
    return total / (episodes * slots)


def draw(cell, episodes, rng):
    shape = episodes, cell.T
    return rng.random((*shape, cell.U)) < cell.p_a, rng.random(shape) < cell.tbler, rng.random(shape)


def climb(table, changes, cell, episodes, sweeps, rng):
    """Each sweep has fresh episodes, and skips the entries that under 0.1% of choices read."""
    for _ in range(sweeps):
        luck, visits = draw(cell, episodes, rng), np.zeros(len(table), np.int64)
        best = fitness(table, *luck, visits)
        for entry in rng.permutation(np.flatnonzero(visits > visits.sum() / 1000)):
            for value in changes(table[entry], LEVEL[entry % FRAMES]):
                kept, table[entry] = table[entry], value
                if (trial := fitness(table, *luck, visits)) > best:
                    best = trial
                else:
                    table[entry] = kept
    return table


def best_response(cell, start, learns_ucm, rng):
    """From `start`, and from `RESTARTS` random tables. Unless it is learned, the UCM stays that of `start`."""

    def changes(now, level):
        values = range(6 if level else 2)
        return [value for value in values if value != now and (learns_ucm or value % 2 == now % 2)]

    tables = rng.integers(6, size=(RESTARTS, FRAMES))
    tables = tables if learns_ucm else tables - tables % 2 + start % 2
    tables = [climb(table, changes, cell, 1000, 5, rng) for table in (start.copy(), *tables)]
    luck = draw(cell, 50_000, rng)
    best = max(tables, key=lambda table: fitness(table, *luck, np.zeros(FRAMES, np.int64)))
    for copies in (1, FRAMES, FRAMES):  # one frame, two, and three
        best = climb(np.tile(best, copies), changes, cell, 10_000, 2, rng)
    return best


class Table(ContentionFree):
    """The thesis's BS, with UEs that follow a table."""

    def __init__(self, scenario, table):
        super().__init__(scenario)
        self.table = torch.as_tensor(table)

    def reset(self, draws):
        super().reset(draws)
        self.history = draws.zeros(self.ues)

    def ue(self, frame):
        now = torch.arange(FRAMES).view(FRAME)[frame.seen["level"].clamp(max=2), frame.dcm, frame.action, frame.ucm]
        self.history = (self.history * FRAMES + now) % len(self.table)
        return self.table[self.history] // 2, self.table[self.history] % 2


if __name__ == "__main__":
    for reading, (slots, baseline) in READINGS.items():
        settings = resolve({"T": slots, "evaluation.baselines": ["contention_based"]})
        evaluator, rng = MacExperiment(settings).evaluator, np.random.default_rng(0)
        tables = {
            "contention-free": baseline,
            "access learning": best_response(settings.scenario, baseline, False, rng),
            "protocol learning": best_response(settings.scenario, baseline, True, rng),
        }
        print(f"{reading}: sdus_per_tti", *KPIS)
        for name, table in tables.items():
            tested = evaluator.results({"learned": Table(evaluator.scenario, table)}, {}).summary["protocols"]
            rows = {"contention-based": tested["contention_based"]} if table is baseline else {}
            for row, kpis in (rows | {name: tested["learned"]}).items():
                values = kpis["sdus_per_tti"]["mean"] * slots / 24, *(kpis[kpi]["mean"] for kpi in KPIS)
                print(f"  {row:18}", *(f"{value:.4f}" for value in values), flush=True)
