"""Hydra's own habits: its flags, folders, interpolation, launchers and sweepers."""

import shutil
from pathlib import Path

import hydra
import pytest
import yaml
from hydra.core.global_hydra import GlobalHydra

from emergentmac.api.settings import resolve
from emergentmac.config.checks import is_setting
from emergentmac.config.choices import CONF
from emergentmac.config.source import flatten

pytestmark = pytest.mark.usefixtures("no_reports")


def configs(cli, *words):
    jobs = yaml.safe_load_all(cli.ok(*words, "--cfg", "job", "--resolve").out)
    return [{key: value for key, value in flatten(job).items() if is_setting(key)} for job in jobs]


def mine(**files):
    for name, text in files.items():
        path = Path("mine", name.replace("__", "/").replace("_yml", ".yml"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(path.suffix or ".yaml").write_text(text)
    return "--config-dir", "mine"


def test_no_private_module_of_hydra_is_imported():
    sources = [*CONF.parent.glob("emergentmac/**/*.py"), *CONF.parent.glob("hydra_plugins/*.py")]
    assert not [path for path in sources if "from hydra._" in path.read_text()]


def test_an_edit_in_conf_changes_the_next_run(cli, monkeypatch):
    copy = Path(shutil.copytree(CONF, "conf")).resolve()
    monkeypatch.setattr("emergentmac.config.compose.CONF", copy)
    assert resolve({"algorithm": "maddpg"}).algorithm.lr == 0.001
    file = copy / "algorithm" / "maddpg.yaml"
    file.write_text(file.read_text().replace("lr: 0.001", "lr: 0.004"))
    assert resolve({"algorithm": "maddpg"}).algorithm.lr == 0.004
    assert configs(cli, "algorithm=jsrl")[0]["algorithm.lr"] == 0.004


def test_flags_print_and_run_nothing(cli):
    assert "V_UCM: ${mac.add:${M},1}" in cli.ok("scenario=bitmap", "--cfg", "job").out
    assert yaml.safe_load(cli.ok("U=3", "-c", "hydra").out)["hydra"]["overrides"]["task"] == ["U=3"]
    assert {"hydra", "U"} <= yaml.safe_load(cli.ok("--cfg", "all").out).keys()
    assert yaml.safe_load(cli.ok("--cfg", "job", "-p", "network").out)["name"] == "grounded"
    assert "algorithm: knapsack" in cli.ok("scenario=bitmap", "prior=grants", "--info", "defaults-tree").out
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("typed", "expected"), [("scenario=con", "scenario=contiguous"), ("algorithm.ta", "algorithm.tau=")]
)
def test_tab_completion(cli, monkeypatch, typed, expected):
    monkeypatch.setenv("COMP_LINE", f"emergentmac {typed}")
    assert cli.ok("-sc", "query=bash").out.split() == [expected]
    assert "complete -o nospace" in cli.ok("-sc", "install=bash").out


def test_no_value_chooses_the_learner(cli):
    assert {job["algorithm"] for job in configs(cli, "scenario=bitmap", "-m", "kappa=0,0.02")} == {"maddpg_plus"}
    jobs = configs(cli, "scenario=bitmap", "-m", "prior=grants,signalling,none")
    assert [job["algorithm"] for job in jobs] == ["knapsack", "maddpg_plus", "maddpg_plus"]
    folder = mine(experiment__a="defaults: [override /algorithm: maddpg_plus, override /prior: none]")
    assert (
        configs(cli, *folder, "experiment=a")[0].items() >= {"algorithm": "maddpg_plus", "network": "grounded"}.items()
    )


def test_each_preset_of_a_sweep_runs_as_it_does_alone(cli):
    folder = mine(
        experiment__a="U: 2\nhydra: {mode: multirun, sweeper: {params: {T: '8,12'}}}",
        experiment__b_yml="scenario: bitmap\nU: 010\nM: ${U}",
    )
    alone = configs(cli, *folder, "experiment=a") + configs(cli, *folder, "experiment=b")
    assert [(job["U"], job["T"], job.get("M")) for job in alone] == [(2, 8, None), (2, 12, None), (10, 24, 10)]
    assert configs(cli, *folder, "-m", "experiment=a,b") == alone


def test_a_typed_vocabulary_wins_over_a_preset_and_a_preset_over_its_own(cli):
    folder = mine(experiment__a="V_DCM: 2\nV_UCM: 2", experiment__b="defaults: [override /vocab: two_bits]\nV_UCM: 3")
    jobs = configs(cli, *folder, "experiment=a", "-m", "vocab=one_bit,four_bits") + configs(
        cli, *folder, "experiment=b"
    )
    assert [(job["V_DCM"], job["V_UCM"]) for job in jobs] == [(2, 2), (16, 16), (4, 3)]


def test_null_restores_a_default_and_a_tilde_deletes(cli):
    folder = mine(experiment__a="scenario: contiguous\nU: 6\nL_SDU: 500")
    (job,) = configs(cli, *folder, "experiment=a", "U=null", "~L_SDU")
    assert (job["U"], "L_SDU" in job) == (4, False)


@pytest.mark.parametrize("text", ["U: 6", "defaults: [config, _self_]\nU: 6", "defaults: [config]\nU: 6"])
def test_own_primary_config(cli, text):
    assert configs(cli, *mine(six=text), "--config-name", "six", "T=9") == [resolve({"U": 6, "T": 9}).flat]


@pytest.mark.parametrize("name", ["fast", "mappo"])
def test_own_file_in_a_group_varies_the_shipped_choice(cli, name):
    folder = mine(**{f"algorithm__{name}": "name: mappo\nlr: 0.5"})
    assert configs(cli, *folder, f"algorithm={name}") == [resolve({"algorithm": "mappo", "algorithm.lr": 0.5}).flat]


def test_a_runs_config_repeats_it_and_is_never_interpolated(cli, monkeypatch):
    cli.ok(*cli.tiny, "scenario=bitmap", "prior=none", "seed=${U}", "hydra.run.dir=u${U}")
    assert cli.summary("u4")["config"]["seed"] == 4
    assert {".hydra", "emergentmac.log"} <= {path.name for path in Path("u4").iterdir()}
    cli.ok("--config-path", "u4", "--config-name", "config", "logger=csv", "out=again", "hydra/job_logging=disabled")
    cli.assert_same_result("u4", "again")
    assert not Path("again/emergentmac.log").exists()

    monkeypatch.setenv("SECRET", "leaked")
    folder = mine(experiment__old=Path("u4/config.yaml").read_text().replace("init: null", "init: ${oc.env:SECRET}"))
    for words in ((*folder, "experiment=old"), ("--config-name", "mine/experiment/old.yaml")):
        assert cli(*words).err.startswith("${oc.env:SECRET} is not a run folder")


def test_sweep_folders_chdir_and_a_sweep_of_starts(cli):
    words = ("hydra.sweep.dir=sweep", "hydra.sweep.subdir=u${U}", "hydra.job.chdir=true", "seed=${hydra:job.num}")
    cli.ok(*cli.tiny, "-m", "U=2,3", *words)
    assert [cli.summary(f"sweep/u{users}")["config"]["seed"] for users in (2, 3)] == [0, 1]
    cli.ok(*cli.tiny, "-m", "init=sweep/u2,sweep/u3", "out=next", "hydra/launcher=basic")
    assert [job.read_bytes() for job in sorted(Path("next").glob("*/init.pt"))] == [
        Path(f"sweep/u{users}/protocol.pt").read_bytes() for users in (2, 3)
    ]


def test_joblib_runs_a_plugin_and_a_failure_stops_no_other(cli):
    words = ("--plugin", CONF.parent / "examples/power_control.py", "scenario=power", *cli.tiny, "algorithm.warmup=0")
    result = cli.shell(
        *words,
        "episodes=1024",
        "-m",
        "algorithm.lr=1e9,0.003",
        "hydra/launcher=joblib",
        "hydra.launcher.n_jobs=2",
        "out=sweep",
    )
    assert result.code == 1
    assert "loss is" in result.err
    assert {row["job"][0]: row["status"] for row in cli.rows("sweep/results.csv")} == {"0": "failed", "1": "finished"}


def test_optuna_maximises_the_evaluation_fitness(cli):
    search = ("hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "hydra.sweeper.sampler.seed=0")
    assert cli(*cli.tiny, *search, "p_a=interval(0.05,0.9)", "out=search").code == 0
    jobs = {cli.summary(job)["config"]["p_a"]: cli.rows(job / "metrics.csv") for job in Path("search").glob("[0-3]")}
    fitness = {p_a: float(rows[-1]["best_fitness"]) for p_a, rows in jobs.items()}
    best = yaml.safe_load(Path("search/optimization_results.yaml").read_text())
    assert len(fitness) == 4
    assert fitness[best["best_params"]["p_a"]] == best["best_value"] == max(fitness.values()) > min(fitness.values())
    assert {float(row["p_a"]) for row in cli.rows("search/results.csv")} == jobs.keys()


def test_the_api_works_inside_another_hydra_app(tmp_path):
    (tmp_path / "theirs.yaml").write_text("x: 1")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert resolve({"scenario": "bitmap", "mode": "access_learning", "U": 7}).flat["algorithm"] == "maddpg_plus"
        assert hydra.compose("theirs") == {"x": 1}
    assert not GlobalHydra.instance().is_initialized()
