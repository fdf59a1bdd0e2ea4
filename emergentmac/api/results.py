"""What a final test gives, in any scenario."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Results:
    summary: dict[str, Any]
    """What `summary.json` holds."""
    episodes: dict[str, dict[str, np.ndarray]]
    """Each protocol's KPIs by test episode, [episodes] or [episodes, U]; in the underlay, by drop."""
