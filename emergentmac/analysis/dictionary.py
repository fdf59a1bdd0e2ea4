"""What each symbol means. Names rest on behaviour alone, never on a symbol's number or on the prior.

There are two kinds of evidence: episodes as the protocol plays them, and episodes in which a few messages
are forged. Only the second kind shows that a symbol causes what follows it.
"""

from typing import Any

import torch
from torch import Tensor

from emergentmac.analysis.conditions import Search, holds, in_words
from emergentmac.analysis.facts import Persistence, Record, Recorder, commonest, record
from emergentmac.analysis.imitation import MAX_LEVEL
from emergentmac.analysis.interventions import Forge, Tampered
from emergentmac.analysis.wording import action_name, order_name, spans
from emergentmac.core.protocol import Protocol
from emergentmac.core.scenario import Scenario
from emergentmac.evaluation.scoring import Episodes

MIN_SAMPLES = 10
NEARLY_ALWAYS = 0.9
MOSTLY = 0.75
MIN_F1 = 0.4
MIN_EFFECT = 0.2
"""By how much a forged DCM must raise the probability of an action to be named for it."""
STANDARD_ERRORS = 3
GOALS_AT_ONCE = 32

Entry = dict[str, Any]


def dictionary(episodes: Episodes, protocol: Protocol, persistent: Persistence) -> dict[str, list[Entry]]:
    """An entry for each symbol of each direction."""
    played, scenario, vocabulary = record(episodes, protocol, persistent), episodes.scenario, protocol.vocabulary
    down, up = (Forge(part, played.chosen[part].unique()) for part in ("dcm", "ucm"))
    recorder = Recorder(protocol, persistent)
    episodes.score(Tampered(recorder, down, up))
    probed = recorder.record()
    orders = _orders(scenario, played, probed, down.forged())
    reports = _reports(scenario, played, probed, up.forged(), vocabulary.downlink)
    return {
        "downlink": _entries(played, "dcm", vocabulary.downlink, persistent.downlink, orders),
        "uplink": _entries(played, "ucm", vocabulary.uplink, persistent.uplink, reports),
    }


def _entries(played: Record, part: str, symbols: int, persistent: bool, meanings: dict[int, Entry]) -> list[Entry]:
    sent = played.chosen[part].flatten()
    counts = sent.bincount(minlength=symbols).tolist()
    when = _occasions(played, part, [symbol for symbol, count in enumerate(counts) if MIN_SAMPLES <= count < len(sent)])
    entries = [
        {"symbol": symbol, "name": None if count else "unused", "share": count / len(sent)}
        | {"when": "always" if count == len(sent) else when.get(symbol), "follows": None}
        | meanings.get(symbol, {})
        for symbol, count in enumerate(counts)
    ]
    if symbols == 1 or persistent:
        entries[0]["name"] = "no change" if persistent else "silence"
    return entries


def _occasions(played: Record, part: str, symbols: list[int]) -> dict[int, str]:
    """The one or two conditions that best tell when each symbol is sent, by F1 score, with how often it then is."""
    facts, sent, found = played.facts(part), played.chosen[part], {}
    search = Search(facts)
    for first in range(0, len(symbols), GOALS_AT_ONCE):
        some = symbols[first : first + GOALS_AT_ONCE]
        paths = search.narrow((sent.flatten() == torch.tensor(some)[:, None]) * 2.0 - 1, depth=2)
        for symbol, path in zip(some, paths, strict=True):
            event = sent == symbol
            covers = {conditions: holds(conditions, facts) for conditions in path}
            f1 = {when: float(2 * (event & rows).sum() / (event.sum() + rows.sum())) for when, rows in covers.items()}
            best = max(f1, key=lambda when: f1[when] - 0.02 * len(when))
            if best and f1[best] >= MIN_F1:
                found[symbol] = f"{in_words(best)} ({_share(event, covers[best]):.0%})"
    return found


def _share(event: Tensor, among: Tensor) -> float:
    return float((event & among).sum() / among.sum().clamp(min=1))


def _raised(values: Tensor, treated: Tensor, control: Tensor, by: float = 0.0) -> bool:
    """Whether the treated rows' mean exceeds the control rows', by that much and by more than chance."""
    ours, theirs = values[treated].double(), values[control].double()
    if min(len(ours), len(theirs)) < MIN_SAMPLES:
        return False
    error = (ours.var() / len(ours) + theirs.var() / len(theirs)).sqrt()
    return bool(ours.mean() - theirs.mean() > max(by, STANDARD_ERRORS * float(error)))


def _orders(scenario: Scenario[Any], played: Record, probed: Record, forged: Tensor) -> dict[int, Entry]:
    """What a UE with data does in the slot in which it reads each DCM, and the name that this supports."""
    sent, action = played.chosen["dcm"][:, :-1], played.chosen["action"][:, 1:]
    has_data, forged = played.matters("action")[:, 1:], forged.where(probed.matters("action"), -1)
    on_air = scenario.spec.footprint.cpu().any(-1)
    # The DCM that a UE reads two slots after it transmitted is the first that can tell it the outcome.
    waiting, probed_waiting = (on_air[each.ue["action[-1]"]] for each in (played, probed))
    waiting, decoded = waiting[:, 1:], played.bs.get("decoded", 0 * played.bs["dcm"])[:, :-1] > 0

    def causes(symbol: int, response: int, among: Tensor | bool = True) -> bool:
        others = (forged >= 0) & (forged != symbol)
        return _raised(probed.chosen["action"] == response, (forged == symbol) & among, others & among, MIN_EFFECT)

    entries = {}
    for symbol in sent[has_data].unique().tolist():
        read, name = (sent == symbol) & has_data, None
        usual, on_success = commonest(action[read]), commonest(action[read & decoded])
        share = _share(action == usual, read)
        follows = f"{action_name(scenario, usual)} ({share:.0%})"
        confirms = _share(sent == symbol, decoded) - _share(sent == symbol, waiting & ~decoded) >= 0.5
        if confirms and on_success and not on_air[on_success] and causes(symbol, on_success, probed_waiting):
            name = "ACK"
            if _share(decoded, sent == symbol) < NEARLY_ALWAYS:
                other = commonest(action[read & ~waiting])
                also = on_air[other] and causes(symbol, other, ~probed_waiting)
                name = f"{order_name(scenario, other)}, or ACK" if also else "ACK,"
                name += " after a transmission"
                follows = (
                    f"{action_name(scenario, on_success)} if it transmitted "
                    f"({_share(action == on_success, read & waiting):.0%}), "
                    f"else {action_name(scenario, other)} ({_share(action == other, read & ~waiting):.0%})"
                )
        elif share >= (0.5 if usual else NEARLY_ALWAYS) and causes(symbol, usual):
            name = order_name(scenario, usual)
        entries[symbol] = {"name": name, "follows": follows}
    return entries


def _reply(scenario: Scenario[Any], dcm: Tensor, granted: Tensor) -> str:
    """The BS's next DCMs in words, given the resources that each grants."""
    if not scenario.spec.footprint.any():
        return f"DCM {commonest(dcm)} ({(dcm == commonest(dcm)).float().mean():.0%})"
    if scenario.spec.footprint.shape[1] == 1:
        return f"a grant ({granted[dcm].mean():.0%})"
    return f"a grant of {granted[dcm].mean():.1f} RBs on average"


def _reports(scenario: Scenario[Any], played: Record, probed: Record, forged: Tensor, dcms: int) -> dict[int, Entry]:
    """What each UCM tells of the buffer, and whether the BS then grants more than for the emptiest symbol."""
    sent, level, reply = played.chosen["ucm"][:, :-1], played.ue["level"][:, :-1], played.meant("dcm")[:, 1:]
    granted = scenario.spec.footprint.cpu().sum(-1)[played.responses(dcms)]
    symbols = [symbol for symbol in sent.unique().tolist() if (sent == symbol).sum() >= MIN_SAMPLES]
    entries = {symbol: {"follows": _reply(scenario, reply[sent == symbol], granted)} for symbol in symbols}
    empty = {symbol: _share(level == 0, sent == symbol) for symbol in symbols if symbol or not played.persistent.uplink}
    if len(empty) < 2:
        return entries
    emptiest, names = max(empty, key=empty.__getitem__), {}
    for symbol in empty:
        if _raised(level, sent == symbol, sent == emptiest):
            heeded = _raised(granted[probed.meant("dcm")], forged == symbol, forged == emptiest)
            if 1 - empty[symbol] >= (MOSTLY if heeded else NEARLY_ALWAYS):
                names[symbol] = "request" if heeded else "buffer report" if scenario.spec.footprint.any() else "report"
    for symbol, name in names.items():
        levels, share = _levels(sent == symbol, level)
        graded = {"name": f"{name}, level {levels}", "when": f"level = {levels} ({share:.0%})"}
        entries[symbol] |= graded if len(names) > 1 else {"name": name}
    if names and empty[emptiest] >= NEARLY_ALWAYS:
        entries[emptiest]["name"] = "empty buffer"
    elif "request" in names.values():
        entries[emptiest]["name"] = "no request"
    return entries


def _levels(sent: Tensor, level: Tensor) -> tuple[str, float]:
    """The levels that a symbol stands for, and how often it is sent at those.

    They are those at which it is the usual symbol, if it is seldom sent elsewhere, or else the middle 90% of its own.
    """
    level = level.clamp(max=MAX_LEVEL)
    usual = [each for each in range(int(level.max()) + 1) if _share(sent, level == level[level >= each].min()) > 0.5]
    if _share(torch.isin(level, torch.tensor(usual)), sent) < NEARLY_ALWAYS:
        low, high = (int(level[sent].double().quantile(share, interpolation="lower")) for share in (0.05, 0.95))
        usual = list(range(low, high + 1))
    return spans(usual, int(level.max())), _share(sent, torch.isin(level, torch.tensor(usual)))
