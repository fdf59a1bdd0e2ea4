"""NR runs in words."""

from typing import Any, ClassVar

from emergentmac.reports.presentation import Presentation


class NrPresentation(Presentation):
    sections = "emergentmac.reports.nr.sections"
    pools_seeds = False
    legend = (
        "± is a 95% interval over drops. ctrl is the uplink band's share for requests, and pdcch the budget's used."
    )
    columns: ClassVar = {
        "on_time": ("on time", ".2%"),
        "delay_ms": ("ms", ".2f"),
        "delay_p99_ms": ("p99 ms", ".1f"),
        "control_share": ("ctrl", ".0%"),
        "pdcch_share": ("pdcch", ".0%"),
    }
    marks: ClassVar = {"reference": ("*", "sees the true queues"), "bound": ("^", "not a rival")}
    sweep_columns = ("on_time", "delay_p99_ms")
    arrays = ()

    @property
    def finds_capacity(self) -> bool:
        return bool(self.summary["config"]["evaluation.capacity"])

    @property
    def cell_keys(self) -> tuple[str, ...]:
        return ("scenario", "traffic", "M") if self.finds_capacity else ("scenario", "traffic", "U", "M")

    @property
    def load(self) -> str:
        load = self.summary["load"]
        return f"{load['ue_mbps']:.3g} Mbit/s a UE, {load['drops']} drops of {load['seconds']:.3g} s"

    @property
    def load_columns(self) -> dict[str, Any]:
        return {"ue_mbps": self.summary["load"]["ue_mbps"]}

    @property
    def terms(self) -> list[str]:
        drop = "A drop is one random placement of the UEs, with its own traffic and fading."
        satisfied = "A UE is satisfied when over 99% of each class's packets are on time."
        capacity = ["Capacity is the most UEs of which 90% are satisfied."] * self.finds_capacity
        return [drop, satisfied, *capacity, *self.kind_terms]

    @property
    def verdict(self) -> str:
        best, load = self.summary["best_baseline"], self.summary["load"]
        score = self.summary["protocols"][best]["objective"]
        if self.finds_capacity:
            line = f"The best hand-made protocol, {best}, carries {score['mean']:.1f} ± {score['ci95']:.1f} UEs."
        else:
            line = f"The best hand-made protocol, {best}, satisfies {score['mean']:.1%} of the UEs."
        if load["fewest_packets"] < 100:
            line += f" This is rough: some UE had only {load['fewest_packets']} packets of a class."
        return line
