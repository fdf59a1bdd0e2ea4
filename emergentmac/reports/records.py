"""Results as flat rows, for CSV files and W&B tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from emergentmac.reports.verdict import Summary, is_underlay, outcome

Status = Literal["finished", "failed", "unfinished", "unreadable"]
HARDWARE = ("device", "threads", "memory_gb")
"""Keys in which runs may differ and still be the same run."""


@dataclass(frozen=True)
class JobResult:
    """One job of a multirun. Only a finished one has a summary."""

    name: str
    swept: Mapping[str, Any]
    status: Status
    summary: Summary | None = None


def describe(values: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items())


def kind_of(summary: Summary, protocol: str) -> str:
    """`hand-made`, `reference` or `bound` for a baseline; otherwise `learned` or `untrained`."""
    return str(summary["baselines"].get(protocol, {}).get("kind", protocol))


def method_of(summary: Summary) -> dict[str, str]:
    """The learner and, where there are messages, its prior; nothing for baselines alone."""
    keys = ("learner",) if is_underlay(summary) else ("learner", "prior")
    return {key: str(summary["labels"][key]) for key in keys} if "learned" in summary["protocols"] else {}


def method_line(method: Mapping[str, str]) -> str:
    return ", ".join(f"{key} {value}" for key, value in method.items())


def protocol_rows(summary: Summary) -> list[dict[str, Any]]:
    """A row per protocol, with every KPI and its 95% interval."""
    return [
        {"protocol": name, "kind": kind_of(summary, name)}
        | {kpi + suffix: value[part] for kpi, value in kpis.items() for part, suffix in _PARTS}
        for name, kpis in summary["protocols"].items()
    ]


_PARTS = (("mean", ""), ("ci95", "_ci95"))


def sweep_rows(jobs: Sequence[JobResult]) -> list[dict[str, Any]]:
    """A row per job and protocol. A job without results keeps one row, which says so."""
    rows = []
    for job in jobs:
        head = {"job": job.name, "status": job.status, **job.swept}
        if not job.summary:
            rows.append(head)
        else:
            rows += [head | _setting(job.summary) | row for row in protocol_rows(job.summary)]
    return rows


def _setting(summary: Summary) -> dict[str, Any]:
    labels, load, learned = summary["labels"], {}, {}
    if not is_underlay(summary):
        load = {"sdu_bits": summary["load"]["L_SDU"], "offered_load": summary["load"]["density"]}
    if "verdict" in summary:
        learned = method_of(summary) | {"verdict": outcome(summary)}
    return {"formula": labels["objective"], **load, "best_baseline": summary["best_baseline"], **learned}
