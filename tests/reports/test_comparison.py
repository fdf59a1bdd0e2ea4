"""What may be averaged, and what must be named instead."""

import pytest

from emergentmac.reports.canvas import styled
from emergentmac.reports.comparison import families
from emergentmac.reports.latex import escape
from emergentmac.reports.runs import Run
from emergentmac.reports.sheets import Sheet
from emergentmac.reports.sweeps import against, robustness


def run(name, fitness=0.5, objective="goodput", task="train", swept=(), **config):
    config = {"scenario": "slotted", "U": 4, "T": 24, "seed": 0, "threads": 1} | config
    kpis = [{kpi: {"mean": mean, "ci95": 0.01} for kpi in ("fitness", "goodput_mbps")} for mean in (fitness, 0.5)]
    summary = {
        "config": config,
        "labels": {"learner": "L", "prior": "none", "objective": objective},
        "protocols": dict(zip(("learned", "rival"), kpis, strict=True)),
        "load": {"L_SDU": 1200 // config["U"], "density": 1 + config["U"] / 1e5},
        "baselines": {"rival": {"kind": "hand-made"}},
        "best_baseline": "rival",
        "verdict": {"difference": {"mean": fitness - 0.5, "ci95": 0.01}, "ratio": fitness / 0.5},
    }
    swept, trained = {key: config[key] for key in swept}, {"U": 4, "T": 24}
    return Run(name, status="finished", task=task, config=config, swept=swept, summary=summary, trained=trained)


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


def test_keys_that_change_together_share_an_axis():
    (family,) = families([run("a", U=10), run("b", U=2, T=48)])
    assert [point.values for point in family.points] == [{"(U, T)": "(2, 48)"}, {"(U, T)": "(10, 24)"}]
    assert "cannot tell their effects apart" in family.notes[0]
    (family,) = families([run("a"), run("b", U=2, T=48, init="a folder with a name too long for a tick")])
    assert [point.values for point in family.points] == [{"setting": "#2"}, {"setting": "#1"}]


def test_no_line_joins_runs_that_differ_in_a_second_key():
    (family,) = families(
        [run("a", p_a=0.1), run("b", U=2, p_a=0.2), run("c", T=48, p_a=0.2), run("d", U=2, T=48, p_a=0.1)]
    )
    assert all(len(line) == 1 for axis in family.axes for line in family.slices(axis).values())


def test_what_a_sweep_derives_is_named_and_is_no_axis():
    (family,) = families([run(f"s/{ues}", U=ues, swept=["U"], **{"prior.ues": ues}) for ues in (2, 4)])
    assert family.axes == ["U"]
    assert [point.differences for point in family.points] == [
        {"U": 2, "prior.ues": 2, "sdu_bits": 600},
        {"U": 4, "prior.ues": 4, "sdu_bits": 300},
    ]
    (family,) = families([run("s/2", U=2, swept=["U"]), run("other/4", T=48, swept=["U"])])
    assert family.axes == ["(U, T)"]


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
    assert escape("κ_Ω é 试") == r"$\kappa$\_$\Omega$ \'{e} (U+8BD5)"
