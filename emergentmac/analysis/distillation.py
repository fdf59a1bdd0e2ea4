"""From a protocol to a few rules: imitate it, then drop what its fitness and its choices do not need."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from emergentmac.analysis.facts import Persistence, Record, at_most, record
from emergentmac.analysis.imitation import Imitation, tables_of
from emergentmac.analysis.interventions import fitness_of
from emergentmac.analysis.rules import PARTS, Rule, Rules
from emergentmac.core.protocol import Protocol
from emergentmac.evaluation.scoring import Episodes

MAX_RULES = 20
UE_SLOTS = 48_000
FEW_SYMBOLS = 8
"""More symbols bring more conditions to search, so only half as many slots are imitated."""
SLOTS_FOR_SHORTENING = 3000
"""Slots that may be played to try rules with a condition less, which bounds the time."""

# What each is worth, as a share of the protocol's fitness.
AGREEMENT = 0.2
RULE = 0.001
CONDITION = 0.0002

Merit = Callable[[Rules], float]


def agreement(rules: Rules, played: Record) -> dict[str, float | None]:
    """The share of each part's recorded choices that the rules make too."""
    shares: dict[str, float | None] = {}
    for part in PARTS:
        same = (rules.choose(part, played.facts(part)) == played.meant(part))[played.matters(part)]
        shares[part] = float(same.double().mean()) if len(same) else None
    return shares


def _changed(rules: Rules, part: str, old: Rule, *new: Rule) -> Rules:
    kept = [each for rule in rules.lists[part] for each in (new if rule == old else [rule])]
    return replace(rules, lists={**rules.lists, part: list(dict.fromkeys(kept))})


def _each(rules: Rules) -> Iterator[tuple[str, Rule]]:
    return ((part, rule) for part, listed in rules.lists.items() for rule in listed)


def distil(episodes: Episodes, protocol: Protocol, persistent: Persistence) -> Rules:
    """At most `MAX_RULES` rules, chosen on these episodes. They earn nothing by outscoring the protocol."""
    episodes, spec = at_most(episodes, UE_SLOTS), episodes.scenario.spec
    few = protocol.vocabulary.downlink + protocol.vocabulary.uplink <= FEW_SYMBOLS
    played = record(episodes if few else at_most(episodes, UE_SLOTS // 2), protocol, persistent)
    target = float(fitness_of(episodes, protocol).mean())
    tables = tables_of(played, spec, protocol.vocabulary.downlink)

    def fitness(rules: Rules) -> float:
        return float(fitness_of(episodes, rules).mean())

    def merit(rules: Rules) -> float:
        lost = max(0.0, target - fitness(rules)) / max(abs(target), 0.01)
        size = sum(RULE + CONDITION * len(rule.when) for _, rule in _each(rules))
        return AGREEMENT * sum(share or 0.0 for share in agreement(rules, played).values()) - lost - size

    lists = {part: Imitation(played, part, tables).plain() for part in ("action", "ucm")}
    rules = _with_bs(Rules(protocol.vocabulary, persistent, tables, lists), played, merit, fitness)
    return _pruned(rules, merit, SLOTS_FOR_SHORTENING // spec.slots)


def _with_bs(ues: Rules, played: Record, merit: Merit, fitness: Merit) -> Rules:
    """The best of several BSs: one sends set symbols, and the others grant, by UE or in another order."""
    bs = Imitation(played, "dcm", ues.tables)

    def grown(rules: list[Rule]) -> Rules:
        return replace(ues, tables=bs.tables, lists={**ues.lists, "dcm": rules})

    plain, granting = grown(bs.plain()), grown(bs.granting())
    ranked = [name.removesuffix(".rank") for name in played.bs if name.endswith(".rank")]
    orders = ["ue", "turn", "-ucm", *ranked, *(f"-{name}" for name in ranked)]

    def best_ordered(rules: Rules, by: Merit = merit) -> Rules:
        return max((replace(rules, tables=replace(ues.tables, order=order)) for order in orders), key=by)

    reordered, simple = best_ordered(granting), [best_ordered(grown(rules)) for rules in bs.serving_requests()]
    if serving := bs.serving_backlogs():
        tables = best_ordered(grown(serving[len(serving) // 2]), fitness).tables
        simple.append(max((replace(grown(rules), tables=tables) for rules in serving), key=fitness))
    if reordered.tables.order == "ue":
        return max(plain, granting, *simple, key=merit)
    bs.tables = reordered.tables
    return max(plain, reordered, grown(bs.granting()), *simple, key=merit)


def _pruned(rules: Rules, merit: Merit, trials: int) -> Rules:
    """Drop conditions, in at most so many trials, then rules, the least useful first."""
    best = merit(rules)
    for part, rule in list(_each(rules))[::-1]:
        for condition in rule.when[::-1][: max(0, trials)]:
            shorter = Rule(tuple(each for each in rule.when if each != condition), rule.then)
            trial, trials = _changed(rules, part, rule, shorter), trials - 1
            if (value := merit(trial)) > best:
                best, rules, rule = value, trial, shorter
    without = {each: merit(_changed(rules, *each)) for each in _each(rules)}
    for each in sorted(without, key=lambda each: -without[each]):
        trial = _changed(rules, *each)
        if (value := merit(trial)) > best or len(rules) > MAX_RULES:
            best, rules = value, trial
    return rules
