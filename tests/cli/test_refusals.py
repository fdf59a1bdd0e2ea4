"""Bad input gets one line that names it, exit code 2 and no folder."""

import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("U=0", "U=1 or more"),
        ("p_a=1.5", "p_a=1 or less"),
        ("UU=4", "Did you mean U?"),
        ("+UU=4", "UU is not a setting"),
        ("scenario=contigous", "Did you mean scenario=contiguous?"),
        ("M=4", "M means nothing with scenario=slotted"),
        ("scenario.U=4", "Did you mean U?"),
        ("-m U=2,4,0", "U=0 is too small"),
        ("-m scenario=contiguous,slotted M=4", "M means nothing"),
        ("p_a=0,2", "p_a=0,2 lists several values"),
        ("U=", "U= gives no value"),
        ("U=[1,2]", "U=[1, 2] is not a finite number"),
        ("U=(2", "U=(2 is not an override"),
        ("U=${oc.env:HOME}", "is not a finite number"),
        ("U=${nothing}", "U=${nothing} cannot be interpolated"),
        ("seed=1.000", "could mean 1 or 1000"),
        ("reward=null", "cannot do without reward"),
        ("~reward", "cannot do without reward"),
        ("~U", "U has no value"),
        ("scenario=contiguous algorithm=knapsack V_DCM=1", "Use algorithm=maddpg_plus"),
        ("+callbacks.x._target_=os.system", "not among Lightning's callbacks"),
        ("callbacks=early_stopping +callbacks.early_stopping.typo=1", "typo"),
        ("-m U=2,3 hydra.sweep.subdir=same", "its own folder"),
        ("hydra/sweeper=optuna p_a=interval(0.1,2)", "p_a=2.0 is over the limit"),
        ("--config-name nowhere", "nowhere"),
        ("-m p_a=interval(0,1)", "has no grid"),
        ("-m seed=range(1000000000)", "limit of 10000 jobs"),
        ("-m logger=csv,wandb", "logger cannot be swept"),
        ("vocab=huge", "vocab=huge does not exist"),
        ("workers=0", "workers=1 or more"),
        ("hydra.run.dir=x out=y", "both name the folder"),
        ("hydra.launcher.partition=x", "hydra.launcher.partition"),
        ("hydra/launcher=pbs", "Choose from: basic, joblib, local, slurm"),
        ("--config-dir nowhere", "nowhere is not a folder"),
        ("--fast", "--fast"),
        ("evalute", "Did you mean evaluate?"),
        ("U=2 4", "4 is not an override"),
        ("evaluate nowhere", "nowhere is not a run folder"),
        ("evaluate episodes=5", "episodes means nothing"),
        ("resume", "resume needs an existing folder"),
        ("resume nowhere", "nowhere is not a run folder"),
        ("init=nowhere", "nowhere is not a run folder"),
        ("device=cuda:99", "device=cuda:99"),
    ],
)
def test_refusal_names_the_cause(cli, words, expected):
    result = cli(*words.split(), "evaluation.episodes=2", *([] if "evaluate" in words else ["episodes=8"]))
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert expected in result.err
    assert not list(Path().iterdir())


def test_multirun_is_refused_under_an_agent(cli, monkeypatch):
    monkeypatch.setenv("WANDB_SWEEP_ID", "abc")
    result = cli("-m", "U=2,3")
    assert result.code == 2
    assert "several agents" in result.err


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from emergentmac.cli.main import main
code = main()
sys.exit(99 if {"torch", "wandb"} & sys.modules.keys() else code)
"""


@pytest.mark.parametrize(
    "words", ["U=1000000", "T=1000000000", "scenario=contiguous M=100000", "scenario=contiguous U=256 T=10000"]
)
def test_limits_are_checked_before_torch_loads(cli, words):
    result = cli.shell(*words.split(), program=(sys.executable, "-c", CAPPED))
    assert result.code == 2
    assert "limit" in result.err


def test_help_loads_no_heavy_library(cli):
    result = cli.shell("--help", program=(sys.executable, "-c", CAPPED))
    assert result.code == 0
    assert "slotted*, contiguous" in result.out
    assert max(map(len, result.out.splitlines())) <= 80


def test_only_training_loads_lightning(cli):
    program = (
        "import sys; from emergentmac.cli.main import main; import emergentmac.api.public, emergentmac.api.export;"
        "sys.exit(main() or 99 * ('lightning' in sys.modules))"
    )
    result = cli.shell("evaluate", "experiment=smoke", "logger=csv", "T=4", program=(sys.executable, "-c", program))
    assert (result.code, result.err) == (0, "")
