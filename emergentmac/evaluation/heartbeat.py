"""Says what a long evaluation is doing."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

EVERY_S = 1.0


@dataclass
class Heartbeat:
    """Call it after every slot. About once a second it shows the stage, and the slots played in that so far."""

    show: Callable[[str], None] = lambda text: None
    stage: str = ""
    slots: int = 0
    shown_at: float = field(default_factory=time.monotonic)

    def begin(self, stage: str) -> None:
        self.stage, self.slots = stage, 0
        if (now := time.monotonic()) - self.shown_at > 1.5 * EVERY_S:  # something else ran since, such as training
            self.shown_at = now

    def __call__(self) -> None:
        self.slots += 1
        if (now := time.monotonic()) - self.shown_at >= EVERY_S:
            self.shown_at = now
            self.show(f"{self.stage}: step {self.slots:,}")
