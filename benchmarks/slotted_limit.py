"""What `slotted` could deliver without losing an SDU, were signalling unlimited: an exact dynamic programme.

Only the delays remain. A coordinator knows every buffer and outcome two slots late, which is as soon as a UCM and a
DCM could carry them. It tells each UE to stay silent, to transmit if it has an SDU, or to do so unless it has just
transmitted. A UE deletes an SDU in the second slot after it was decoded, when the ACK can first arrive.

The figure is the best under those three orders. A UE could also act on when its SDUs came, so it is no strict bound.

Usage: python benchmarks/slotted_limit.py
"""

from itertools import combinations_with_replacement, product

import numpy as np

FREE, DELETING, UNAWARE = range(3)
SILENT, FRESH, ALWAYS = range(3)


def limit(ues: int = 4, slots: int = 24, p_a: float = 0.16, tbler: float = 0.1, deepest: int = 4) -> float:
    """SDUs per slot. A buffer that reaches `deepest` SDUs never empties, which can only raise the figure."""
    shape = (deepest + 1, 3, 2)  # a UE: SDUs not yet received, its phase, and whether it is to transmit
    kinds = int(np.prod(shape))
    states = np.array(list(combinations_with_replacement(range(kinds), ues)))  # UEs are interchangeable
    phases = np.unravel_index(states, shape)[1]
    states = states[((phases == DELETING).sum(-1) <= 1) & ((phases == UNAWARE).sum(-1) <= 1)]
    known, phase, due = np.unravel_index(states, shape)
    digits = kinds ** np.arange(ues)
    number = np.zeros(kinds**ues, dtype=np.int32)
    number[states @ digits] = np.arange(len(states))

    # The order for the next slot is given before this slot's arrivals and outcome are known.
    orders = np.array(list(product((SILENT, FRESH, ALWAYS), repeat=ues)))[:, None]
    reward, futures = np.zeros(len(states)), []
    for arrivals in product((0, 1), repeat=ues):
        queued = np.minimum(known + arrivals, deepest)
        sends = (due == 1) & ((phase == UNAWARE) | (phase == FREE) & (queued > 0))
        alone = sends & (sends.sum(-1, keepdims=True) == 1) & (phase == FREE)
        next_due = ((orders == ALWAYS) | (orders == FRESH) & ~sends) & (phase != UNAWARE)
        for received, odds in ((alone, 1 - tbler), (np.zeros_like(alone), tbler)):
            chance = odds * p_a ** sum(arrivals) * (1 - p_a) ** (ues - sum(arrivals))
            next_phase = np.where(received, UNAWARE, np.where(phase == UNAWARE, DELETING, FREE))
            after = np.ravel_multi_index((queued - (received & (queued < deepest)), next_phase, 0 * due), shape)
            futures.append((chance, number[np.sort(after + next_due) @ digits]))
            reward += chance * received.sum(-1)

    value = np.zeros(len(states))
    for _ in range(slots - 1):  # buffers are empty in slot 0
        value = reward + sum(chance * value[after] for chance, after in futures).max(0)
    return float(value[(known == 0).all(-1) & (phase == FREE).all(-1)].max() / slots)


if __name__ == "__main__":
    print(f"{limit():.4f} SDUs per slot")
