"""Usage: python -m benchmarks.results FOLDER [STUDY ...]. Trains what FOLDER lacks, and prints the tables."""

import sys
from functools import partial
from pathlib import Path

from benchmarks.results.ablation import ablation
from benchmarks.results.language import language
from benchmarks.results.studies import STUDIES, study

TABLES = {name: partial(study, name=name) for name in STUDIES} | {"language": language, "ablation": ablation}


def main(parent: str, *names: str) -> None:
    for name in names or TABLES:
        head, *rows = TABLES[name](Path(parent).resolve())
        print(f"\n{name}\n", *("| " + " | ".join(line) + " |" for line in [head, ["---"] * len(head), *rows]), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
