"""A multirun through one of Hydra's launcher plug-ins, such as submitit's for SLURM."""

import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.types import HydraContext
from omegaconf import DictConfig

from emergentmac.api import plugins
from emergentmac.cli.display import complain, show
from emergentmac.cli.job import Job, Outcome
from emergentmac.cli.overrides import LAUNCHER, Overrides, quoted
from emergentmac.cli.pool import run_locally
from emergentmac.cli.signals import Stop


def launch(jobs: Sequence[Job], sweep: Path, overrides: Overrides) -> list[Outcome]:
    """Submit the jobs and wait for them. They go on if this process does not."""
    setup_globals()
    config = overrides.compose(
        {key: values[0] for key, values in overrides.typed.items()} | {LAUNCHER: overrides.launcher},
        f"hydra.sweep.dir={quoted(str(sweep.resolve()))}",
        "hydra.sweep.subdir=.",
        "hydra.output_subdir=null",
        "hydra/job_logging=none",
    )
    task = partial(_run_queued, [replace(job, path=job.path.resolve()) for job in jobs], plugins.FILES)
    show(f"Submitting {len(jobs)} jobs with {LAUNCHER}={overrides.launcher}, and waiting for them.")
    try:
        context = HydraContext(config_loader=overrides.loader, callbacks=Callbacks())
        launcher = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=task, config=config)
        return [result.return_value for result in launcher.launch([[f"+job={n}"] for n in range(len(jobs))], 0)]
    except KeyboardInterrupt:
        complain("No longer waiting. Submitted jobs go on until they end or are cancelled.")
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        complain(f"{LAUNCHER}={overrides.launcher} failed, though some jobs may go on: {cause}")
    return [Outcome(job.finished_summary()) for job in jobs]


def _run_queued(jobs: Sequence[Job], plugin_files: Sequence[Path], config: DictConfig) -> Outcome:
    """Runs on the node. A job that is requeued comes here again, and carries on from its checkpoint."""
    plugins.load_plugins(plugin_files)
    with Stop() as stop:
        (outcome,) = run_locally([jobs[config.job]], 1, stop)
    if stop.signal and outcome.status == "unfinished":
        signal.raise_signal(stop.signal)  # now that all is saved, submitit's handler may requeue the job
        sys.exit(128 + stop.signal)  # with no result, or the launcher would take a preempted job for ended
    return outcome
