"""What a final test gives, in any scenario."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from emergentmac.evaluation.samples import Sampler


@dataclass(frozen=True)
class Results:
    summary: dict[str, Any]
    """What `summary.json` holds."""
    episodes: dict[str, dict[str, np.ndarray]]
    """Each protocol's KPIs by test episode, [episodes] or [episodes, U]; in the underlay, by drop."""
    samplers: dict[str, Sampler] = field(default_factory=dict)
    """In a cell: of the learned protocol and its rival, or else of the two best hand-made ones."""
