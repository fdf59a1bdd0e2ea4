"""What is made from a run follows it, and no link in a run leads to other files."""

import hashlib
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

import emergentmac
from emergentmac.api import export
from emergentmac.cli.main import main
from emergentmac.store.folders import RunFolder

TINY = ("experiment=smoke", "logger=csv", "U=2", "T=8", "episodes=128", "algorithm.round_episodes=128")
EXPORTED = {"ue.onnx", "bs.onnx", "rules.json", "policies.json"}
JOB = Path("sweep/0_seed-0")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path = tmp_path_factory.mktemp("made") / "sweep"
    assert main([*TINY, "-m", "seed=0,1", "workers=1", f"out={path}"]) == 0
    for verb in ("explain", "export"):
        assert main([verb, str(path / JOB.name)]) == 0
    return path


@pytest.fixture
def sweep(cli, made):
    return shutil.copytree(made, Path("sweep"))


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_training_a_job_further_rebuilds_or_removes_all_that_was_made_from_it(cli, sweep):
    (JOB / "report/mine.tex").write_text("mine")
    assert {"listening.pdf", "rules.tex"} <= names(JOB / "report")
    old, page = cli.summary(JOB), (sweep / "report.html").read_bytes()

    cli.ok("resume", JOB, "episodes=1024")
    fitness = cli.summary(JOB)["protocols"]["learned"]["fitness"]["mean"]
    assert fitness != old["protocols"]["learned"]["fitness"]["mean"]
    assert not names(JOB) & {*EXPORTED, "explanation.json"}
    assert names(JOB / "report") & {"listening.pdf", "rules.tex", "mine.tex"} == {"mine.tex"}
    for table in (JOB / "report/results.csv", sweep / "results.csv", sweep / "report/verdicts.csv"):
        assert float(cli.rows(table)[0]["fitness"]) == fitness
    assert (sweep / "report.html").read_bytes() != page


def test_report_files_of_an_older_release_are_dropped_too(sweep):
    shutil.rmtree(JOB / "report")
    (JOB / "report").mkdir()
    for name in ("listening.pdf", "listening.png", "rules.csv", "rules.tex", "mine.pdf"):
        (JOB / "report" / name).touch()
    RunFolder(JOB).drop_derived()
    assert names(JOB / "report") == {"mine.pdf"}
    assert not names(sweep) & {"results.csv", "report.html"}


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("written", range(4))
def test_a_stopped_export_never_mixes_two(cli, sweep, monkeypatch, stop, written):
    new = dict.fromkeys(("ue.onnx", "bs.onnx", "rules.json"), b"new")
    new["policies.json"] = (JOB / "policies.json").read_bytes() + b" "
    write, calls = export.write_bytes, iter(range(4))

    def interrupted(path, content):
        if next(calls) == written:
            os.kill(os.getpid(), stop)
        write(path, content)

    monkeypatch.setattr(export, "export_files", lambda *_: new)
    monkeypatch.setattr(export, "write_bytes", interrupted)
    cli.join(cli.fork("export", JOB, "U=3"))
    found = {name: (JOB / name).read_bytes() for name in names(JOB) & EXPORTED}
    assert found == dict(list(new.items())[: written if stop == signal.SIGKILL else None])


def test_an_export_names_its_protocol(made):
    digest = hashlib.sha256((made / JOB.name / "protocol.pt").read_bytes()).hexdigest()
    for name in ("policies.json", "rules.json"):
        assert json.loads((made / JOB.name / name).read_text())["protocol_sha256"] == digest


def test_no_verb_follows_a_link_out_of_a_folder(cli, made):
    mine = Path("mine").resolve()
    mine.mkdir()
    (mine / "file").write_text("my secret")
    of_job = [*names(made / JOB.name), "error.txt", "init.pt", ".summary.json.partial", "report", "wandb"]
    of_sweep = [*names(made), "report", ".submitit"]
    for link in [*(JOB / name for name in of_job), *(Path("sweep", name) for name in of_sweep)]:
        shutil.rmtree("sweep", ignore_errors=True)
        shutil.copytree(made, "sweep")
        shutil.rmtree(link) if link.is_dir() else link.unlink(missing_ok=True)
        link.symlink_to(mine / "file" if "." in link.name[1:] or link.name == ".lock" else mine)
        commands = [["report"], ["resume", "episodes=256"], ["explain"], ["export"], ["evaluate", "logger=csv"]]
        for words in [*([verb, link.parent, *rest] for verb, *rest in commands), [*TINY, f"init={link.parent}"]]:
            result = cli(*words)
            assert result.code != 0, words
            assert result.err.startswith(("sweep", str(Path.cwd()))), words
            assert f"{link.name} is a link" in result.err, words
    assert cli.contents(mine) == {mine / "file": b"my secret"}


def test_a_job_with_a_link_is_unreadable_in_its_sweep(cli, sweep):
    Path("mine").write_text("my secret")
    (JOB / "summary.json").unlink()
    (JOB / "error.txt").symlink_to(Path("mine").resolve())
    out = cli.ok("report", sweep).out
    assert "error.txt is a link" in out
    assert "my secret" not in out + (sweep / "report.html").read_text()


@pytest.mark.usefixtures("no_reports")
@pytest.mark.parametrize("given", ["artifact", "artifact/protocol.pt", "downloads/best.pt"])
def test_a_lone_protocol_works_with_every_verb(cli, made, monkeypatch, given):
    for file in ("artifact/protocol.pt", "downloads/best.pt", "downloads/other.pt"):
        Path(file).parent.mkdir(exist_ok=True)
        shutil.copy(made / JOB.name / "protocol.pt", file)
    cli.ok(*TINY, f"init={given}", "out=further")
    assert Path("further/init.pt").read_bytes() == Path("downloads/best.pt").read_bytes()
    cli.ok("evaluate", given, "logger=csv", "out=again")
    assert cli.summary("again")["protocols"] == cli.summary(made / JOB.name)["protocols"]
    run = emergentmac.load(given)
    assert run.protocol().vocabulary.downlink == run.config["V_DCM"]
    if given == "artifact":
        cli.ok("explain", given), cli.ok("export", given)
        assert names(run.path) >= EXPORTED
        assert "mute the downlink" in Path(given, "report.html").read_text()
    assert names(Path("downloads")) == {"best.pt", "other.pt"}
