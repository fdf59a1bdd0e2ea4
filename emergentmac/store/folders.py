"""The folder of a run and of a multirun. No file in them names the folder, so they can be moved."""

import re
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from emergentmac.core.errors import ConfigError
from emergentmac.core.experiment import RESUME_KEYS
from emergentmac.core.settings import Flat
from emergentmac.store.files import (
    Document,
    StoreError,
    read_json,
    read_yaml,
    refuse_links,
    remove,
    write_json,
    writing,
)

LOCK = ".lock"
UNUSED = (LOCK, ".hydra", "emergentmac.log")
"""What Hydra may write in a search's folder before its job begins."""
BEGUN = ".begun"
"""While a folder is being made: the names that it will hold, one a line."""
LOCK_WAIT_S = 2
"""Time for a process that was just stopped to let go."""
LIBRARY_LINKS = ("debug-core.log", ".submission_file")
"""Links that W&B and submitit make, and never follow."""
TWINS = {".pdf": ".png", ".png": ".pdf", ".csv": ".tex", ".tex": ".csv"}


class BusyError(StoreError):
    """Another process is working in the folder."""


def fresh_path(label: str) -> Path:
    """A new name under `runs/`, which sorts by time."""
    return Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}_{label}_{secrets.token_hex(3)}")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.report = path / "report.html"
        self.report_files = path / "report"
        self.report_index = self.report_files / ".index.json"
        self._lock = FileLock(path / LOCK, timeout=LOCK_WAIT_S)

    def check_links(self, *trees: str) -> None:
        """Those in the folder itself, and in the subfolders that a library is about to write to."""
        entries = [*self.path.glob("*"), *(entry for tree in trees for entry in (self.path / tree).rglob("*"))]
        refuse_links(self.path, (entry for entry in entries if not entry.name.startswith(LIBRARY_LINKS)))

    def drop_report(self) -> None:
        """Remove the page, and our files in `report/`."""
        self.check_links()
        files = {path.name for path in self.report_files.glob("*")}
        if self.report_index.is_file():
            refuse_links(self.path, [self.report_index])
            files.intersection_update(read_json(self.report_index)["files"])
        else:  # releases before 0.4.0 kept no index, and wrote each file with a twin
            files = {name for name in files if name[-4:] in TWINS and name[:-4] + TWINS[name[-4:]] in files}
        remove(self.report, *(self.report_files / name for name in files))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out. The system frees the lock when its holder dies."""
        self.check_links("lightning", "longer")
        with writing(self.path):
            try:
                self._lock.acquire()
            except Timeout:
                raise BusyError(f"{self.path} is in use by a live run. Wait for it to end, or stop it.") from None
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder, or take an empty one, and hold it while its first files are written."""
        self.refuse_used()
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        with self.locked():
            self.refuse_used()
            yield

    @contextmanager
    def making(self, record: Path, names: Sequence[str]) -> Iterator[None]:
        """Claim it for these entries, and `record` last. Cut short, it leaves nothing that the same command refuses."""
        with self.claimed():
            self._unmake()
            with writing(self.path):
                (self.path / BEGUN).write_text("\n".join(names), encoding="utf-8")
            try:
                yield
            finally:
                if not record.exists():
                    self._unmake()
                remove(self.path / BEGUN)

    def _begun(self) -> list[Path]:
        """What a command that was killed had made, if it never wrote its record."""
        marker, done = self.path / BEGUN, (self.path / "run.json").exists() or (self.path / "sweep.json").exists()
        names = set(marker.read_text(encoding="utf-8").splitlines()) if marker.is_file() and not done else set()
        return [entry for entry in self.path.glob("*") if entry.name in names]

    def _unmake(self) -> None:
        for entry in self._begun():
            shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else remove(entry)

    def refuse_used(self) -> None:
        with writing(self.path):
            entries = set(self.path.glob("*")).difference(self._begun())
            used = self.path.is_file() or any(
                x.name not in (*UNUSED, BEGUN) and x.suffix != ".partial" for x in entries
            )
        if used:
            raise ConfigError(f"out={self.path} is not empty. Name a new folder, or continue a run with `resume`.")


class RunFolder(Folder):
    """One job. docs/running.md describes its files."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.record = path / "run.json"
        self.config = path / "config.yaml"
        self.start = path / "init.pt"
        self.trace = path / "trace.csv"
        self.metrics = path / "metrics.csv"
        self.protocol = path / "protocol.pt"
        self.checkpoint = path / "last.ckpt"
        self.episodes = path / "episodes.npz"
        self.summary = path / "summary.json"
        self.samples = path / "samples.json"
        self.explanation = path / "explanation.json"
        self.lightning = path / "lightning"
        self.error = path / "error.txt"
        self.exported = [path / name for name in ("policies.json", "rules.json", "bs.onnx", "ue.onnx")]

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        """An existing run, or a refusal that says what `path` is."""
        if SweepFolder(path).exists():
            raise ConfigError(f"{path} is a multirun. Name one of its jobs, such as {min(SweepFolder(path).jobs())}.")
        folder = cls(path)
        if not folder.record.is_file():
            if (path / BEGUN).exists():
                raise ConfigError(f"{path} was stopped before any job began. Repeat the command that made it.")
            raise ConfigError(f"{path} is not a run folder. Name one that holds run.json and config.yaml.")
        folder.check_links()
        return folder

    def read_config(self) -> Flat:
        """It must be what the run was made with."""
        self.check_links()
        config = read_yaml(self.config)
        made = self.read_record().get("config") or (read_json(self.summary)["config"] if self.summary.exists() else {})
        for key in dict.fromkeys([*made, "episodes"]):
            if key not in config or (key not in RESUME_KEYS and config[key] != made[key]):
                now = f"has {key}={config[key]}" if key in config else f"lacks {key}"
                raise StoreError(
                    f"{self.config} {now}, so it is not what this run was made with. "
                    f"Restore {key}: {made.get(key, 'N')}; to try another cell, use evaluate."
                )
        return upgraded(config)

    def read_record(self) -> Document:
        self.check_links()
        return read_json(self.record)

    def update_record(self, **changes: Any) -> None:
        write_json(self.record, self.read_record() | changes)

    def sweep(self) -> "SweepFolder | None":
        """The multirun of which this is a job."""
        sweep = self._sweep_above()
        with suppress(StoreError, KeyError):  # some other program's sweep.json
            return sweep if sweep and self.path.resolve() in sweep.jobs() else None
        return None

    def _sweep_above(self) -> "SweepFolder | None":
        return next(filter(SweepFolder.exists, map(SweepFolder, self.path.resolve().parents)), None)

    def drop_derived(self) -> None:
        """Remove all that was made from the protocol and its results. Call this before either is replaced."""
        above = self._sweep_above()
        if above and (above.results.exists() or above.report.exists()) and self.sweep():
            above.drop_report()
            remove(above.results)
        self.drop_report()
        remove(*self.exported, self.explanation)

    @property
    def longer(self) -> "RunFolder":
        """Where a finished run is trained further, so that its result stays whole until the new one is."""
        return RunFolder(self.path / "longer")

    def budget(self) -> int:
        """The episodes that `resume` goes on to."""
        config = read_yaml(self.longer.config) if self.longer.config.exists() else self.read_config()
        return int(config["episodes"])

    def adopt_longer(self) -> None:
        """Once that is finished, move it into place. This can be cut short and repeated."""
        if self.longer.summary.exists():
            remove(self.summary)
            self.drop_derived()
            trained = (self.checkpoint, self.protocol, self.metrics, self.config)
            for file in (*trained, self.episodes, self.samples, self.summary):
                with writing(file), suppress(FileNotFoundError):
                    (self.longer.path / file.name).replace(file)
            self.drop_longer()

    def drop_longer(self) -> None:
        if self.longer.path.exists():
            remove(self.longer.config)  # first, since without it the rest counts for nothing
            with writing(self.longer.path):
                shutil.rmtree(self.longer.path)

    def finished_summary(self, episodes: int) -> Document | None:
        """The results, if they are those of this training budget."""
        summary = read_json(self.summary) if self.summary.exists() else None
        return summary if summary and summary["config"]["episodes"] == episodes else None


class SweepFolder(Folder):
    """A multirun: a folder per job, their list, and their joint results."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.record = path / "sweep.json"
        self.results = path / "results.csv"

    def exists(self) -> bool:
        return self.record.is_file()

    def write_jobs(self, jobs: Mapping[str, Flat]) -> None:
        """Each job's folder by name, with its values of the swept keys."""
        write_json(self.record, {"jobs": jobs})

    def jobs(self) -> dict[Path, Flat]:
        self.check_links(".submitit")
        jobs = read_json(self.record)["jobs"]
        for name in (name for name in jobs if Path(name).anchor or ".." in Path(name).parts):
            raise StoreError(f"{self.record} names a job outside its folder, {name}. Restore it from a copy.")
        refuse_links(self.path, (self.path / part for name in jobs for part in (name, *Path(name).parents[:-1])))
        return {self.path / name: swept for name, swept in jobs.items()}


def job_names(swept: Sequence[Flat]) -> list[str]:
    """For the jobs with these swept values: `0_U-2`, `1_U-4` and so on."""
    digits = len(str(len(swept) - 1))
    labels = ("".join(f"_{key}-{value}" for key, value in values.items()) for values in swept)
    return [f"{number:0{digits}}" + re.sub(r"[^\w.-]", "", label)[:80] for number, label in enumerate(labels)]


def upgraded(config: Flat) -> Flat:
    """A stored run's values, with each key that its release lacked at the value that does what that release did."""
    then: Flat = {}
    if "algorithm.samples" in config:
        then |= {"algorithm.precision": "float32"}
    if "algorithm.clip" in config:  # MADDPG+, MAPPO or the knapsack, under any name
        then |= {"network.averaging_slots": 0.0, "algorithm.running": 0.0, "algorithm.growth_share": 0.0}
    if "algorithm.steps" in config:
        then |= {"algorithm.difference_share": 0.0}
    if "network.overlap_gain" in config:
        then |= {"network.priorities": False}
    if "network.reach" in config:
        then |= {"network.stretch": 1.0, "prior.standing": False}
    if config.get("prior") == "signalling":
        then |= {"prior.quiet": 0.0, "prior.confirm": 0.0}
    return then | config
