"""Reports, from the command line to a browser."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from emergentmac.cli.main import main
from emergentmac.reports.reading import table

TINY = ("experiment=smoke", "logger=csv", "T=8", "episodes=128", "algorithm.round_episodes=128")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "run"
    assert main([*TINY, "seeds=2", f"out={path}"]) == 0
    return path


@pytest.fixture
def copy(cli, trained):
    """Copies the trained run, as if it had had other settings."""

    def make(name, **config):
        path = shutil.copytree(trained, Path(name))
        summary = json.loads((path / "summary.json").read_text())
        (path / "summary.json").write_text(json.dumps(summary | {"config": summary["config"] | config}))
        return path

    return make


def figures(page):
    return page.evaluate("[...document.querySelectorAll('figure')].map(figure => figure.id)")


def test_run_ends_with_a_report_that_explain_adds_to(cli, copy, browse):
    run = copy("run")
    page = browse(run)
    assert page.locator("#results .best td").first.inner_text() == cli.summary(run)["best_baseline"]
    assert page.locator("#results .bound td:first-child").all_inner_texts() == ["genie"]
    assert all(words in page.inner_text(".terms") for words in ("Fitness is", "The prior is"))
    assert all(words in page.text_content("#kpis .caption") for words in ("IC (", "IR ("))
    drawn = {row["protocol"]: row["fitness"] for row in cli.rows(run / "report/learning.csv") if row["on"] == "test"}
    assert float(drawn["genie"]) == cli.summary(run)["protocols"]["genie"]["fitness"]["mean"]
    assert page.locator("p").first.inner_text() == cli.ok("resume", run).out.splitlines()[-1]
    assert figures(page) == ["learning", "profile", "ue_goodput", "delay", "control", "episode"]
    cli.ok("explain", run)
    assert figures(browse(run))[-1] == "listening"
    assert page.locator("#downlink, #uplink, #interventions, #rules, #cross_play").count() == 5
    gist = page.locator(".gist").bounding_box()
    assert gist["y"] + gist["height"] < page.viewport_size["height"]
    muted = json.loads((run / "explanation.json").read_text())["interventions"][0]["change"]
    row = cli.rows(run / "report/interventions.csv")[1]
    assert (float(row["change"]), float(row["change_ci95"])) == (muted["mean"], muted["ci95"])
    cli.ok("resume", run, "episodes=256")
    assert "Not explained yet" in (run / "report.html").read_text()


def test_grid_of_evaluations_ends_with_a_robustness_map(cli, copy, browse):
    assert "glyph" not in cli.ok("evaluate", copy("run"), "-m", "U=2,4", "logger=csv", "workers=1", "out=sweep").out
    page = browse("sweep")
    assert figures(page)[:2] == ["robustness", "against_U"]
    page.click("text=1_U-4 >> nth=0")
    page.wait_for_url("**/sweep/1_U-4/report.html")
    assert page.title() == "1_U-4"
    page.click("nav a")
    page.wait_for_url("**/sweep/report.html")


def test_comparison_is_refreshed_by_the_command_that_it_prints_and_by_no_other(cli, copy):
    copy("a"), copy("b c", U=2, T=9)
    command = re.search("Refresh it with: emergentmac (.*)", cli.ok("report", "a", "b c").out)[1]
    (folder,) = Path("runs").iterdir()
    assert (folder / "report/against_U_T.csv").exists()
    shutil.rmtree("b c"), copy("b c", U=3)
    cli.ok(*shlex.split(command))
    assert [row["U"] for row in cli.rows(folder / "report/differences.csv")] == ["3", "4"]
    assert not (folder / "report/against_U_T.csv").exists()
    before = cli.contents(".")
    assert cli("report", "a", f"out={folder}").code == cli("report", "a", "b c", "out=a").code == 2
    assert cli.contents(".") == before


@pytest.mark.study
def test_every_table_compiles(cli, copy):
    names = ["κ=0.1", "Δλ_ΑΩς", "Grüße, čao, Łódź", "试验 😀 µ²", r"50% #1 & ~^ \end {$} [x] <|>"]
    for number, name in enumerate(names):
        copy(f"all/{name}", U=number + 1)
    cli.ok("explain", f"all/{names[0]}")
    cli.ok("report", "all", "out=page")
    tables = [*Path("page/report").glob("*.tex"), *Path("all", names[0], "report").glob("*.tex")]
    assert {"verdicts", "differences", "results", "rules", "uplink", "settings"} <= {table.stem for table in tables}
    body = "\\clearpage\n".join(table.read_text(encoding="ascii") for table in tables)
    head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("paper.tex").write_text(head + body + r"\end{document}")
    log = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], capture_output=True, text=True)
    assert log.returncode == 0, log.stdout
    assert "Missing character" not in Path("paper.log").read_text()


def test_names_stay_text_and_runs_without_results_are_named(cli, copy, browse):
    names = ["<script>", "=1+1", '"><img src=x onerror=alert(1)>', "javascript:alert(1)"]
    for number, name in enumerate(names):
        copy(f"all/{name}", U=number + 1, init=f"$\\oops$ {name}")
    (copy("all/stopped") / "summary.json").unlink()
    copy("all/extended", episodes=64)
    (copy("all/failed") / "summary.json").rename("all/failed/error.txt")
    (copy("all/edited") / "summary.json").write_text('{"format": 1, "config": {"episodes": 128}}')
    (copy("all/other", scenario="<b>") / "episodes.npz").write_text("cut")
    result = cli.ok("report", "all", "out=page")

    statuses = {"stopped": "unfinished", "extended": "unfinished", "failed": "failed", "edited": "unreadable"}
    page = browse("page")
    assert set(page.locator("#verdicts td:first-child").all_inner_texts()) == {*names, *statuses, "other"}
    assert "4 of 9 runs have no results" in page.inner_text(".verdict")
    for text in (page.inner_text(".warnings"), result.out):
        assert all(f"{name} is in no figure: its status is {status}" in text for name, status in statuses.items())
        assert "Not comparable" in text
        assert "other: episodes.npz is damaged" in text
    assert all(link.startswith("file:") for link in page.evaluate("[...document.links].map(link => link.href)"))
    rows = {row["run"]: row for row in cli.rows("page/report/verdicts.csv")}
    assert rows.keys() >= {"<script>", "'=1+1"}
    assert (rows["stopped"]["result"], rows["stopped"]["fitness"]) == ("unfinished", "")
    assert {row["run"] for row in cli.rows("page/report/1_results.csv")}.isdisjoint(statuses)


def test_verb_writes_every_figure_and_table_without_torch(cli, copy):
    run = copy("run")
    (run / "samples.json").unlink()
    shutil.rmtree(run / "report")
    before = cli.contents(run)
    no_torch = "import sys; sys.modules['torch'] = None; from emergentmac.cli.main import main; sys.exit(main())"
    result = cli.shell("report", run, program=(sys.executable, "-c", no_torch))
    assert (result.code, result.err) == (0, "")
    del before[run / "report.html"]
    assert cli.contents(run).items() >= before.items()
    for name in ("learning", "profile", "ue_goodput", "control"):
        assert (run / f"report/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (run / f"report/{name}.png").read_bytes().startswith(b"\x89PNG")
    for name in ("results", "seeds", "kpis"):
        assert "learner MADDPG+, prior none" in (run / f"report/{name}.tex").read_text()
        assert cli.rows(run / f"report/{name}.csv")[0].items() >= {"learner": "MADDPG+", "prior": "none"}.items()
    row, fitness = cli.rows(run / "report/results.csv")[0], cli.summary(run)["protocols"]["learned"]["fitness"]
    assert (float(row["fitness"]), float(row["fitness_ci95"])) == (fitness["mean"], fitness["ci95"])


def test_sweep_names_the_learner_and_prior_that_each_job_got(cli):
    out = cli.ok(*TINY[:4], "scenario=bitmap", "U=2", "-m", "prior=none,grants", "workers=1", "out=sweep").out
    methods = [cli.summary(job)["labels"] for job in sorted(Path("sweep").glob("*_prior-*"))]
    pairs = [(labels["learner"], labels["prior"]) for labels in methods]
    assert len(set(pairs)) == 2
    learned = table(Path("sweep")).query("protocol == 'learned'")
    assert list(zip(learned.learner, learned.prior, strict=True)) == pairs
    assert {(row["learner"], row["prior"]) for row in cli.rows("sweep/results.csv")} == set(pairs)
    cells = re.findall(r"<td>([^<]*)</td>", Path("sweep/report.html").read_text())
    for learner, prior in pairs:
        assert f"learner {learner}," in out
        assert (learner, prior) in pairwise(cells)


@pytest.mark.parametrize(
    "words", ["U=1 T=1", "scenario=bitmap U=9 p_a=0 T=2", "evaluate scenario=contiguous tbler=1 T=2"]
)
def test_edge_settings_are_drawn(cli, words):
    small = TINY[:2] if "evaluate" in words else TINY
    assert "report" not in cli.ok(*words.split()[:1], *small, *words.split()[1:], "out=run").out
    assert 'id="episode"' in Path("run/report.html").read_text()


def test_failed_report_is_a_warning_and_loses_no_result(cli, monkeypatch):
    monkeypatch.setattr("emergentmac.reports.writing.write_report", lambda *_: 1 / 0)
    assert "report is missing or incomplete: division by zero" in cli.ok(*TINY, "out=run").out
    assert "is finished" in cli.ok("resume", "run").out
    assert not Path("run/error.txt").exists()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "needs a folder"),
        ("run gone", "gone holds no run"),
        ("run U=4", "no setting"),
        ("run out=run", "not empty"),
    ],
)
def test_refusals(cli, copy, words, expected):
    copy("run")
    before = cli.contents(".")
    result = cli("report", *words.split())
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert expected in result.err
    assert cli.contents(".") == before
