"""The underlay scenarios through the same commands, folders and Python API as the others."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import emergentmac
from emergentmac.api.settings import resolve
from emergentmac.config.checks import is_setting
from emergentmac.config.choices import CONF
from emergentmac.config.source import flatten
from emergentmac.core.errors import ConfigError
from emergentmac.underlay.training import CheckPolicies

POWER = ("experiment=smoke", "logger=csv", "scenario=underlay_power")
PHASED = (*POWER, "algorithm=dqn_phased", "algorithm.phase=60")
QOE = ("experiment=smoke", "logger=csv", "scenario=underlay_qoe", "U=3")


def configs(cli, *words):
    return [
        {key: x for key, x in flatten(job).items() if is_setting(key)}
        for job in yaml.safe_load_all(cli.ok(*words, "--cfg", "job", "--resolve").out)
    ]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("scenario=underlay_qoe", ["dqn", "own", 5]),
        ("scenario=underlay_qoe reward=own", ["dqn", "own", 5]),
        ("scenario=underlay_power", ["safe", "shared", 2]),
        ("scenario=underlay_power reward=own", ["dqn_phased", "own", 2]),
        ("scenario=underlay_power reward=own algorithm=dqn", ["dqn", "own", 2]),
        ("scenario=underlay_power variant=optimistic_own", ["dqn_phased", "own", 2]),
    ],
)
def test_each_scenario_has_its_own_defaults(cli, words, expected):
    (config,) = configs(cli, *words.split())
    assert [config[key] for key in ("algorithm", "reward", "U")] == expected
    assert resolve(config).flat == config


@pytest.mark.parametrize("path", sorted((CONF / "experiment").glob("underlay_*.yaml")), ids=lambda path: path.stem)
def test_a_preset_is_a_sweep_of_different_jobs_on_the_reported_drops(cli, path):
    jobs = configs(cli, f"experiment={path.stem}")
    assert len({str(job) for job in jobs}) == len(jobs) > 1
    assert {(job["scenario.drops"], job["scenario.drop_seed"]) for job in jobs} == {(200, 0)}


def test_the_table_has_the_eight_published_rows(cli):
    keys = ("algorithm", "algorithm.refresh", "algorithm.batch", "reward")
    assert [" ".join(str(job[key]) for key in keys) for job in configs(cli, "experiment=underlay_table")] == [
        "dqn_phased 30 60 shared",
        "dqn 1 60 shared",
        "dqn 60 60 shared",
        "dqn_phased 1 60 shared",
        "dqn_phased 60 60 shared",
        "dqn_phased 30 120 shared",
        "dqn_phased 30 30 shared",
        "dqn_phased 30 60 own",
    ]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("algorithm=dqn", "algorithm=dqn means nothing with scenario=slotted"),
        ("reward=own", "reward=own means nothing with scenario=slotted"),
        ("scenario.drops=4", "use scenario=underlay_qoe or underlay_power"),
        ("algorithm.inertia=0", "algorithm.inertia means nothing with scenario=slotted"),
        ("scenario=underlay_power algorithm=mappo", "Choose from: dqn, dqn_phased, safe, tabular."),
        ("scenario=underlay_power reward=jfi", "Choose from: shared, own."),
        ("scenario=underlay_power prior=none", "prior means nothing with scenario=underlay_power"),
        ("scenario=underlay_power network.width=8", "network.width means nothing"),
        ("scenario=underlay_power evaluation.checks=8", "evaluation.checks means nothing"),
        ("scenario=underlay_power vocab=one_bit", "V_DCM means nothing"),
        ("scenario=underlay_power algorithm.replay=8", "use algorithm=dqn."),
        ("scenario=underlay_power algorithm.optimistic=true", "use algorithm=dqn_phased."),
        ("scenario=underlay_power algorithm=safe reward=own", "needs reward=shared"),
        ("scenario=underlay_qoe algorithm=safe", "Use scenario=underlay_power"),
        ("scenario=underlay_power seeds=2", "-m seed=0,1"),
        ("scenario=underlay_power init=run", "init=run means nothing"),
        ("scenario=underlay_power device=cuda", "device=cuda means nothing"),
        ("scenario=underlay_power U=6", "exhaustive search's limit"),
        ("scenario=underlay_power U=5 scenario.drops=2000", "memory_gb"),
        ("scenario=underlay_power scenario.nearest_m=500", "exceeds scenario.farthest_m"),
        ("scenario=underlay_qoe episodes=1000000", "Raise scenario.check_every"),
        ("scenario=underlay_qoe scenario.join=3000", "not within episodes=3000"),
        ("scenario=underlay_qoe U=1 scenario.newcomer=scratch", "nobody to join"),
        ("check scenario=underlay_qoe", "check means nothing"),
    ],
)
def test_refusal_names_the_cause(cli, words, expected):
    result = cli(*words.split())
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert expected in result.err
    assert not list(Path().iterdir())


def test_a_run_its_folder_and_the_verbs_on_it(cli, browse):
    out = cli.ok(*POWER, "out=run").out
    summary = cli.summary("run")
    assert list(summary["protocols"]) == ["learned", "untrained", "exhaustive"]
    assert f"reaches {summary['verdict']['ratio']:.1%} of the optimum" in out.splitlines()[-1]
    assert max(map(len, out.splitlines()[:-1])) <= 80
    assert {"config.yaml", "metrics.csv", "protocol.pt", "last.ckpt", "report.html"} < set(os.listdir("run"))  # noqa: PTH208
    assert browse("run").locator("figure").count() == 2
    assert torch.load("run/protocol.pt", weights_only=True)["policies"][-1].shape == (8, 2, 2)
    last = cli.rows("run/metrics.csv")[-1]
    assert (last["episodes"], float(last["objective"])) == ("256", summary["protocols"]["learned"]["objective"]["mean"])

    before = cli.contents("run")
    for words in (("explain", "run"), ("export", "run"), ("evaluate", "run", "U=3"), ("init=run",)):
        result = cli(*words)
        assert (result.code, result.err.count("\n")) == (2, 1)
    cli.ok("evaluate", "run", "logger=csv", "out=again")
    assert cli.summary("again")["protocols"] == summary["protocols"]
    assert cli.contents("run") == before
    assert sorted(path.name for path in Path().iterdir()) == ["again", "run"]


@pytest.mark.usefixtures("no_reports")
def test_the_optimum_alone(cli):
    out = cli.ok("evaluate", *QOE, "out=alone").out
    ((name, kpis),) = cli.summary("alone")["protocols"].items()
    assert (name, kpis["optimal"]["mean"], kpis["violation_rate"]["mean"]) == ("exhaustive", 1, 0)
    assert f"The optimum is {kpis['objective']['mean']:.3f}" in out


@pytest.mark.usefixtures("no_reports")
@pytest.mark.parametrize("words", [POWER, PHASED, QOE])
def test_a_stopped_run_resumes_to_the_result_of_an_unbroken_one(cli, monkeypatch, words):
    cli.ok(*words, "out=unbroken")
    evaluate = CheckPolicies.score

    def interrupted(validation):
        if len(validation.rows) == 1:
            os.kill(os.getpid(), signal.SIGINT)
        return evaluate(validation)

    with monkeypatch.context() as patch:
        patch.setattr(CheckPolicies, "score", interrupted)
        assert cli(*words, "out=run").code == 130
    assert len(cli.rows("run/metrics.csv")) == 2
    cli.ok("evaluate", "run", "logger=csv", "out=so_far")
    cli.ok("resume", "run")
    cli.assert_same_result("run", "unbroken")
    cli.ok("resume", "run", "episodes=300")
    assert cli.summary("run")["train"] == {"episodes": 300}


def test_a_multirun_is_reported_with_paired_differences(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("emergentmac.reports.writing.try_report", lambda *_: None)
        cli.ok(*QOE, "-m", "scenario.drop_seed=0,1", "scenario.newcomer=transfer,scratch", "workers=1", "out=arms")
    assert [row["protocol"] for row in cli.rows("arms/results.csv")] == ["learned", "untrained", "exhaustive"] * 4
    assert "of the optimum" in cli.ok("report", "arms").out
    assert {path.stem for path in Path("arms/report").glob("*.pdf")} == {"learning", "profile", "drops"}
    (paired,) = cli.rows("arms/report/paired.csv")  # the last two runs have other drops
    first, second = (np.load(path)["learned/objective"] for path in sorted(Path("arms").glob("*/episodes.npz"))[:2])
    assert paired["run"].endswith("newcomer=scratch")
    assert float(paired["objective"]) == pytest.approx((second - first).mean())
    assert float(paired["objective_ci95"]) == pytest.approx(2.365 * (second - first).std(ddof=1) / 8**0.5, rel=2e-3)


@pytest.mark.usefixtures("no_reports")
def test_a_report_holds_underlay_runs_beside_others(cli):
    cli.ok(*POWER, "out=all/power")
    cli.ok("evaluate", *QOE, "out=all/optimum")
    cli.ok("evaluate", "experiment=smoke", "logger=csv", "T=4", "out=all/slotted")
    cli.ok(*QOE, "out=all/stopped")
    Path("all/stopped/summary.json").unlink()
    out = cli.ok("report", "all", "out=page").out
    assert "Not comparable" in out
    assert "1 of 4 runs have no results" in out
    cli.ok("report", "all/stopped")
    assert Path("all/stopped/report/learning.png").exists()


@pytest.mark.usefixtures("no_reports", "cli")
def test_python_api():
    run = emergentmac.train({"scenario.drops": 4}, scenario="underlay_power", algorithm="tabular", episodes=600)
    assert run.kpi("objective", "untrained").mean < run.kpi().mean < run.kpi("objective", "exhaustive").mean
    assert emergentmac.evaluate(run).verdict == run.verdict
    for refused in (
        run.protocol,
        lambda: emergentmac.explain(run),
        lambda: emergentmac.parallel_env(run.config),
        lambda: emergentmac.check(run.config),
        lambda: emergentmac.register_baseline("mine", "underlay_power"),
    ):
        with pytest.raises(ConfigError, match=r"no cell|none of the thesis's cells"):
            refused()
