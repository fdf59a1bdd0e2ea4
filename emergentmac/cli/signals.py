"""Requests to stop, noted when they come and acted on when a checkpoint is consistent."""

import signal
from types import FrameType
from typing import Any, Self

SIGNALS = [signal.Signals[name] for name in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, name)]
"""submitit has SLURM send SIGUSR2 ahead of a time limit."""


class Stop:
    """While entered, a stop signal only sets `signal`."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        self._before = {number: signal.signal(number, self._note) for number in SIGNALS}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.signal = self.signal or number
