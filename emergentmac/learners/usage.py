"""How the nodes use their symbols: two bonuses that start a language, and the features that symbols take on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from emergentmac.core.random import Draws
from emergentmac.core.scenario import Spec
from emergentmac.learners.layers import look_up, marks, over_options
from emergentmac.learners.replay import Batch

if TYPE_CHECKING:
    from emergentmac.learners.actors import SetActors

HALFWAY_USES = 100
"""A symbol used this often in a batch moves its features halfway to that batch's mean."""
STRIDE = 4
"""One slot in this many is probed."""
WAITING, COVERAGE = 0.05, 0.5
"""See `listening`."""


@dataclass(frozen=True)
class Usage:
    """Positive listening and positive signalling (Eccles et al. 2019). Neither says what a symbol should mean."""

    listening: Tensor
    telling: Tensor
    measured: Sequence[tuple[Tensor, Tensor, Tensor]] = ()
    """Tables of features, each with the sum of what went with every symbol, and the count of its uses."""

    @torch.no_grad()
    def ground(self) -> None:
        """Move each symbol's features towards the mean of what went with it."""
        for features, totals, uses in self.measured:
            features.add_((totals - uses * features) / (uses + HALFWAY_USES))


@dataclass(frozen=True)
class Counts:
    """Expected counts for each member. They are sums of the policy's probabilities, so they have a gradient."""

    actions_by_dcm: Tensor  # [P, V_DCM, A], of the UEs that have something to send
    ucms_by_level: Tensor  # [P, levels, V_UCM]
    seen_by_ucm: Tensor  # [P, V_UCM, F]: the senders' observations, summed


def reported_levels(spec: Spec) -> int:
    """How many buffer levels are told apart. The last stands for all above."""
    return max(spec.footprint.shape[1], spec.vocabulary.uplink) + 1


def probe(actors: "SetActors", batch: Batch, draws: Draws) -> Counts:
    """Ask the UEs' policy about stored slots, each with a random DCM in place of the one that was read.

    So what goes with a DCM is its effect. Real DCMs would also go with the actions of a UE that ignores
    them, whenever both ends follow one routine.
    """
    encoder, members, symbols = actors.encoder, draws.batch, actors.listen.shape[1]
    some = batch.thinned(STRIDE)
    level, levels = some["level"], reported_levels(actors.spec)
    dcm = (draws.uniform(level.numel() // members) * symbols).long().clamp(max=symbols - 1).view_as(level)
    history = some["ue_history"]
    history[..., -encoder.dcm_width :] = look_up(encoder.dcm_features, dcm)
    action, ucm = (over_options(torch.softmax, x) for x in actors.ue_logits(history, dcm, some["last_ucm"], level))

    def paired(rows: Tensor, columns: Tensor) -> Tensor:
        return rows.reshape(members, -1, rows.shape[-1]).mT @ columns.reshape(members, -1, columns.shape[-1])

    return Counts(
        paired(marks(dcm, symbols) * (level > 0)[..., None], action),
        paired(marks(level.clamp(max=levels - 1), levels), ucm),
        paired(ucm.detach(), history[..., -encoder.ue_width :][..., : encoder.ue_seen_width]),
    )


def information(counts: Tensor) -> Tensor:
    """The mutual information between the rows and the columns of each table, in nats: [P, X, Y] -> [P]."""
    joint = counts + 1e-6
    joint = joint / joint.sum((1, 2), keepdim=True)
    return (joint * (joint / joint.sum(1, keepdim=True) / joint.sum(2, keepdim=True)).log()).sum((1, 2))


def listening(counts: Tensor) -> Tensor:
    """The mutual information between DCM and action, from counts [P, V_DCM, A], and two terms that break its ties.

    A lost DCM reads as 0, which had better not be an order, so waiting on it is worth a little. And where each action
    can have a symbol, none should die out before it has one.
    """
    bonus = information(counts) + WAITING * counts[:, 0, 0] / counts[:, 0].sum(-1).clamp(min=1)
    if counts.shape[1] >= counts.shape[2]:
        actions = counts.sum(1) + 1e-6
        bonus = bonus + COVERAGE * (actions / actions.mean(-1, keepdim=True)).log().mean(-1)
    return bonus.mean()
