"""The commands and code of the README and the manual run as they are written, on a thousandth of the budget."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from emergentmac.config.compose import Composer

ROOT = Path(__file__).parents[2]
QUICK = ["README.md", "docs/tutorial.md", "docs/api.md", "docs/extending.md", "docs/underlay.md"]
SLOW = ["docs/nr.md", "docs/sweeps.md", "docs/trials.md"]
ELSEWHERE = re.compile("^python3 -m venv|^pip install|^wandb |launcher=slurm")
"""Installs, agents and SLURM have their own tests."""
SMALL = {"T": 6, "evaluation.episodes": 8, "evaluation.test_episodes": 16, "evaluation.checks": 2}
SMALL |= {"evaluation.trials": [], "evaluation.drops": 2, "evaluation.most_s": 0.1, "evaluation.tuning_rounds": 0}
SMALL |= {"evaluation.tuning_ues": 20, "evaluation.tuning_slots": 100}


@pytest.fixture
def small_budget(monkeypatch):
    flat = Composer.flat

    def shrunk(*job):
        values = flat(*job)
        small = {key: value for key, value in SMALL.items() if key in values}
        return values | small | {"episodes": int(values["episodes"]) // 1000 or values["episodes"]}

    monkeypatch.setattr(Composer, "flat", shrunk)


@pytest.mark.usefixtures("small_budget", "no_reports")
@pytest.mark.parametrize("page", [*QUICK, *(pytest.param(page, marks=pytest.mark.study) for page in SLOW)])
def test_page_runs(cli, monkeypatch, forget_plugins, page):
    """A block that starts with a file's name is that file. The other Python blocks run in one namespace."""
    monkeypatch.setenv("WANDB_MODE", "disabled")
    shutil.copytree(ROOT / "examples", "examples")
    Path("capture.csv").write_text("Time,Length\n" + "".join(f"{n * 0.004:.3f},{300 + n}\n" for n in range(400)))
    blocks = re.findall(r"^```(sh|python|yaml)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    names = {}
    for language, text in blocks:
        if language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                forget_plugins()
                run_line(cli, line)
        elif file := re.match(r"(?:# @package _global_\n)?# (\S+\.(?:py|yaml))\n", text):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(text)
        else:
            exec(compile(text, page, "exec"), names)


def run_line(cli, line):
    if ELSEWHERE.search(line):
        return
    program, _, rest = line.partition("emergentmac")
    assert program in ("", "python -m "), f"cannot run: {line}"
    result = cli(*shlex.split(rest, comments=True))
    assert result.code == 0, f"{line}\n{result.err}"
