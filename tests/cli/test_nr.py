import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

import emergentmac

ROOT = Path(__file__).parents[2]
QUICK = ("logger=csv", "evaluation.drops=2", "evaluation.most_s=0.15", "evaluation.tuning_rounds=0")
QUICK += ("evaluation.tuning_ues=20", "evaluation.tuning_slots=150")
BASELINES = ["stock", "rel15", "configured", "rel18", "compact", "informed", "genie"]
TRACE = "Time;Length\n" + "".join(f"{n * 0.004:.4f};{300 + 7 * (n % 50)}\n" for n in range(400)).replace(".", ",")


def test_evaluate_reports_every_baseline(cli, browse):
    result = cli.ok("evaluate", "scenario=nr", "traffic=robots", "U=12", *QUICK, "out=run")
    protocols = cli.summary("run")["protocols"]
    assert list(protocols) == BASELINES
    assert protocols["stock"]["satisfied"]["mean"] < 0.1 < 0.9 < protocols["genie"]["satisfied"]["mean"]
    assert {"on_time", "satisfied", "delay_ms", "delay_p99_ms", "control_share"} <= protocols["rel15"].keys()
    assert "This is rough" in result.out
    page = browse("run").inner_text("body")
    for title in ("Delay against the deadline", "Where the band and the control bits went", "Slot by slot"):
        assert title in page


@pytest.mark.usefixtures("no_reports")
def test_tuning_and_testing_show_progress(cli, monkeypatch):
    monkeypatch.setattr("emergentmac.evaluation.heartbeat.EVERY_S", 0)
    monkeypatch.setattr("emergentmac.training.progress.SILENCE_S", -1)
    assert "tuning and testing rel15" in cli.ok("evaluate", "scenario=nr", "evaluation.baselines=[rel15]", *QUICK).out


def test_capacity_follows_the_control_budget_in_a_sweep(cli):
    words = ["traffic=factory", "evaluation.baselines=[rel15]", "scenario.pdcch_bits=53,106", "workers=1"]
    cli.ok("capacity", "-m", *words, *QUICK, "out=sweep")
    one, two = (float(row["capacity_ues"]) for row in cli.rows("sweep/results.csv"))
    assert 8 < one < 0.7 * two < 25
    assert "Capacity against scenario.pdcch_bits" in Path("sweep/report.html").read_text()
    assert "Satisfied UEs against load" in next(Path("sweep").glob("*/report.html")).read_text()


@pytest.mark.usefixtures("no_reports")
def test_a_run_is_evaluated_after_its_trace_has_moved(cli):
    Path("capture.csv").write_text(TRACE)
    words = ["traffic=trace", "traffic.file=capture.csv", "traffic.time_unit=s", "evaluation.baselines=[rel15]", "U=4"]
    cli.ok("evaluate", "scenario=nr", *words, *QUICK, "out=first")
    Path("capture.csv").unlink()
    cli.ok("evaluate", "first", "logger=csv", "out=second")
    assert cli.summary("first") == cli.summary("second")
    assert cli.summary("first")["load"]["ue_mbps"] == pytest.approx(471.5 * 8 / 4000)
    cli.ok("evaluate", "second", "U=5", "traffic.size_factor=2", "logger=csv", "out=third")
    assert cli.summary("third")["load"]["ue_mbps"] == pytest.approx(471.5 * 8 / 2000)
    assert "capture.csv cannot be read" in cli("evaluate", "first", "traffic.time_unit=ms").err


@pytest.mark.usefixtures("no_reports")
def test_a_mix_is_written_out_in_its_run(cli):
    Path("mixes").mkdir()
    Path("mixes/capture.csv").write_text(TRACE)
    Path("mixes/mine.yaml").write_text("file: capture.csv\nclasses: [voip, {source: trace, deadline_ms: 30}]\n")
    words = ["traffic=mix", "traffic.file=mixes/mine.yaml", "evaluation.baselines=[compact]", "U=4"]
    cli.ok("evaluate", "scenario=nr", *words, *QUICK, "out=first")
    Path("mixes").rename("elsewhere")
    cli.ok("evaluate", "first", "logger=csv", "out=second")
    load = cli.summary("second")["load"]
    assert (load["classes"], load["deadlines_ms"]) == (["voip", "class2"], [50, 30])
    assert load["ue_mbps"] == pytest.approx(0.943 + 0.008, abs=0.0005)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("scenario=nr", "scenario=nr has no learner yet"),
        ("capacity scenario=slotted", "evaluation.capacity means nothing with scenario=slotted"),
        ("capacity device=cuda", "runs on the CPU"),
        ("capacity p_a=0.1", "p_a means nothing with scenario=nr"),
        ("capacity traffic=bernoulli", "traffic=bernoulli means nothing with scenario=nr"),
        ("capacity scenario.tdd=DDD", "scenario.tdd=DDD is not a pattern"),
        ("capacity evaluation.baselines=[pf]", "Choose from: stock, rel15"),
        ("capacity traffic=trace", "Add traffic.file="),
        ("capacity traffic=trace traffic.file=absent.csv", "absent.csv cannot be read"),
        ("capacity traffic.file=capture.csv", "is read by no class"),
        ("capacity traffic=mix", "This traffic has 0 classes"),
        ("capacity traffic=mix traffic.classes=[viop]", "Did you mean class=voip?"),
        ("capacity traffic=mix traffic.classes=[{source:poisson,deadline_ms:5,bytes:9}]", "has no per_second"),
        ("capacity traffic=mix traffic.classes=[{source:poisson,deadline:5}]", "key=deadline does not exist"),
        ("capacity traffic.deadline_factor=0.05", "The deadline of control, 0.25 ms, is out of range"),
    ],
)
def test_refusals(cli, command, cause):
    result = cli(*command.split(), "out=run")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert cause in result.err
    assert not Path("run").exists()


@pytest.mark.usefixtures("no_reports", "forget_plugins")
def test_the_manuals_mix_and_plugin_work(cli):
    page = (ROOT / "docs/nr.md").read_text()
    for text, name in re.findall(r"^```(?:python|yaml)\n(# (\S+)\n.*?)^```", page, re.DOTALL | re.MULTILINE):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    mix, plugin = (
        shlex.split(re.search(f"^emergentmac (.*{word}.*)", page, re.MULTILINE)[1]) for word in ("mine.yaml", "tdma.py")
    )
    cli.ok(*mix, *QUICK, "evaluation.baselines=[rel15]", "U=3")
    cli.ok(*plugin, *QUICK, "evaluation.tuning_rounds=1", "out=run")
    summary = cli.summary("run")
    assert summary["protocols"]["tdma"]["satisfied"]["mean"] > 0.9
    assert summary["protocols"]["tdma"]["pdcch_share"]["mean"] == 0


def test_pettingzoo_conformance():
    def make():
        return emergentmac.parallel_env({"scenario.group_bits": 70}, scenario="nr", U=3, T=12)

    parallel_api_test(make(), num_cycles=30)
    parallel_seed_test(make)
    env = make()
    env.reset()
    seen = env.step({agent: env.action_space(agent).sample() for agent in env.agents})[0]
    assert all(env.observation_space(agent).contains(seen[agent]) for agent in env.agents)


def test_pettingzoo_agents_can_signal_and_deliver():
    env = emergentmac.parallel_env({"scenario.group_bits": 3}, scenario="nr", traffic="factory", U=2, T=200, cbler=0)
    env.reset()
    blocks, total = [[0, 4, 10, 0, 0], [4, 4, 10, 0, 0]], 0
    actions = {f"ue_{n}": np.array([*block, 77, 0]) for n, block in enumerate(blocks)}
    while env.agents:
        seen, rewards, *_, infos = env.step(actions | {"bs": np.array([*blocks[0], 9, *blocks[1], 0, 1, 0, 1])})
        total += rewards["bs"]
    assert (seen["ue_0"]["dcm"], seen["ue_1"]["dcm"], seen["ue_1"]["features"][-3:].tolist()) == (9, 0, [1, 0, 1])
    assert infos["bs"]["kpis"]["on_time"] == 1
    assert total == pytest.approx(infos["bs"]["kpis"]["goodput_mbps"] * 100_000 / 8 / 64)
    assert total > 20


@pytest.mark.usefixtures("no_reports")
def test_a_thesis_protocol_trains_on_a_trace_and_outlives_it(cli):
    Path("capture.csv").write_text(TRACE)
    cli.ok("scenario=bitmap", "traffic=trace", "traffic.file=capture.csv", *cli.tiny, "out=run")
    Path("capture.csv").unlink()
    cli.ok("evaluate", "run", "logger=csv", "out=again")
    assert cli.summary("again")["protocols"] == cli.summary("run")["protocols"]
    assert cli.summary("run")["load"]["L_SDU"] == 3772
    cli.ok("evaluate", "run", "traffic=factory", "logger=csv", "out=other")
    assert 512 < cli.summary("other")["load"]["L_SDU"] < 560
