"""The package works away from the checkout."""

import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAIN_JOB = ("scenario=contiguous", "reward=jfi", "-m", "U=2,4,6,8", "experiment=smoke")
WHERE = "import emergentmac; print(emergentmac.__file__)"


@pytest.fixture
def wheel(tmp_path):
    """Built from the source distribution, as a release is."""
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", ROOT], check=True)
    return next((tmp_path / "dist").glob("*.whl"))


def test_wheel_holds_every_preset(wheel):
    presets = {f"emergentmac/{path.relative_to(ROOT).as_posix()}" for path in (ROOT / "conf").rglob("*.yaml")}
    assert presets <= set(zipfile.ZipFile(wheel).namelist())


def test_example_learns_away_from_the_checkout(cli, wheel, monkeypatch):
    example = Path(shutil.copy(ROOT / "examples" / "power_control.py", "."))
    assert len(example.read_text().splitlines()) < 150
    zipfile.ZipFile(wheel).extractall("site")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))
    assert Path(cli.shell(program=[sys.executable, "-c", WHERE]).out.strip()).is_relative_to(Path("site").resolve())
    result = cli.shell("--plugin", example, "scenario=power", "episodes=8000", "logger=csv", "out=run")
    assert (result.code, result.err) == (0, "")
    fitness = {name: kpis["fitness"] for name, kpis in cli.summary("run")["protocols"].items()}
    fixed = fitness["fixed_power"]
    assert fitness["untrained"]["mean"] < fixed["mean"]
    assert fitness["learned"]["mean"] - fitness["learned"]["ci95"] > fixed["mean"] + fixed["ci95"]


@pytest.mark.study
def test_main_job_runs_from_a_wheel_and_from_a_git_url(cli, wheel):
    """The git URL installs the last commit."""
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    pip = ["venv/bin/python", "-m", "pip"]
    subprocess.run([*pip, "install", f"torch=={version('torch').partition('+')[0]}"], check=True)
    for name, source in {"wheel": wheel, "git": f"git+{ROOT.as_uri()}"}.items():
        subprocess.run([*pip, "install", source], check=True)
        result = cli.shell(*MAIN_JOB, f"out={name}", program=["venv/bin/emergentmac"])
        assert (result.code, result.err) == (0, "")
        assert len(list(Path(name).glob("*/summary.json"))) == 4
        assert 'pip install ".[slurm]"' in cli.shell("hydra/launcher=slurm", program=["venv/bin/emergentmac"]).err
        subprocess.run([*pip, "uninstall", "--yes", "emergentmac"], check=True)
