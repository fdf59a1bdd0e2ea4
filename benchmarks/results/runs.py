"""Runs by their overrides. One that the parent folder already holds is not repeated."""

import json
import subprocess
import sys
from pathlib import Path

Table = list[list[str]]


def folder_of(parent: Path, overrides: str) -> Path:
    return parent / "_".join(sorted(overrides.replace("=", "-").replace("[]", "none").split()))


def summary_of(parent: Path, overrides: str) -> dict:
    folder = folder_of(parent, overrides)
    if not (folder / "summary.json").exists():
        new = [*overrides.split(), "logger=csv", f"out='{folder}'"]
        words = ["resume", str(folder)] if folder.exists() else new
        subprocess.run([sys.executable, "-m", "emergentmac", *words], check=True, stdout=sys.stderr)
    return json.loads((folder / "summary.json").read_text())


def fitness(summary: dict, protocol: str = "learned") -> float:
    return summary["protocols"][protocol]["fitness"]["mean"]
