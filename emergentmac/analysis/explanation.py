"""All the analyses of one protocol, as strict JSON."""

from typing import Any

from torch import Tensor

from emergentmac.analysis.dictionary import dictionary
from emergentmac.analysis.distillation import agreement, distil
from emergentmac.analysis.facts import Stands, at_most, record
from emergentmac.analysis.interventions import fitness_of, intervene, paired
from emergentmac.core.protocol import Protocol
from emergentmac.evaluation.scoring import Episodes
from emergentmac.evaluation.statistics import estimate

RECORDED_UE_SLOTS = 100_000


def rules_of(
    evaluation: Episodes, test: Episodes, protocol: Protocol, stands: Stands, theirs: Tensor
) -> dict[str, Any]:
    """Rules chosen on the evaluation episodes, with their fitness and agreement on the test episodes.

    `theirs` is the protocol's own fitness in the test episodes.
    """
    rules = distil(evaluation, protocol, stands)
    ours = fitness_of(test, rules)
    return paired(ours, theirs) | {
        "count": len(rules),
        "kept": float(ours.mean() / theirs.mean()) if ours.mean() >= 0 and theirs.mean() > 0 else None,
        "agreement": agreement(rules, record(at_most(test, RECORDED_UE_SLOTS), protocol, stands)),
        "text": rules.text(test.scenario),
        "protocol": rules.as_json(),
    }


def analyse(evaluation: Episodes, test: Episodes, protocol: Protocol, stands: Stands) -> dict[str, Any]:
    intact = fitness_of(test, protocol)
    return {
        "episodes": test.count,
        "fitness": estimate(intact),
        "dictionary": dictionary(at_most(test, RECORDED_UE_SLOTS), protocol, stands),
        "interventions": intervene(test, protocol, intact),
        "rules": rules_of(evaluation, test, protocol, stands, intact),
    }
