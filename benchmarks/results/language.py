"""Whether the messages of the default runs matter, and whether seeds agree on them."""

from itertools import combinations
from pathlib import Path

import torch

from benchmarks.results.runs import Table, folder_of, summary_of
from benchmarks.results.studies import QUICK_START, SWEEP, UNSEEN
from emergentmac.analysis.interventions import fitness_of, intervene
from emergentmac.api.mac import MacExperiment
from emergentmac.api.runs import evaluation_settings
from emergentmac.core.rollout import play
from emergentmac.evaluation.scoring import Episodes
from emergentmac.store.tensors import read_protocol
from emergentmac.training.population import fittest_member


def commonest_dcms(test: Episodes, protocol) -> dict[int, int]:
    """For each action but waiting, the DCM on which it is taken most often."""
    pairs = [(slot.on_air.flatten(), slot.ue.dcm.flatten()) for slot in play(test.scenario, protocol, test.streams())]
    actions, dcms = (torch.cat(side) for side in zip(*pairs, strict=True))
    return {action: int(dcms[actions == action].mode().values) for action in actions.unique().tolist() if action}


def language(parent: Path) -> Table:
    rows = [["Overrides", "Intact", "DCMs shuffled", "UCMs shuffled", "Same DCM in two seeds"]]
    for cell in (QUICK_START, SWEEP[1], SWEEP[3]):
        summary_of(parent, f"{cell} {UNSEEN}")
        folder = folder_of(parent, f"{cell} {UNSEEN}")
        experiment, stored = MacExperiment(evaluation_settings(folder, {})), read_protocol(folder / "protocol.pt")
        test, learned = experiment.evaluator.test, experiment.player(fittest_member(stored))
        intact = fitness_of(test, learned)
        shuffled = {
            x["direction"]: x["fitness"]["mean"] for x in intervene(test, learned, intact) if x["kind"] == "shuffle"
        }
        with torch.inference_mode():
            codes = [commonest_dcms(test, experiment.player(member)) for member in stored["members"]]
        same = [one[action] == other[action] for one, other in combinations(codes, 2) for action in one.keys() & other]
        scores = (f"{x:.3f}" for x in (intact.mean(), shuffled["downlink"], shuffled["uplink"]))
        rows.append([f"`{cell}`", *scores, f"{sum(same)} of {len(same)}"])
    return rows
