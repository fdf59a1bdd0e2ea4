"""Whether a learned protocol beat the best hand-made one, judged by their paired difference."""

from collections.abc import Mapping
from typing import Any, Literal

Summary = Mapping[str, Any]
"""The contents of a `summary.json`."""


def outcome(summary: Summary) -> Literal["won", "tied", "lost"]:
    """A tie is a 95% interval that holds 0."""
    difference = summary["verdict"]["difference"]
    if abs(difference["mean"]) <= difference["ci95"]:
        return "tied"
    return "won" if difference["mean"] > 0 else "lost"


def verdict(summary: Summary) -> str:
    """One line, for a summary with or without a learned protocol."""
    if "verdict" not in summary:
        return f"The best hand-made protocol is {summary['best_baseline']}."
    result, difference, *ratio = short_verdict(summary)
    return f"Verdict: learned {result}, the best hand-made protocol: {', '.join([difference, *ratio])}."


def short_verdict(summary: Summary) -> list[str]:
    """The same in short phrases, for a table's cell."""
    if "verdict" not in summary:
        return [f"best: {summary['best_baseline']}"]
    result = summary["verdict"]
    verb = {"won": "WON against", "tied": "TIED with", "lost": "LOST to"}[outcome(summary)]
    difference = f"{result['kpi']} {result['difference']['mean']:+.4f} ± {result['difference']['ci95']:.4f}"
    ratio = [] if result["ratio"] is None else [f"{result['ratio']:.3f}x"]
    return [f"{verb} {result['against']}", difference, *ratio]
