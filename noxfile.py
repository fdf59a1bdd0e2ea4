"""`nox` runs the tests, the linters and the type check. The slow studies run by name: `nox -s kills`."""

import os
from pathlib import Path

import nox

nox.options.sessions = ["tests", "lint", "types"]
nox.options.default_venv_backend = "virtualenv"  # uv would ignore pip's settings, such as an index of CPU wheels
nox.options.reuse_venv = "yes"

TORCH = os.environ.get("EMERGENTMAC_TORCH", "torch==2.13.0")


def install(session: nox.Session, extra: str) -> None:
    """Torch comes first, or pip takes the newest CUDA build. With --no-venv, use what is installed."""
    if session.venv_backend != "none":
        session.install(TORCH)
        session.install("-e", f".[{extra}]")


@nox.session
def tests(session: nox.Session) -> None:
    """The test suite, on all cores."""
    install(session, "test")
    session.run("pytest", "--numprocesses=auto", "--dist=worksteal", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Ruff's rules and format, and the direction of imports."""
    if session.venv_backend != "none":
        session.install("ruff~=0.17.8", "import-linter~=2.18")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")


@nox.session
def types(session: nox.Session) -> None:
    """Strict mypy on the package."""
    install(session, "types")
    session.run("mypy")


def study(session: nox.Session, *modules: str) -> None:
    install(session, "test")
    session.run("pytest", "-m", "study", *(f"tests/{module}.py" for module in modules), *session.posargs)


@nox.session
def kills(session: nox.Session) -> None:
    """Stop runs, sweeps and exports at random moments with each signal, and compare them with unbroken ones."""
    study(session, "cli/test_interruptions", "cli/test_losses")


@nox.session
def memory(session: nox.Session) -> None:
    """Compare the peak memory of eight large jobs with its estimate. Needs 9 GB."""
    study(session, "benchmarks/test_memory")


@nox.session
def slurm(session: nox.Session) -> None:
    """A sweep, with requeues, on a one-node SLURM of its own. Needs root, slurmctld, slurmd and munge."""
    study(session, "cli/test_launchers")


@nox.session
def installs(session: nox.Session) -> None:
    """Install from a wheel and from a git URL, and run the main job outside the checkout."""
    study(session, "cli/test_installs")


@nox.session
def manual(session: nox.Session) -> None:
    """Run the commands of the manual's slower pages."""
    study(session, "cli/test_manual")


@nox.session
def latex(session: nox.Session) -> None:
    """Compile a report's tables. Needs pdflatex, with booktabs."""
    study(session, "cli/test_report")


@nox.session
def trials(session: nox.Session) -> None:
    """Train the default protocols, try them where earlier ones failed, and measure a long evaluation's memory."""
    study(session, "evaluation/test_keeps_working", "cli/test_trials")


@nox.session
def results(session: nox.Session) -> None:
    """Train the runs behind the docs, or the studies named, into runs/results. All take about two hours."""
    install(session, "test")
    session.run("python", "-m", "benchmarks.results", "runs/results", *session.posargs)


@nox.session
def benchmarl(session: nox.Session) -> None:
    """The environment of one of `bench`'s peers."""
    install(session, "pettingzoo")
    session.install(TORCH, "torchrl~=0.11.1", "tqdm")
    session.install("--no-deps", "benchmarl==1.5.2")  # its torchvision, for videos alone, would replace torch


@nox.session
def agilerl(session: nox.Session) -> None:
    """The environment of another, which needs another tensordict."""
    session.install(TORCH)
    session.install(TORCH, "agilerl~=2.58.0", "peft", "-e", ".[pettingzoo]")


@nox.session
def jax(session: nox.Session) -> None:
    """The environment of the compiled peer, in which its copy of `slotted` is compared with ours."""
    install(session, "pettingzoo")
    session.install("jax~=0.10.2", "optax~=0.2.9", "pytest")
    session.run("pytest", "-m", "study", "tests/benchmarks/test_compiled_peer.py")


@nox.session(requires=["benchmarl", "agilerl", "jax"])
def bench(session: nox.Session) -> None:
    """Time this package beside its three peers, or only the sections named, into runs/bench."""
    install(session, "export,pettingzoo")
    peers = Path(session.virtualenv.location).parent
    session.run("python", "-m", "benchmarks.speed", f"--environments={peers}", *session.posargs)


@nox.session
def sionna(session: nox.Session) -> None:
    """Compare the NR cell's block sizes, thresholds, throughput and speed with Sionna's and py3gpp's."""
    session.install(TORCH)
    session.install(TORCH, "sionna-no-rt==2.2.0", "py3gpp==0.6.0", "pytest", "-e", ".")
    session.run("pytest", "-m", "study", "--capture=no", "tests/nr", *session.posargs)
