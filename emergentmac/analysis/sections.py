"""An explanation as tables of plain text, for the terminal and the report. Nothing here imports torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Explanation = Mapping[str, Any]

PARTS = {"action": "UE action", "ucm": "UE message", "dcm": "BS message"}


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    note: str
    columns: list[str]
    rows: list[list[str]]


def sections(explanation: Explanation) -> list[Section]:
    """In reading order. Each title names the learner and the prior."""
    labels = explanation["labels"]
    whose = f"{labels['learner']}, prior={labels['prior']}"
    found = [_symbols(explanation, direction, whose) for direction in ("downlink", "uplink")]
    found += [_interventions(explanation, whose), _rules(explanation["rules"], whose)]
    return [*found, _cross_play(explanation["cross_play"], whose)] if explanation["cross_play"] else found


def _interval(value: Mapping[str, float | None], sign: str = "") -> str:
    return "-" if value["mean"] is None or value["ci95"] is None else f"{value['mean']:{sign}.3f} ± {value['ci95']:.3f}"


def _symbols(explanation: Explanation, direction: str, whose: str) -> Section:
    entries = explanation["dictionary"][direction]
    rows = [
        [
            str(entry["symbol"]),
            entry["name"] or "-",
            f"{entry['share']:.1%}",
            entry["when"] or "-",
            entry["follows"] or "-",
        ]
        for entry in entries
        if entry["share"]
    ]
    unused = ", ".join(str(entry["symbol"]) for entry in entries if not entry["share"])
    note = "A symbol has a name only where the evidence supports one." + (f" Unused: {unused}." if unused else "")
    columns = ["Symbol", "Name", "Share", "Sent when", "What follows"]
    return Section(direction, f"{direction.capitalize()} symbols ({whose})", note, columns, rows)


def _interventions(explanation: Explanation, whose: str) -> Section:
    rows = [["none", _interval(explanation["fitness"]), "", ""]]
    for trial in explanation["interventions"]:
        change = trial["change"]
        clear = change["mean"] is not None and abs(change["mean"]) > change["ci95"]
        reading = ("worse" if change["mean"] < 0 else "better") if clear else "no clear change"
        what = f"{trial['kind']} the {trial['direction']}"
        rows.append([what, _interval(trial["fitness"]), _interval(change, "+"), reading])
    note = f"Changes are paired over {explanation['episodes']} test episodes, with 95% intervals."
    columns = ["Intervention", "Fitness", "Change", "Reading"]
    return Section("interventions", f"Interventions ({whose})", note, columns, rows)


def _rules(rules: Explanation, whose: str) -> Section:
    rows = [
        [PARTS[part], str(number) if number < len(lines) else "", line]
        for part, lines in rules["text"].items()
        for number, line in enumerate(lines, start=1)
    ]
    kept = "" if rules["kept"] is None else f", {rules['kept']:.1%} of the protocol's"
    agreement = ", ".join(
        f"{share:.1%} of {PARTS[part]}s" for part, share in rules["agreement"].items() if share is not None
    )
    order = rules["protocol"]["tables"]["order"]
    served = f"by {order.lstrip('-')}, {'highest' if order.startswith('-') else 'lowest'} first"
    note = (
        f"The first rule that applies decides, and a rule's grants go {served}. "
        f"Run as a protocol, these {rules['count']} rules have a fitness of "
        f"{_interval(rules['fitness'])}{kept} (change {_interval(rules['change'], '+')}). They agree with {agreement}."
    )
    return Section("rules", f"Rules ({whose})", note, ["Decides", "No.", "Rule"], rows)


def _cross_play(cross: Explanation, whose: str) -> Section:
    players = cross["players"]
    rows = [[player, *map(_interval, row)] for player, row in zip(players, cross["fitness"], strict=True)]
    note = f"Fitness of the row's UEs with the column's BS, on {cross['episodes']} test episodes."
    if cross["left_out"]:
        note += f" {cross['left_out']} more seeds are left out."
    return Section("cross_play", f"Cross-play ({whose})", note, ["UEs of", *players], rows)
