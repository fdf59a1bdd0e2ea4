"""What a multirun and a study share: checks before their jobs are made, and running those that are unfinished."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from emergentmac.api.settings import AnySettings, resolve
from emergentmac.cli.display import complain, show
from emergentmac.cli.job import Job, Outcome
from emergentmac.cli.launcher import launch
from emergentmac.cli.loading import loading
from emergentmac.cli.overrides import Overrides
from emergentmac.cli.pool import run_locally
from emergentmac.cli.signals import Stop
from emergentmac.core.errors import ConfigError
from emergentmac.store.folders import Folder


def check_ready(settings: AnySettings, protocol: Path | None, overrides: Overrides) -> None:
    if overrides.launcher != "basic":  # the nodes may have a GPU that this machine lacks
        settings = resolve(settings.flat | {"device": "cpu"})
    if protocol or settings.run.device != "cpu":
        with loading():
            from emergentmac.api import evaluation  # torch takes seconds to load

        evaluation.check_ready(settings, protocol)


def refuse_agent(cause: str) -> None:
    if "WANDB_SWEEP_ID" in os.environ:
        raise ConfigError(
            f"{cause} under a W&B agent would log every job to one run. Drop it, and start several agents."
        )


@contextmanager
def finishing(jobs: Sequence[Job], folder: Folder, overrides: Overrides, stop: Stop) -> Iterator[list[Outcome]]:
    """Run what is unfinished. The folder stays locked, and a signal waits, while the caller writes the results."""
    with folder.locked(), ExitStack() as stack:
        outcomes = [Outcome(job.finished_summary()) for job in jobs]
        todo = [index for index, outcome in enumerate(outcomes) if not outcome.summary]
        show(f"{len(todo)} of {len(jobs)} jobs to run in {jobs[0].path.parent}")
        if todo and overrides.launcher != "basic" and not stop.signal:
            ended = launch([jobs[index] for index in todo], folder.path, overrides)
        else:
            ended = run_locally([jobs[index] for index in todo], overrides.options.workers, stack.enter_context(stop))
        for index, outcome in zip(todo, ended, strict=True):
            outcomes[index] = outcome
        try:
            yield outcomes
        finally:
            for job, outcome in zip(jobs, outcomes, strict=True):
                if outcome.error:
                    complain(f"{job.path} failed: {outcome.error}")


def exit_code(outcomes: Sequence[Outcome], stop: Stop, command: str) -> int:
    """If any job is left, also say which command continues."""
    if left := sum(not outcome.summary for outcome in outcomes):
        complain(f"{left} of {len(outcomes)} jobs did not finish. Continue with: {command}")
        return 128 + stop.signal if stop.signal else 1
    return 0
