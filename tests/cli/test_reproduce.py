"""Every study runs to its figure, shares its runs, and keeps a changed study apart."""

import json
import os
import re
import signal
import statistics
from pathlib import Path

import pytest
import yaml

from emergentmac.api.mac import MacExperiment
from emergentmac.cli.reproduce import duration
from emergentmac.cli.studies import plan, read_study, titles
from emergentmac.config import grid
from emergentmac.config.compose import Composer
from emergentmac.reports import canvas
from emergentmac.training import callbacks

pytestmark = pytest.mark.usefixtures("no_reports")

THESIS = ["table_3_3", *(f"fig_3_{n}" for n in range(3, 9)), *(f"fig_4_{n}" for n in range(3, 7)), "fig_5_3"]
UNDERLAY = ["underlay_optimistic", "underlay_phases", "underlay_table", "underlay_transfer"]
SMOKE = ("budget=smoke", "logger=csv")
PAIR = ("reproduce", "fig_3_5", *SMOKE, "V_UCM=2")
"""A study of two jobs."""
ROOT = Path("runs/studies")
MANUAL = Path(__file__).parents[2] / "docs" / "reproduction.md"


def planned(name, budget, *words):
    return plan(read_study(name, Composer()), budget, Composer(), grid.parse([f"study={name}", *words], Composer()))


def values(trials, key):
    return {trial.settings.flat[key] for trial in trials}


def write_study(text):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/own.yaml").write_text(text)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("studies")


@pytest.fixture
def headings(monkeypatch):
    """Of the figures that this process draws."""
    seen, render = [], canvas.Chart.render

    def noting(chart, suffix):
        seen.append(" ".join(chart.figure.get_suptitle().split()))
        return render(chart, suffix)

    monkeypatch.setattr(canvas.Chart, "render", noting)
    return seen


def test_no_name_lists_the_studies(cli):
    listed = cli.ok("reproduce").out.partition("\n\n")[0].splitlines()
    assert [line.split()[0] for line in listed] == sorted(THESIS + UNDERLAY) == list(titles(Composer()))
    assert max(map(len, listed)) <= 80


@pytest.mark.figures
@pytest.mark.parametrize("name", THESIS + UNDERLAY)
def test_study_runs_to_its_figure(cli, shared, headings, name):
    cli.ok("reproduce", name, *SMOKE, f"out={shared}")
    stem, study = shared / f"{name}_smoke" / name, read_study(name, Composer())
    assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert stem.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    rows = cli.rows(stem.with_suffix(".csv"))
    assert {row["kpi"] for row in rows} >= {kpi for panel in study.panels for kpi in panel.y}
    assert {row["series"].partition(",")[0] for row in rows} >= set(study.baselines)
    assert any(row.get("published") for row in rows) == bool(study.published)
    assert ("not from scratch" in headings[0]) == any(row.get("prior") == "signalling" for row in rows)


@pytest.mark.parametrize("name", sorted(set(THESIS) - {"fig_3_7"}))
def test_budgets_are_the_published_and_the_short_procedure(name):
    thesis, quick = planned(name, "thesis"), planned(name, "quick")
    assert values(thesis, "algorithm") <= {"maddpg", "maddpg_d2rl", "jsrl"}
    assert [values(thesis, key) for key in ("seed", "episodes", "prior")] == [set(range(8)), {100_000}, {"none"}]
    assert ("maddpg_plus" in values(quick, "algorithm")) == (name != "fig_3_4")
    assert values(quick, "prior") == {"none"}
    assert sum(trial.settings.seconds(trial.settings.run.episodes) for trial in quick) < 2 * 30 * 60


def test_thesis_budget_starts_and_a_stop_saves(cli, monkeypatch):
    monkeypatch.setattr(callbacks, "CHECKPOINT_INTERVAL_S", 0)
    words = ["reproduce", "fig_3_5", "budget=thesis", "V_DCM=3", "V_UCM=2", "logger=csv", "workers=1"]
    child = cli.fork(*words)
    cli.wait_for(lambda: any(ROOT.glob("jobs/*/last.ckpt")))
    os.kill(child.pid, signal.SIGTERM)
    result = cli.join(child)
    assert result.code == 143
    assert re.search(r"about \d+ hours, 1 at a time", result.out)
    assert result.err == f"8 of 8 jobs did not finish. Continue with: emergentmac {' '.join(words)}\n"
    assert not list(ROOT.rglob("*.png"))


def test_csv_holds_the_median_and_range_of_the_runs_and_more_seeds_reuse_the_first(cli):
    words = ("reproduce", "fig_4_5", *SMOKE, "reward=goodput", "U=2")
    cli.ok(*words)
    assert "2 of 3 jobs to run" in cli.ok(*words, "seeds=3").out
    means = [
        json.loads(path.read_text())["protocols"]["learned"]["jfi"]["mean"] for path in ROOT.glob("jobs/*/summary.json")
    ]
    (table,) = ROOT.glob("*seeds-3*/fig_4_5.csv")
    (row,) = (row for row in cli.rows(table) if (row["series"], row["kpi"]) == ("learned", "jfi"))
    expected = [statistics.median(means), min(means), max(means)]
    assert [float(row[key]) for key in ("value", "low", "high")] == pytest.approx(expected)


def test_runs_of_other_code_are_redone_or_reused_and_labelled(cli, monkeypatch, headings, browse):
    cli.ok(*PAIR)
    assert browse(next(ROOT.glob("fig_3_5_*"))).locator("#verdicts tbody tr").count() == 2
    monkeypatch.setattr("emergentmac.api.fingerprint.of_package", lambda: "edited")
    cli.ok(*PAIR, "reuse=true")
    assert len(list(ROOT.glob("jobs/*"))) == 2
    assert "2 of 2 runs are reused, and were made by older code" in headings[-1]
    assert "2 of 2 jobs to run" in cli.ok(*PAIR).out
    assert "older code" not in headings[-1]


def test_another_learner_drops_the_keys_that_its_network_lacks():
    assert values(planned("fig_3_3", "quick", "algorithm=maddpg"), "network") == {"mlp"}
    assert values(planned("fig_3_3", "quick", "algorithm=mappo"), "network.averaging_slots") == {0}


def test_studies_share_runs():
    paths = {name: {trial.path(ROOT) for trial in planned(name, "quick")} for name in ("table_3_3", "fig_3_4")}
    assert len(paths["table_3_3"] & paths["fig_3_4"]) == 3
    assert {trial.path(ROOT) for trial in planned("fig_3_4", "quick", "threads=2")} == paths["fig_3_4"]


def test_a_change_leaves_the_unchanged_study_as_it_was(cli, headings):
    cli.ok("reproduce", "fig_3_7", *SMOKE)
    before = cli.contents(ROOT)
    assert "1 of 1 jobs to run" in cli.ok("reproduce", "fig_3_7", *SMOKE, "tbler=0.5").out
    assert before.items() < cli.contents(ROOT).items()
    assert ["Changed: tbler=0.5" in heading for heading in dict.fromkeys(headings)] == [False, True]
    assert "0 of 1 jobs to run" in cli.ok("reproduce", "fig_3_7", *SMOKE, "workers=1").out
    assert len(list(ROOT.glob("fig_3_7_*"))) == 2


def test_a_list_replaces_the_sweep_only_in_the_arms_that_have_it():
    cells = {(t.arm, t.settings.flat["M"], t.settings.flat["U"]) for t in planned("fig_4_4", "smoke", "U=3,5")}
    assert cells == {("RBs", 2, 4), ("RBs", 12, 4), ("UEs", 8, 3), ("UEs", 8, 5)}


def test_a_failed_job_is_named_in_the_figure_and_tried_again(cli, monkeypatch, headings):
    test = MacExperiment.test
    with monkeypatch.context() as patch:
        patch.setattr(
            MacExperiment, "test", lambda self, x: 1 / 0 if self.settings.flat["V_DCM"] == 1 else test(self, x)
        )
        result = cli(*PAIR)
    assert result.code == 1
    assert "ZeroDivisionError" in result.err
    assert "1 of 2 runs have no results" in headings[-1]
    assert {row["status"] for row in cli.rows(next(ROOT.glob("*/runs.csv")))} == {"failed", "finished"}
    assert "1 of 2 jobs to run" in cli.ok(*PAIR).out
    assert "no results" not in headings[-1]


def test_a_run_that_was_trained_further_is_not_taken_for_the_studys(cli):
    cli.ok(*PAIR, "V_DCM=3")
    (job,) = ROOT.glob("jobs/*")
    cli.ok("resume", job, "episodes=128")
    result = cli(*PAIR, "V_DCM=3")
    assert (result.code, result.err.startswith(f"{job} was resumed with another budget")) == (2, True)


def test_the_manuals_own_study_runs(cli):
    (text,) = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    write_study(text)
    assert yaml.safe_load(text)["study"]["title"] in cli.ok("reproduce", "--config-dir", "mine").out
    cli.ok("reproduce", "own", "--config-dir", "mine", *SMOKE)
    assert len(list(ROOT.glob("own_smoke_*/own.png"))) == 1


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("reproduce fig_33", "Did you mean study=fig_3_3?"),
        ("reproduce smoke", "study=smoke does not exist"),
        ("reproduce U=3", "takes the name of a study"),
        ("reproduce fig_3_3 fig_3_4", "fig_3_4 is not an override"),
        ("reproduce fig_3_3 experiment=smoke", "no experiment="),
        ("reproduce fig_3_3 budget=long", "Choose from: quick, thesis, smoke"),
        ("reproduce fig_3_3 UU=3", "UU is not a setting"),
        ("reproduce fig_3_3 seeds=0", "seeds=0 is too small"),
        ("reproduce fig_3_3 U=2,3", "this study sweeps tbler"),
        ("reproduce fig_3_3 init=run", "init means nothing"),
        ("reproduce fig_3_7 episodes=10", "episodes means nothing"),
        ("reproduce table_3_3 algorithm=mappo", "algorithm is what sets MADDPG apart"),
        ("experiment=fig_3_3", "reproduce fig_3_3"),
    ],
)
def test_refusal_is_one_line_and_makes_no_folder(cli, words, expected):
    result = cli(*words.split())
    assert (result.code, result.err.count("\n"), Path("runs").exists()) == (2, 1, False)
    assert expected in result.err


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("{panels: [{kind: meanings}]}", "title"),
        ("{title: t, panels: []}", "has no panels"),
        ("{title: t, panels: [{kind: pie}]}", "kind=pie does not exist"),
        ("{title: t, panels: [{kind: lines, y: [jfi]}]}", "has no x"),
        ("{title: t, panels: [{kind: lines, x: UU, y: [jfi]}]}", "UU does not exist"),
        ("{title: t, panels: [{kind: bars, y: [jfi], colour: red}]}", "colour"),
        ("{title: t, panels: [{kind: bars, y: [jfi], arms: [a]}]}", "arms=a does not exist"),
        ("{title: t, quick: 'U=${nothing}', panels: [{kind: meanings}]}", "U=${nothing}"),
    ],
)
def test_bad_study_is_refused_before_it_runs(cli, block, expected):
    write_study(f"study: {block}\n")
    result = cli("reproduce", "own", "--config-dir", "mine")
    assert (result.code, result.err.count("\n"), Path("runs").exists()) == (2, 1, False)
    assert expected in result.err


def test_duration_is_that_of_the_busiest_core():
    assert duration([600, 240, 240], 2) == "10 minutes"
    assert duration([86_400] * 6, 2) == "3 days"
