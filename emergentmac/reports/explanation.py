"""An explanation in sentences and as tables, for the terminal and the report."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from emergentmac.reports.runs import Run, Stat, grouped
from emergentmac.reports.sheets import Share, Sheet, text

Explanation = Mapping[str, Any]
Part = tuple[str, str, list[dict[str, Any]]]
"""A table's title, caption and rows."""

PARTS = {"action": "UE action", "ucm": "UE message", "dcm": "BS message"}
LINKS = {
    "downlink": ("The base station (BS) sends", "the UEs", "A DCM is the BS's control message to one UE."),
    "uplink": ("The UEs send", "the BS", "A UCM is a UE's control message to the BS."),
}
"""Each direction's senders, its readers, and the name of its messages."""
FACTS = {
    "level": "buffer level",
    "dcm": "DCM",
    "ucm": "UCM",
    "ue": "UE index",
    "turn": "(UE index - slot) mod U",
    "decoded_rbs": "RBs just decoded",
    "busy_rbs": "busy RBs",
    "received_bits": "bits received",
    "recent_bits": "recent throughput",
    "recent_slots": "slots averaged over",
    "efficiency": "spectral efficiency",
    "age": "age of the oldest SDU",
}
FLAGS = {"decoded": ("its block was decoded", "no block of its own was decoded")}
FLAGS["garbled"] = ("a block was undecodable", "no block was undecodable")
CONDITION = re.compile(r"(\w+)(\.rank|\.others)?(?:\[-(\d)\])? (=|!=|>=|<=) (\S+?)(?=:| |$)")
TESTS = {"=": "=", "!=": "≠", ">=": "≥", "<=": "≤"}
KINDS = {"grant of": "grants of different RBs", "request,": "requests for different buffer levels"}
KINDS["buffer report,"] = KINDS["report,"] = "reports of different buffer levels"
"""Names that are summed up together, by how they begin."""


def explained(explanation: Explanation, runs: Sequence[Run] = ()) -> list[Sheet]:
    """In reading order. Each title names the learner and the prior."""
    whose = "{learner}, prior={prior}".format_map(explanation["labels"])
    parts = {link: _symbols(explanation["dictionary"][link], link) for link in LINKS}
    parts |= {"interventions": _interventions(explanation), "rules": _rules(explanation["rules"])}
    if explanation["cross_play"]:
        parts["cross_play"] = _cross_play(explanation["cross_play"])
    return [Sheet(name, f"{title} ({whose})", note, rows, runs) for name, (title, note, rows) in parts.items()]


def gist(explanation: Explanation) -> list[str]:
    """What each direction says, whether it is heeded, and how well rules stand for the protocol."""
    rules = explanation["rules"]
    kept = f"has a fitness of {text(Stat.of(rules['fitness']))}"
    kept = kept if rules["kept"] is None else f"keeps {rules['kept']:.1%} of its fitness"
    serves = f" In them, the BS grants {order}." if (order := _order(rules)) else ""
    return [
        *(f"{_says(explanation['dictionary'][link], link)} {_heeded(explanation, link)}".strip() for link in LINKS),
        f"Written down as {rules['count']} if-then rule{'s' * (rules['count'] != 1)}, the protocol {kept}.{serves}",
    ]


def _says(entries: Sequence[Explanation], link: str) -> str:
    used, senders = [entry for entry in entries if entry["share"]], LINKS[link][0]
    if len(used) < 2:
        return f"{senders} no information: the {link} symbol is always the same."
    return f"{senders} {len(used)} of the {len(entries)} {link} symbols: {'; '.join(_meanings(used))}."


def _meanings(used: Sequence[Explanation]) -> Iterator[str]:
    def kind(entry: Explanation) -> str:
        name = entry["name"] or ""
        return next((words for start, words in KINDS.items() if name.startswith(start)), name)

    kinds = grouped(used, kind)
    unnamed = kinds.pop("", [])
    for name, same in sorted(kinds.items(), key=lambda item: -sum(entry["share"] for entry in item[1])):
        symbols = ", ".join(str(entry["symbol"]) for entry in same)
        if len(same) == 1:
            yield f'symbol {symbols} means "{same[0]["name"]}"'
        else:
            yield f"{len(same)} are {name}" if name in KINDS.values() else f'symbols {symbols} mean "{name}"'
    if unnamed:
        yield f"{len(unnamed)} {'have' if unnamed[1:] else 'has'} no clear meaning"


def _heeded(explanation: Explanation, link: str) -> str:
    if sum(entry["share"] > 0 for entry in explanation["dictionary"][link]) < 2:
        return ""
    trial = next(x for x in explanation["interventions"] if (x["kind"], x["direction"]) == ("shuffle", link))
    if _reading(trial["change"]) != "worse":
        return f"They do not help {LINKS[link][1]}: shuffled at random, they do as well."
    before, after = explanation["fitness"]["mean"], trial["fitness"]["mean"]
    return f"With these messages shuffled at random, fitness falls from {before:.3f} to {after:.3f}."


def _plain(line: str) -> str:
    """With the facts of its conditions in words."""

    def condition(match: re.Match[str]) -> str:
        fact, of, ago, test, value = match.groups()
        slots = int(ago or 0) + (fact == "action")
        earlier = f" {slots} slot{'s' * (slots > 1)} ago" * bool(slots)
        if fact in FLAGS and not of and test == "=":
            return FLAGS[fact][value == "0"] + earlier
        name = {".rank": "UEs with higher {}", ".others": "sum of the others' {}s"}.get(of, "{}")
        return f"{name.format(FACTS.get(fact, fact))}{earlier} {TESTS[test]} {value}"

    return CONDITION.sub(condition, line)


def _by_meaning(entry: Explanation) -> tuple[str, list[int]]:
    """Like names side by side, in the order of their RBs or levels, and symbols with no name last."""
    name = entry["name"] or "~"
    return name.split()[0], [int(number) for number in re.findall(r"\d+", name)]


def _symbols(entries: Sequence[Explanation], link: str) -> Part:
    rows = [
        {"symbol": entry["symbol"], "name": entry["name"], "share": Share(entry["share"])}
        | {"sent when": entry["when"] and _plain(entry["when"]), "what follows": entry["follows"]}
        for entry in sorted(entries, key=_by_meaning)
        if entry["share"]
    ]
    unused = ", ".join(str(entry["symbol"]) for entry in entries if not entry["share"])
    note = (
        f"{LINKS[link][2]} A symbol has a name only where the evidence supports one. In brackets is how often it is "
        "sent in that case, or how often that follows."
    )
    if link == "uplink":
        note += " The buffer level counts SDUs on one channel, and the RBs needed on a grid."
    return f"{link.capitalize()} symbols", note + f" Unused: {unused}." * bool(unused), rows


def _reading(change: Explanation) -> str:
    clear = change["mean"] is not None and abs(change["mean"]) > change["ci95"]
    return ("worse" if change["mean"] < 0 else "better") if clear else "no clear change"


def _interventions(explanation: Explanation) -> Part:
    rows: list[dict[str, Any]] = [{"intervention": "none", "fitness": Stat.of(explanation["fitness"])}]
    for trial in explanation["interventions"]:
        row = {"intervention": f"{trial['kind']} the {trial['direction']}", "fitness": Stat.of(trial["fitness"])}
        rows.append(row | {"change": Stat.of(trial["change"]), "reading": _reading(trial["change"])})
    note = (
        "Muted, every message reads as symbol 0. Shuffled, it is swapped for a random UE's in a random episode. "
        f"Changes are paired over {explanation['episodes']} test episodes, with 95% intervals."
    )
    return "Interventions", note, rows


def _order(rules: Explanation) -> str:
    """In which the BS's rules serve the UEs, if they grant."""
    if not any(rule["then"][0] in ("grant", "renew", "serve") for rule in rules["protocol"]["lists"]["dcm"]):
        return ""
    order = rules["protocol"]["tables"]["order"]
    fact = order.lstrip("-")
    return f"in order of {FACTS.get(fact, fact)}, {'lowest' if order == fact else 'highest'} first"


def _rules(rules: Explanation) -> Part:
    rows = [
        {"decides": PARTS[part], "no.": str(number) if number < len(lines) else "", "rule": _plain(line)}
        for part, lines in rules["text"].items()
        for number, line in enumerate(lines, start=1)
    ]
    kept = "" if rules["kept"] is None else f", {rules['kept']:.1%} of the protocol's"
    agreement = ", ".join(
        f"{share:.1%} of {PARTS[part]}s" for part, share in rules["agreement"].items() if share is not None
    )
    served = f", and a rule's grants go {order}" if (order := _order(rules)) else ""
    note = (
        f"A DCM or UCM in a rule is the last one read or sent. The first rule that applies decides{served}. "
        f"Run as a protocol, these {rules['count']} rules have a fitness of "
        f"{text(Stat.of(rules['fitness']))}{kept} (change {text(Stat.of(rules['change']))}). "
        f"They agree with {agreement}."
    )
    return "Rules", note, rows


def _cross_play(cross: Explanation) -> Part:
    pairs = zip(players := cross["players"], cross["fitness"], strict=True)
    rows = [{"UEs of": player, **dict(zip(players, map(Stat.of, row), strict=True))} for player, row in pairs]
    note = f"Fitness of the row's UEs with the column's BS, on {cross['episodes']} test episodes."
    if cross["left_out"]:
        note += f" {cross['left_out']} more seeds are left out."
    return "Cross-play", note, rows
