"""A multirun on this machine: a process per job, as many at once as the cores allow."""

import multiprocessing
import os
import sys
from collections.abc import Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from emergentmac.api import plugins
from emergentmac.cli import costs
from emergentmac.cli.display import Display
from emergentmac.cli.job import Job, Outcome, load_work, record_failure, run_job
from emergentmac.cli.signals import Stop
from emergentmac.store.folders import RunFolder

POLL_S = 0.2
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def run_locally(jobs: Sequence[Job], workers: int | None, stop: Stop) -> list[Outcome]:
    """Run the costliest jobs first, so that the cores end together. On a stop, every running job saves."""
    settings = [job.settings() for job in jobs]
    waiting = sorted(range(len(jobs)), key=lambda index: -costs.seconds(settings[index], settings[index].run.episodes))
    shares = [1 if workers else each.run.threads for each in settings]
    capacity = workers or available_cores()
    outcomes = [Outcome()] * len(jobs)
    running: dict[Any, tuple[int, BaseProcess]] = {}
    with Display(len(jobs)) as display:
        while running or (waiting and not stop.signal):
            used = sum(shares[index] for index, _ in running.values())
            if stop.signal:
                for _, process in running.values():
                    process.terminate()
            elif waiting and (not running or used + shares[waiting[0]] <= capacity):
                index = waiting.pop(0)
                display.start(jobs[index])
                pipe, process = _start(jobs[index])
                running[pipe] = index, process
                continue
            for ready in wait(list(running), POLL_S):
                index, process = running[ready]
                event = _receive(ready, process, jobs[index])
                if isinstance(event, Outcome):
                    outcomes[index] = event
                    del running[ready]
                    process.join()
                display.report(jobs[index], event)
    return outcomes


def _start(job: Job) -> tuple[Connection, BaseProcess]:
    context: Any = multiprocessing.get_context(START_METHOD)
    load_work(RunFolder(job.path))  # once, for every forked worker
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(job, theirs, os.getpid(), plugins.FILES))
    process.start()
    theirs.close()
    return ours, process


def _work(job: Job, pipe: Connection, parent: int, plugin_files: Sequence[Path]) -> None:
    """A worker whose parent was killed saves and ends too."""
    plugins.load_plugins(plugin_files)  # a spawned process starts without them
    with Stop(parent) as stop:
        pipe.send(run_job(job, pipe.send, stop))


def _receive(pipe: Any, process: BaseProcess, job: Job) -> Any:
    try:
        return pipe.recv()
    except (EOFError, OSError):
        process.join()
        error = f"Its process died with exit code {process.exitcode}. If memory ran out, resume with workers=1."
        record_failure(RunFolder(job.path), f"{error}\n")
        return Outcome(error=error)
