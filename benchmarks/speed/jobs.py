"""Measurements as processes of their own, each in its side's environment, with results that outlast a stop."""

import json
import os
import pkgutil
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from emergentmac.store.files import write_bytes

ROOT = Path(__file__).parents[2]
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "PJRT_NPROC": "1",  # XLA's threads
    "PYTHONDONTWRITEBYTECODE": "",  # or every start would compile the sources again
    "TQDM_DISABLE": "1",
    "WANDB_MODE": "offline",
}


@dataclass(frozen=True)
class Job:
    """A call of `module:function` in a checkout's copy of this folder. A peer's modules start with its name."""

    function: str
    keys: dict[str, Any] = field(default_factory=dict)
    checkout: Path = ROOT

    @property
    def name(self) -> str:
        """Changes with the keys, so that a result is never taken for that of other settings."""
        digest = sha256(json.dumps([self.keys, str(self.checkout)], sort_keys=True).encode()).hexdigest()
        return f"{self.function.replace(':', '.')}.{digest[:10]}"


@dataclass(frozen=True)
class Store:
    """A folder of results, and the folder of the peers' environments."""

    folder: Path
    environments: Path

    def __getitem__(self, job: Job) -> Any:
        return json.loads(self.path(job).read_text())["result"]

    def path(self, job: Job) -> Path:
        return self.folder.absolute() / f"{job.name}.json"

    def python(self, job: Job) -> Path:
        peer, is_peer, _ = job.function.partition(":")[0].partition("_")
        return self.environments.absolute() / peer / "bin" / "python" if is_peer else Path(sys.executable)

    def run(self, jobs: Iterable[Job], at_once: int) -> None:
        """Run those that have no result yet. One that fails says so, and stops no other."""
        self.folder.mkdir(parents=True, exist_ok=True)
        waiting = {job.name: job for job in jobs if not self.path(job).exists()}
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(self._run, waiting.values()))

    def _run(self, job: Job) -> None:
        print(job.function, json.dumps(job.keys), file=sys.stderr, flush=True)
        log = self.path(job).with_suffix(".log")
        words = [self.python(job), "-m", __name__, job.function, json.dumps(job.keys), self.path(job)]
        environment = os.environ | ENVIRONMENT | {"PYTHONPATH": str(job.checkout)}
        with log.open("w") as output:
            done = subprocess.run(words, cwd=job.checkout, env=environment, stdout=output, stderr=output, check=False)
        if done.returncode:
            print(f"{job.function} failed. {log} has the cause.", file=sys.stderr)


def work(function: str, keys: str, path: str) -> None:
    result = pkgutil.resolve_name(f"{__package__}.{function}")(**json.loads(keys))
    write_bytes(Path(path), json.dumps({"function": function, "keys": json.loads(keys), "result": result}).encode())


if __name__ == "__main__":
    work(*sys.argv[1:])
