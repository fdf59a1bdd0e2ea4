"""Underlay runs in words: their samples are drops, and their one baseline is the optimum."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from emergentmac.reports.presentation import Presentation


class UnderlayPresentation(Presentation):
    sections = "emergentmac.underlay.report"
    unit, rival, pools_seeds = "steps", "optimum", False
    behind = "short"  # to fall short of the optimum is not to lose
    legend = "± is a 95% interval over drops. steps is steps to converge."
    marks: ClassVar = {"bound": ("^", "the optimum")}
    columns: ClassVar = {
        "relative_difference": ("rel.diff", ".4f"),
        "optimal": ("optimal", ".1%"),
        "steps_to_converge": ("steps", ".0f"),
        "violation_rate": ("broken", ".1%"),
    }
    sweep_columns = ("relative_difference", "optimal", "steps_to_converge")
    arrays = ("objective", *sweep_columns)

    @property
    def training(self) -> str:
        return f"On {self.load}"

    @property
    def load(self) -> str:
        return f"{self.summary['drops']} drops"

    @property
    def load_columns(self) -> dict[str, Any]:
        return {}

    @property
    def terms(self) -> list[str]:
        return [
            "A drop is one random placement of the users, and its optimum is found by exhaustive search.",
            "Fitness is the objective.",
            "The gap to the optimum is given in two ways. The verdict's percentage, or ratio, is the mean objective "
            "over the mean optimum. The relative difference is 1 - objective / optimum in each drop, then averaged, so "
            "it weighs drops with a low optimum more.",
        ]

    @property
    def verdict(self) -> str:
        protocols, optimum = self.summary["protocols"], self.summary["best_baseline"]
        if "verdict" not in self.summary:
            return f"The optimum is {protocols[optimum]['objective']['mean']:.3f}, over {self.load}."
        (share, difference), found = self.episode_phrases, protocols["learned"]["optimal"]["mean"]
        return f"Verdict: learned reaches {share}, and finds it in {found:.1%} of {self.load}: {difference}."

    def phrases(self, result: Mapping[str, Any], difference: str) -> list[str]:
        return [f"{result['ratio']:.1%} of the optimum", difference]

    @staticmethod
    def tally(judged: Sequence[Presentation]) -> str:
        ratios = [each.summary["verdict"]["ratio"] for each in judged]
        return f"Learned reaches {min(ratios):.1%} to {max(ratios):.1%} of the optimum in the underlay runs."
