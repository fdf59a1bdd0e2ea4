"""The sections of the benchmark: the jobs of each, and its tables."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import linear_regression, median

from benchmarks.speed import plan
from benchmarks.speed.commands import INPUTS
from benchmarks.speed.jobs import Job, Store
from benchmarks.speed.referee import episodes_per_s, time_to

Table = list[list[str]]
"""The head, then the rows."""
OVERHEADS = ("simulation", "Lightning", "logging", "checkpoints")


@dataclass(frozen=True)
class Section:
    jobs: list[Job]
    tables: Callable[[Store], Iterator[Table]]
    alone: bool = False
    """Its jobs need the whole machine."""


def spread(values: Iterable[float], show: Callable[[float], str]) -> str:
    """The median, then the least and the greatest."""
    values = sorted(values)
    return show(median(values)) + (f" ({show(values[0])} to {show(values[-1])})" if values[0] < values[-1] else "")


def seeded(function: str, keys: dict, first: int = 0) -> list[Job]:
    return [Job(function, keys | {"seed": first + seed}) for seed in plan.SEEDS]


RACES = {
    name: seeded(call, keys | {"cap_s": plan.RACE_S, "goal": max(plan.GOALS.values())})
    for name, (call, keys) in plan.RACERS.items()
}


def sooner(ours: float, peer: float, peer_end: float) -> str:
    """A peer that never got there gives only a bound."""
    if math.isinf(ours):
        return "not reached"
    return f"over {peer_end / ours:.2f}x" if math.isinf(peer) else f"{peer / ours:.2f}x"


def race(store: Store) -> Iterator[Table]:
    def seconds(values: Iterable[float]) -> str:
        return spread(values, lambda s: "never" if math.isinf(s) else f"{s:.1f}")

    peer, ours = sides = [[store[job] for job in jobs] for jobs in RACES.values()]
    table = [
        ["Processor seconds", *RACES, "We are sooner by"],
        ["To the first round", *(seconds(one[0]["seconds"] for one in side) for side in sides), ""],
        ["Of which compiling", *(seconds(one[0].get("compiling", 0) for one in side) for side in sides), ""],
    ]
    for name, goal in plan.GOALS.items():
        theirs, own = ([time_to(one, goal) for one in side] for side in (peer, ours))
        ratio = sooner(median(own), median(theirs), median(one[-1]["seconds"] for one in peer))
        table.append([f"To {name}, {goal:.3f}", seconds(theirs), seconds(own), ratio])
    for name, of in (("Untrained fitness", lambda scores: scores[0]), ("Best fitness", max)):
        fitness = ((of([point["fitness"] for point in one]) for one in side) for side in sides)
        table.append([name, *(spread(side, "{:.3f}".format) for side in fitness), ""])
    yield table


UNTIL_CAP = {"cap_s": plan.SAME_WORK_S, "goal": None}
Pairs = dict[str, tuple[list[Job], list[Job]]]


def rates(name: str, ours: list, theirs: list) -> list[str]:
    """A row of two sides' episodes per second, from their curves."""
    sides = [[episodes_per_s(curve) for curve in curves] for curves in (ours, theirs)]
    return [name, *(spread(side, "{:,.0f}".format) for side in sides), f"{median(sides[0]) / median(sides[1]):.2f}x"]


def side_by_side(other: str, pairs: Pairs) -> Section:
    """Our jobs and the other side's take turns, so that both meet the same load on the machine."""

    def tables(store: Store) -> Iterator[Table]:
        rows = [rates(name, *([store[job] for job in side] for side in sides)) for name, sides in pairs.items()]
        yield [["Episodes per second", "Ours", other, "Ratio"], *rows]

    return Section([job for sides in pairs.values() for pair in zip(*sides, strict=True) for job in pair], tables)


PEERS: Pairs = {
    name: (seeded("ours:race", ours | UNTIL_CAP), seeded(call, theirs | UNTIL_CAP))
    for name, (call, theirs, ours) in plan.SAME_WORK.items()
}


def earlier(checkout: Path) -> Section:
    """Another checkout runs its own `ours:race`, without the keys that it has no need of yet."""
    known = "".join(path.read_text() for path in (checkout / "conf" / "network").glob("*.yaml"))
    later = {key for key in plan.EPISODES_ALONE if key.rpartition(".")[2] not in known}
    pairs: Pairs = {}
    for name, keys in plan.EARLIER.items():
        ours = seeded("ours:race", keys | UNTIL_CAP, len(plan.SEEDS))  # not `same_work`'s, which ran at another time
        theirs = [Job(x.function, {key: x.keys[key] for key in x.keys if key not in later}, checkout) for x in ours]
        pairs[name] = ours, theirs
    return side_by_side("The earlier checkout", pairs)


WHOLE = [Job("commands:whole", {"command": command}) for command in plan.COMMANDS]


def commands(store: Store) -> Iterator[Table]:
    times = [["Command", "Seconds", "Limit"]]
    scores = [
        ["Run", "Objective", "Untrained", "Over the thesis's baseline", "Over the best hand-made", "JFI", "Reliability"]
    ]
    for job, (command, limit) in zip(WHOLE, plan.COMMANDS.items(), strict=True):
        times.append([f"`{f'emergentmac {command}'.strip()}`", f"{store[job]['seconds']:.0f}", str(limit)])
        for summary in store[job]["summaries"]:
            means = {name: {kpi: x["mean"] for kpi, x in kpis.items()} for name, kpis in summary["protocols"].items()}
            learned, thesis = means["learned"], "pf" if "pf" in means else "contention_free"
            scores.append(
                [
                    "`{scenario}`, U={U}".format(**summary["config"]),
                    *(f"{means[name]['objective']:.3f}" for name in ("learned", "untrained")),
                    *(
                        f"{learned['objective'] / means[name]['objective']:.3f}x `{name}`"
                        for name in (thesis, summary["best_baseline"])
                    ),
                    f"{learned['jfi']:.3f}",
                    f"{learned['reliability']:.2%}" if "reliability" in learned else "",
                ]
            )
    yield from (times, scores)


SHARES = {name: Job("shares:measure", keys) for name, keys in plan.PROFILED.items()}
UPDATES = Job("ours:updates", {"cases": plan.UPDATED})


def shares(store: Store) -> Iterator[Table]:
    accounts = ("updates", "acting", "evaluation", *OVERHEADS)
    table = [["Run", "Seconds", *(name.capitalize() for name in accounts), "Last four"]]
    for name, job in SHARES.items():
        seconds, total = store[job], sum(store[job].values())
        parts = [*(seconds[account] for account in accounts), sum(seconds[account] for account in OVERHEADS)]
        table.append([name, f"{total:.0f}", *(f"{part / total:.1%}" for part in parts)])
    yield table
    peak = store[UPDATES]["peak"]
    table = [["Update", "ms", "MFLOP", "GFLOP/s", f"Share of the peak, {peak / 1e9:.0f} GFLOP/s"]]
    for name, cost in store[UPDATES]["costs"].items():
        rate = cost["flops"] / cost["seconds"]
        figures = (cost["seconds"] * 1e3, cost["flops"] / 1e6, rate / 1e9)
        table.append([name, *(f"{figure:.1f}" for figure in figures), f"{rate / peak:.0%}"])
    yield table


GROWTH = {
    key: {
        name: Job("ours:scaling", {"key": key, "values": values} | cell | plan.GROWN_KEYS)
        for name, cell in plan.GROWN_CELLS.items()
    }
    for key, values in plan.GROWN.items()
}


def scaling(store: Store) -> Iterator[Table]:
    for key, values in plan.GROWN.items():
        table = [["ms per episode", *(f"{key}={value}" for value in values), "Exponent"]]
        for name, job in GROWTH[key].items():
            slope = linear_regression(*([math.log(x) for x in axis] for axis in (values, store[job]))).slope
            table.append([f"`{name}`", *(f"{seconds * 1e3:.2f}" for seconds in store[job]), f"{slope:.2f}"])
        yield table


VERBS = {size: Job("commands:verbs", {"size": size}) for size in reversed(INPUTS)}


def verbs(store: Store) -> Iterator[Table]:
    rows = sorted(((size, row) for size, job in VERBS.items() for row in store[job]), key=lambda x: -x[1]["seconds"])
    lines = [[f"`{row['command']}`", size, f"{row['seconds']:.2f}", str(row["limit"] or "")] for size, row in rows]
    yield [["Command", "Input", "Seconds", "Limit"], *lines]


GPU = Job("ours:gpu", {"cap_s": plan.GPU_S})


def gpu(store: Store) -> Iterator[Table]:
    result = store[GPU]
    row = (
        rates(result["name"], result["cuda"], result["cpu"]) if result else ["No CUDA device: not measured", "", "", ""]
    )
    yield [["Episodes per second", "`device=cuda seeds=8`", "One core", "Ratio"], row]


SECTIONS = {
    "race": Section([job for jobs in RACES.values() for job in jobs], race),
    "verbs": Section([*VERBS.values()], verbs),
    "shares": Section([*SHARES.values(), UPDATES], shares),
    "scaling": Section([job for jobs in GROWTH.values() for job in jobs.values()], scaling),
    "same_work": side_by_side("Peer", PEERS),
    "commands": Section(WHOLE, commands, alone=True),
    "gpu": Section([GPU], gpu, alone=True),
}
"""Those with long jobs come first, so that the cores end together."""
