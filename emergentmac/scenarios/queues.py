"""Finite first-in, first-out queues that know each SDU's age. Every method returns a new queue."""

from dataclasses import dataclass, replace
from typing import TypeVar

import torch
from torch import Tensor

from emergentmac.core.random import Draws

Q = TypeVar("Q", bound="Queue")


@dataclass(frozen=True)
class Queue:
    """A queue for each UE. Counts are of SDUs: int64 [B, U]."""

    since: Tensor  # int32 [B, U, limit + 1]: a ring of each SDU's first slot in the queue; one place is always free
    length: Tensor
    entered: Tensor  # so far; it also numbers the next SDU
    dropped: Tensor  # so far, at a full queue

    @staticmethod
    def empty(draws: Draws, ues: int, limit: int) -> "Queue":
        none = draws.zeros(ues)
        return Queue(draws.zeros(ues, limit + 1, dtype=torch.int32), none, none, none)

    def push(self: Q, arrival: Tensor, slot: int, bits: Tensor | int) -> Q:
        """Where an SDU arrives, bool [B, U], add it or drop it. It can first be sent in `slot`."""
        places = self.since.shape[-1]
        admitted, place = arrival & (self.length < places - 1), (self.entered % places)[..., None]
        return replace(
            self,
            since=self.since.scatter(-1, place, slot),
            length=self.length + admitted,
            entered=self.entered + admitted,
            dropped=self.dropped + (arrival ^ admitted),
            **self._store(admitted, place, bits),
        )

    def _store(self, admitted: Tensor, place: Tensor, bits: Tensor | int) -> dict[str, Tensor]:
        return {}

    def pop(self, ues: Tensor) -> "Queue":
        """Without the oldest SDU of these UEs, which must have one: bool [B, U]."""
        return Queue(self.since, self.length - ues.long(), self.entered, self.dropped)

    def cleared(self: Q, ues: Tensor) -> Q:
        """Without the SDUs of these UEs: bool [B, U]."""
        return replace(self, length=self.length.masked_fill(ues, 0))

    def ages(self, slot: int, newest: Tensor, count: int) -> Tensor:
        """Of each queue's `newest` SDUs, int64 [B, U], how long the oldest `count` have waited in `slot`.

        Returns int32 [B, U, count], which is noise past `newest`.
        """
        number = (self.entered - newest)[..., None]
        if count > 1:
            number = number + torch.arange(count, device=number.device)
        return slot - self.since.gather(-1, number % self.since.shape[-1])

    def oldest_age(self, slot: int) -> Tensor:
        """0 for an empty queue: int32 [B, U]."""
        return self.ages(slot, self.length, 1)[..., 0] * (self.length > 0)

    def total_age(self, slot: int, newest: Tensor) -> Tensor:
        """The sum of the ages of each queue's `newest` SDUs: int64 [B, U]."""
        limit = self.since.shape[-1] - 1
        return (self.ages(slot, newest, limit) * (torch.arange(limit, device=newest.device) < newest[..., None])).sum(
            -1
        )


@dataclass(frozen=True)
class BitQueue(Queue):
    """SDUs may differ in size, and leave in segments. One has left when its last bit has."""

    bits: Tensor  # int64 [B, U], waiting
    entered_bits: Tensor  # int64 [B, U], so far
    ends: Tensor  # int64 [B, U, limit + 1]: a ring of `entered_bits` as it was after each SDU

    @staticmethod
    def empty(draws: Draws, ues: int, limit: int) -> "BitQueue":
        queue = Queue.empty(draws, ues, limit)
        return BitQueue(**vars(queue), bits=queue.length, entered_bits=queue.length, ends=queue.since.long())

    def _store(self, admitted: Tensor, place: Tensor, bits: Tensor | int) -> dict[str, Tensor]:
        new = admitted * bits
        entered_bits = self.entered_bits + new
        ends = self.ends.scatter(-1, place, (entered_bits * admitted)[..., None])
        return {"bits": self.bits + new, "entered_bits": entered_bits, "ends": ends}

    def serve(self, bits: Tensor) -> "BitQueue":
        """Without its oldest `bits`, which it must hold: int64 [B, U]."""
        left = self.bits - bits
        later = torch.empty_like(self.ends)  # a comparison vectorises only into its own type
        torch.gt(self.ends, (self.entered_bits - left)[..., None], out=later)
        return replace(self, bits=left, length=later.sum(-1))

    def cleared(self, ues: Tensor) -> "BitQueue":
        return replace(self, length=self.length.masked_fill(ues, 0), bits=self.bits.masked_fill(ues, 0))
