"""How the UEs' policy uses the symbols, and the information that this holds."""

from dataclasses import dataclass

import torch
from torch import Tensor

from emergentmac.core.random import Draws
from emergentmac.core.scenario import Spec
from emergentmac.learners.actors import SetActors
from emergentmac.learners.layers import look_up, marks, over_options
from emergentmac.learners.replay import Batch

STRIDE = 4
"""One slot in this many is probed."""


@dataclass(frozen=True)
class Usage:
    """Expected counts for each member. They are sums of the policy's chances, so they have a gradient."""

    actions_by_dcm: Tensor  # [P, V_DCM, A], of the UEs that have something to send
    ucms_by_level: Tensor  # [P, levels, V_UCM]
    seen_by_ucm: Tensor  # [P, V_UCM, F]: the senders' observations, summed


def told_levels(spec: Spec) -> int:
    """How many buffer levels are told apart. The last stands for all above."""
    return max(spec.footprint.shape[1], spec.vocabulary.uplink) + 1


def probe(actors: SetActors, batch: Batch, draws: Draws) -> Usage:
    """Ask the UEs' policy about stored slots, each with a random DCM in place of the one that was read.

    So what goes with a DCM is its effect. Real DCMs would also go with the actions of a UE that ignores
    them, whenever both ends follow one routine.
    """
    encoder, members, symbols = actors.encoder, draws.batch, actors.listen.shape[1]
    some = batch.thinned(STRIDE)
    level, levels = some["level"], told_levels(actors.spec)
    dcm = (draws.uniform(level.numel() // members) * symbols).long().clamp(max=symbols - 1).view_as(level)
    history = some.history("ue", actors.memory)
    history[..., -encoder.dcm_width :] = look_up(encoder.dcm_features, dcm)
    action, ucm = (over_options(torch.softmax, x) for x in actors.ue_logits(history, dcm, some["last_ucm"], level))

    def paired(rows: Tensor, columns: Tensor) -> Tensor:
        return rows.reshape(members, -1, rows.shape[-1]).mT @ columns.reshape(members, -1, columns.shape[-1])

    return Usage(
        paired(marks(dcm, symbols) * (level > 0)[..., None], action),
        paired(marks(level.clamp(max=levels - 1), levels), ucm),
        paired(ucm.detach(), some["ue"][..., : encoder.ue_seen_width]),
    )


def information(counts: Tensor) -> Tensor:
    """The mutual information between the rows and the columns of each table, in nats: [P, X, Y] -> [P]."""
    joint = counts + 1e-6
    joint = joint / joint.sum((1, 2), keepdim=True)
    return (joint * (joint / joint.sum(1, keepdim=True) / joint.sum(2, keepdim=True)).log()).sum((1, 2))
