"""Student's 95% interval. Reports use it too, so it needs no torch."""

import math
from statistics import NormalDist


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


def half_width(deviation: float, count: int) -> float:
    """Of the interval round the mean of `count` samples with that standard deviation."""
    return student_95(count - 1) * deviation / math.sqrt(count)
