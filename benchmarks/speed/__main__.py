"""Run the speed benchmark, and print the tables of docs/performance.md. Results that FOLDER holds are kept."""

import argparse
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed.jobs import Store
from benchmarks.speed.sections import SECTIONS, earlier
from emergentmac.training.pool import available_cores


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser("nox -s bench --", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"by default, all of: {', '.join(SECTIONS)}")
    parser.add_argument("--folder", type=Path, default=Path("runs/bench"))
    parser.add_argument("--environments", type=Path, default=Path(".nox"), help="holds each peer's")
    parser.add_argument("--earlier", type=Path, help="a checkout of release 0.3.0 or later, to compare with")
    parser.add_argument("--at-once", type=int, choices=(1, 2), default=2, help="single-threaded jobs side by side")
    args = parser.parse_intermixed_args(words)
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"{min(unknown)} is not a section. Choose from: {', '.join(SECTIONS)}.")
    if args.earlier and not (args.earlier / "benchmarks" / "speed" / "ours.py").is_file():
        parser.error(f"{args.earlier} is not a checkout with this benchmark. Make one with `git worktree add`.")
    sections = {name: SECTIONS[name] for name in args.sections or (() if args.earlier else SECTIONS)}
    sections |= {"earlier": earlier(args.earlier.absolute())} if args.earlier else {}
    store = Store(args.folder, args.environments)
    for alone, at_once in ((False, args.at_once), (True, 1)):
        store.run((job for each in sections.values() if each.alone == alone for job in each.jobs), at_once)

    print(
        f"{platform.machine()}, {available_cores()} cores, Python {platform.python_version()}, torch {version('torch')}"
    )
    failed = [name for name, each in sections.items() if not all(store.path(job).exists() for job in each.jobs)]
    for name, section in sections.items():
        print(f"\n## {name}")
        if name in failed:
            print("\nA job failed. Run this again to retry it.")
            continue
        for head, *rows in section.tables(store):
            print("", *("| " + " | ".join(line) + " |" for line in [head, ["---"] * len(head), *rows]), sep="\n")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
