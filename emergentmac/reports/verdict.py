"""Whether a learned protocol beat the best hand-made one, judged by their paired difference."""

from collections.abc import Mapping
from typing import Any, Literal

Summary = Mapping[str, Any]
"""The contents of a `summary.json`."""


def is_underlay(summary: Summary) -> bool:
    """Its samples are drops, and its one baseline is the optimum."""
    return "drops" in summary


def outcome(summary: Summary) -> Literal["won", "tied", "lost", "short"]:
    """A tie is a 95% interval that holds 0. To fall short of the optimum is not to lose."""
    difference = summary["verdict"]["difference"]
    if abs(difference["mean"]) <= difference["ci95"]:
        return "tied"
    return "won" if difference["mean"] > 0 else "short" if is_underlay(summary) else "lost"


def verdict(summary: Summary) -> str:
    """One line, for a summary with or without a learned protocol."""
    if is_underlay(summary):
        return _underlay_verdict(summary)
    if "verdict" not in summary:
        return f"The best hand-made protocol is {summary['best_baseline']}."
    result, difference, *ratio = short_verdict(summary)
    return f"Verdict: learned {result}, the best hand-made protocol: {', '.join([difference, *ratio])}."


def _underlay_verdict(summary: Summary) -> str:
    protocols, drops = summary["protocols"], summary["drops"]
    if "verdict" not in summary:
        return f"The optimum is {protocols[summary['best_baseline']]['objective']['mean']:.3f}, over {drops} drops."
    share, difference = short_verdict(summary)
    found = f"finds it in {protocols['learned']['optimal']['mean']:.1%} of {drops} drops"
    return f"Verdict: learned reaches {share}, and {found}: {difference}."


def short_verdict(summary: Summary) -> list[str]:
    """The same in short phrases, for a table's cell."""
    if "verdict" not in summary:
        return [f"best: {summary['best_baseline']}"]
    result = summary["verdict"]
    difference = f"{result['kpi']} {result['difference']['mean']:+.4f} ± {result['difference']['ci95']:.4f}"
    if is_underlay(summary):
        return [f"{result['ratio']:.1%} of the optimum", difference]
    verb = {"won": "WON against", "tied": "TIED with", "lost": "LOST to"}[outcome(summary)]
    ratio = [] if result["ratio"] is None else [f"{result['ratio']:.3f}x"]
    return [f"{verb} {result['against']}", difference, *ratio]
