"""How each kind of run is put into words, tables and sections. Nothing here imports matplotlib."""

import pkgutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from emergentmac.core.seeds import pool_seeds

KINDS = dict.fromkeys(("underlay_qoe", "underlay_power"), "emergentmac.underlay.presentation:UnderlayPresentation")
KINDS["nr"] = "emergentmac.reports.nr.presentation:NrPresentation"
"""By scenario, where it is not `Presentation` itself."""
BEST = "best hand-made"
PRIORS = {
    "none": "Prior none means from scratch: no control symbol starts with a meaning.",
    "signalling": "Prior signalling means that control symbols start as grants and buffer reports, and may change.",
    "grants": "Prior grants means that downlink symbols are fixed as grants, which UEs always obey.",
}
KINDS_IN_WORDS = {
    "reference": "A reference reads the hidden state, such as every buffer, so it is not a rival.",
    "bound": "A bound is what no protocol can beat, so it is not a rival.",
}


def present(summary: Mapping[str, Any]) -> "Presentation":
    name = KINDS.get(str(summary.get("config", {}).get("scenario")))
    kind: type[Presentation] = pkgutil.resolve_name(name) if name else Presentation
    return kind(summary)


@dataclass
class Presentation:
    """Of a MAC scenario's `summary.json`. Another kind of run overrides what differs."""

    summary: Mapping[str, Any]

    sections = "emergentmac.reports.sections"
    """The module whose `of_run` and `of_family` make its figures and tables."""
    unit = "episodes"
    rival = BEST
    behind = "lost"
    pools_seeds = True
    legend = "± is a 95% interval over test episodes. Delays are in slots, ctrl in bits."
    marks: ClassVar = {"reference": ("*", "not a rival in the verdict"), "bound": ("^", "not a rival in the verdict")}
    columns: ClassVar = {
        "goodput_mbps": ("Mbit/s", ".2f"),
        "jfi": ("JFI", ".2f"),
        "collision_rate": ("coll.", ".1%"),
        "delivered_share": ("deliv.", ".1%"),
        "delay_ttis": ("delay", ".1f"),
        "delay_p99_ttis": ("p99", ".0f"),
        "overhead_bits": ("ctrl", ".0f"),
    }
    """The terminal's heading and number format for each KPI after the objective."""
    sweep_columns: ClassVar[Sequence[str]] = ("goodput_mbps", "delay_ttis", "overhead_bits")
    arrays: ClassVar[Sequence[str]] = ("ue_goodput_mbps",)
    """The KPIs that its sections read from `episodes.npz`."""

    @property
    def method(self) -> dict[str, str]:
        """The learner and its prior, if it has one; nothing for baselines alone."""
        labels = self.summary["labels"] if "learned" in self.summary["protocols"] else {}
        return {key: str(labels[key]) for key in ("learner", "prior") if key in labels}

    @property
    def training(self) -> str:
        prior = self.method["prior"]
        return "With no prior" if prior == "none" else f"With the {prior} prior, so not from scratch"

    @property
    def cell_keys(self) -> tuple[str, ...]:
        """Those by which a title names the cell."""
        return "scenario", "U", "M", "T", "p_a"

    @property
    def load(self) -> str:
        return f"{self.summary['load']['L_SDU']}-bit SDUs, load {number(self.summary['load']['density'], '.2f')}"

    @property
    def load_columns(self) -> dict[str, Any]:
        return {"sdu_bits": self.summary["load"]["L_SDU"], "offered_load": self.summary["load"]["density"]}

    def kind_of(self, protocol: str) -> str:
        """`hand-made`, `reference` or `bound` for a baseline; otherwise `learned` or `untrained`."""
        return str(self.summary["baselines"].get(protocol, {}).get("kind", protocol))

    def role_of(self, protocol: str) -> str:
        """Its kind, with the best hand-made protocol set apart."""
        kind = self.kind_of(protocol)
        return BEST if kind == "hand-made" and protocol == self.summary["best_baseline"] else kind

    @property
    def kind_terms(self) -> list[str]:
        return [words for kind, words in KINDS_IN_WORDS.items() if kind in map(self.kind_of, self.summary["baselines"])]

    @property
    def terms(self) -> list[str]:
        """What a reader must know before the first table."""
        terms = ["Fitness is the objective less any penalties, such as for lost SDUs or priced messages."]
        if self.trials and self.method:
            terms.append("The episode test is short runs from empty buffers, and trials are long runs under stress.")
        if prior := self.method.get("prior"):
            terms += ["The prior is what the learner is given before training.", *filter(None, [PRIORS.get(prior)])]
        return terms + self.kind_terms

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A row per protocol, with every KPI and its 95% interval."""
        return [
            {"protocol": name, "kind": self.kind_of(name)}
            | {kpi + end: x[part] for kpi, x in kpis.items() for part, end in (("mean", ""), ("ci95", "_ci95"))}
            for name, kpis in self.summary["protocols"].items()
        ]

    @property
    def trials(self) -> Mapping[str, Mapping[str, Any]]:
        trials: Mapping[str, Mapping[str, Any]] = self.summary.get("trials", {})
        return trials

    @property
    def trial_rows(self) -> list[dict[str, Any]]:
        """A row per trial and protocol."""
        return [
            {"trial": name, "passed": trial["passed"], "protocol": who} | {kpi: x["mean"] for kpi, x in kpis.items()}
            for name, trial in self.trials.items()
            for who, kpis in trial["protocols"].items()
        ]

    @property
    def worst_trial(self) -> str | None:
        """Of those not passed: the one furthest under its bar, or else one that was not run."""
        missed = [name for name, trial in self.trials.items() if not trial["passed"]]
        return min(missed, key=lambda name: self.trials[name]["margin"] or 0, default=None)

    @property
    def trial_columns(self) -> dict[str, Any]:
        """For a row of a sweep's table."""
        if not (self.trials and "verdict" in self.summary):
            return {}
        passed = sum(trial["passed"] for trial in self.trials.values())
        return {"trials_passed": passed, "trials_total": len(self.trials), "worst_trial": self.worst_trial}

    @property
    def no_traffic(self) -> bool:
        load = self.summary.get("load", {})
        return bool(load.get("arrived_sdus", load.get("density")) == 0)

    @property
    def outcome(self) -> str:
        """Of the episode test, by the paired difference to the best baseline."""
        return "no traffic" if self.no_traffic else self.outcome_of(self.summary["verdict"]["difference"])

    def outcome_of(self, difference: Mapping[str, float]) -> str:
        """A tie is a 95% interval that holds 0."""
        tied = abs(difference["mean"]) <= difference["ci95"]
        return "tied" if tied else "won" if difference["mean"] > 0 else self.behind

    @property
    def tone(self) -> str:
        """The colour of a report's verdict. A failed trial outweighs the episode test."""
        if "verdict" not in self.summary or self.no_traffic:
            return "plain"
        return "lost" if any(trial["run"] and not trial["passed"] for trial in self.trials.values()) else self.outcome

    @property
    def verdict(self) -> str:
        """One line, for a summary with or without a learned protocol."""
        if self.no_traffic:
            return "Verdict: none. The cell has no traffic, so there is nothing to compare. Raise p_a."
        if "verdict" not in self.summary:
            return f"The best hand-made protocol is {self.summary['best_baseline']}."
        result, *figures = self.episode_phrases
        seeds = self.summary["verdict"].get("seeds", 1)
        about = f"the method, over {seeds} seeds" if seeds > 1 else "this protocol: seeds were not sampled"
        worst = self.worst_trial
        reason = f" The worst is {worst}: {self.trials[worst]['reason']}." if worst else ""
        chosen = " of those chosen" * bool(self.summary["config"].get("evaluation.baselines"))
        return (
            f"Verdict: learned {result}, the best hand-made protocol{chosen}, in the episode test: "
            f"{', '.join(figures)}. Trials: {self.trials_passed}.{reason} This is about {about}."
        )

    @property
    def trials_passed(self) -> str:
        return "{trials_passed} of {trials_total} passed".format(**self.trial_columns) if self.trials else "none run"

    @property
    def short_verdict(self) -> list[str]:
        """The same in short phrases, for a table's cell."""
        if self.no_traffic or "verdict" not in self.summary:
            return ["no traffic" if self.no_traffic else f"best: {self.summary['best_baseline']}"]
        trials = [f"trials: {self.trials_passed}"] * ("trials" in self.summary)
        return [*self.episode_phrases, *trials, *[f"worst: {self.worst_trial}"] * bool(self.worst_trial)]

    @property
    def episode_phrases(self) -> list[str]:
        result = self.summary["verdict"]
        difference = f"{result['kpi']} {result['difference']['mean']:+.4f} ± {result['difference']['ci95']:.4f}"
        return self.phrases(result, difference)

    def phrases(self, result: Mapping[str, Any], difference: str) -> list[str]:
        verb = {"won": "WON against", "tied": "TIED with", "lost": "LOST to"}[self.outcome]
        ratio = [] if result["ratio"] is None else [f"{result['ratio']:.3f}x"]
        return [f"{verb} {result['against']}", difference, *ratio]

    @staticmethod
    def tally(judged: Sequence["Presentation"]) -> str:
        """The verdict on several runs. Those that differ in the seed alone are pooled, as a population is."""
        settings: dict[str, dict[Any, Presentation]] = {}
        for each in judged:
            config = dict(each.summary["config"])
            seed = config.pop("seed", None)
            setting = str(config) if "train" in each.summary else str(id(each))  # evaluations may be of any protocol
            settings.setdefault(setting, {})[seed] = each
        outcomes, tried = Counter[str](), []
        for first, *others in (seeds.values() for seeds in settings.values()):
            difference = pool_seeds([each.summary["verdict"]["difference"] for each in (first, *others)])
            outcomes["without traffic" if first.no_traffic else first.outcome_of(difference)] += 1
            tried += [all(each.worst_trial is None for each in (first, *others))] * bool(first.trials)
        counts = ", ".join(f"{x} {outcomes[x]}" for x in dict.fromkeys(("won", "tied", "lost", *outcomes)))
        trials = f"all passed in {sum(tried)} of {len(tried)} settings" if tried else "none run"
        pooled = " Seeds of a setting are pooled." * (len(settings) < len(judged))
        return (
            f"Verdict: against the best hand-made protocol in each setting, learned {counts}. Trials: {trials}.{pooled}"
        )


def number(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)
