"""What may be averaged, and what must be named instead."""

import pytest

from emergentmac.reports.canvas import styled
from emergentmac.reports.comparison import families
from emergentmac.reports.runs import Run
from emergentmac.reports.sheets import Sheet
from emergentmac.reports.sweeps import against, robustness


def run(name, fitness=0.5, objective="goodput", task="train", **config):
    config = {"scenario": "slotted", "U": 4, "T": 24, "seed": 0, "threads": 1} | config
    kpis = [{kpi: {"mean": mean, "ci95": 0.01} for kpi in ("fitness", "goodput_mbps")} for mean in (fitness, 0.5)]
    summary = {
        "config": config,
        "labels": {"learner": "L", "prior": "none", "objective": objective},
        "protocols": dict(zip(("learned", "rival"), kpis, strict=True)),
        "best_baseline": "rival",
        "verdict": {"difference": {"mean": fitness - 0.5, "ci95": 0.01}, "ratio": fitness / 0.5},
    }
    return Run(name, status="finished", task=task, config=config, summary=summary, trained={"U": 4, "T": 24})


def test_only_seeds_of_one_setting_are_averaged():
    (family,) = families([run("a", 0.4), run("b", 0.8, seed=1, threads=2), run("c", 0.1, U=2), Run("stopped")])
    assert [point.values for point in family.points] == [{"U": 2}, {"U": 4}]
    assert family.points[0].stat("learned", "fitness") == (0.1, 0.01, 0.01)
    assert family.points[1].stat("learned", "fitness") == pytest.approx((0.6, 0.2, 0.2))
    assert family.points[1].stat("rival", "fitness") == (0.5, 0.01, 0.01)
    assert "In 1 of 2 settings, runs differ only in seed" in " ".join(family.notes)


def test_a_copy_is_not_another_seed():
    (family,) = families([run("a", 0.4), run("copy", 0.9)])
    assert family.points[0].stat("learned", "fitness").mean == 0.4
    assert "copy repeats the settings and seed of a" in family.notes[0]


def test_a_key_that_changes_along_with_another_is_named():
    (family,) = families([run("a"), run("b", U=2, T=48)])
    assert family.axes == ["U"]
    assert "change along with them: T." in family.notes[0]


def test_scenarios_tasks_and_objectives_share_no_axis():
    assert len(families([run("a"), run("b", scenario="bitmap"), run("c", task="evaluate")])) == 3
    (family,) = families([run("a", reward="goodput"), run("b", objective="jfi", reward="jfi")])
    assert "not comparable" in family.notes[-1]
    with styled():
        assert [axes.get_ylabel() for axes in against(family, "reward").figure.axes] == ["goodput (Mbit/s)"]


def test_robustness_map_puts_each_gain_in_its_cell():
    (family,) = families([run("a", 0.6, U=10), run("b", 0.505), run("c", 0.25, T=48)])
    with styled():
        axes = robustness(family).figure.axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["4", "10"]
    assert {text.get_position(): text.get_text() for text in axes.texts} == {
        (0, 0): "+0.005\ntie",
        (1, 0): "+0.100\n1.20x",
        (0, 1): "-0.250\n0.50x",
    }
    assert [frame.get_xy() for frame in axes.patches] == [(-0.5, -0.5)]


def test_latex_keeps_text_as_text():
    latex = Sheet("name", "50% & more", "", [{"a_b": r"[\input{x}] $1"}], [run("a")]).latex()
    assert r"50\% \& more (learner L, prior none)" in latex
    assert r"a\_b \\" in latex
    assert r"{[}\textbackslash{}input\{x\}{]} \$1 \\" in latex
