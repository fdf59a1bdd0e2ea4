"""Means with 95% intervals, as strict JSON."""

import math
from statistics import NormalDist

from torch import Tensor

from emergentmac.core.scenario import Ratio

Estimate = dict[str, float | None]


def student_95(degrees: int) -> float:
    """The 97.5% point of Student's t: exact up to 2 degrees of freedom, then Fisher's series (within 0.2%)."""
    if degrees <= 2:
        return math.tan(0.475 * math.pi) if degrees == 1 else 0.95 * math.sqrt(2 / (1 - 0.95**2))
    z = NormalDist().inv_cdf(0.975)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / degrees**power for power, term in enumerate(terms, start=1))


def estimate(samples: Tensor | Ratio) -> Estimate:
    """The mean over two or more independent samples, and the half-width of its interval.

    A ratio is pooled, and its interval is by the delta method. What is undefined is None.
    """
    if isinstance(samples, Ratio):
        top, bottom = samples.top.double(), samples.bottom.double()
        mean = top.sum() / bottom.sum()
        deviation = (top - mean * bottom) / bottom.mean()
    else:
        deviation = samples.double()
        mean = deviation.mean()
    half = student_95(len(deviation) - 1) * deviation.std() / math.sqrt(len(deviation))
    return {"mean": defined(mean.item()), "ci95": defined(half.item())}


def defined(value: float) -> float | None:
    return value if math.isfinite(value) else None
