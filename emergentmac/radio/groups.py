"""Resource block groups of a type 0 (bitmap) allocation: 3GPP TS 38.214, clause 6.1.2.2.1."""

from bisect import bisect_left
from itertools import pairwise


def nominal_rbg_size(rbs: int, configuration: int) -> int:
    """RBs per group in a bandwidth part of 1 to 275 RBs, under configuration 1 or 2."""
    return min(16, int(2 ** (configuration + bisect_left((36, 72, 144), rbs))))


def rbg_sizes(rbs: int, first_rb: int, nominal: int) -> list[int]:
    """The RBs in each group. Groups align to the carrier, so the outer two may be short."""
    edges = [0, *range(nominal - first_rb % nominal, rbs, nominal), rbs]
    return [end - start for start, end in pairwise(edges)]
