"""From the `study` block of a preset, a budget and a user's overrides to the runs that a figure needs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from emergentmac.api import runs
from emergentmac.api.settings import RunSettings, Settings, resolve
from emergentmac.api.studies import Trial
from emergentmac.cli.options import MAX_JOBS
from emergentmac.cli.overrides import Axes, Overrides, Point
from emergentmac.cli.sources import experiments, study_block
from emergentmac.core.errors import ConfigError
from emergentmac.core.settings import Flat, build, choose
from emergentmac.reports.study import KINDS, Arm, Panel, Study

BUDGETS = ("quick", "thesis", "smoke")
SMOKE_CELL = {"T": 6, "evaluation.episodes": 8, "evaluation.test_episodes": 16, "evaluation.checks": 2}
SMOKE_UNDERLAY = {"scenario.drops": 8, "scenario.check_every": 16}
SMOKE = {"episodes": 64, "seeds": 1}


def titles(config_dirs: Sequence[Path]) -> dict[str, str]:
    """Of every study, by name."""
    blocks = {name: study_block(path) for name, path in experiments(config_dirs).items()}
    return {name: str(block.get("title", "")) for name, block in blocks.items() if block}


def refuse_arms(overrides: Overrides, config_dirs: Sequence[Path]) -> None:
    """As a plain experiment, a study with arms would be one run that its figure does not use."""
    for name in overrides.typed.get("experiment", ()):
        if "arms" in study_block(experiments(config_dirs).get(name)):
            raise ConfigError(f"experiment={name} is a study. Run it with: reproduce {name}.")


def read_study(name: str, config_dirs: Sequence[Path]) -> Study:
    if not (block := study_block(experiments(config_dirs).get(name))):
        choose("study", name, titles(config_dirs))
    try:
        merged = OmegaConf.merge(OmegaConf.structured(Study), block)
        plain: Any = OmegaConf.to_container(merged, throw_on_missing=True)
        arms = {arm: Arm(**fields) for arm, fields in plain["arms"].items()} or {"": Arm()}
        panels = [Panel(**fields) for fields in plain["panels"]]
        published = {row: {kpi: float(x) for kpi, x in kpis.items()} for row, kpis in plain["published"].items()}
        study = Study(**plain | {"arms": arms, "panels": panels, "published": published})
    except (OmegaConfBaseException, AttributeError, TypeError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise ConfigError(f"The study in {name}.yaml cannot be read: {cause}. See docs/reproduction.md.") from error
    choose("study.task", study.task, ("train", "evaluate"))
    for panel in study.panels:
        choose("kind", panel.kind, KINDS)
        for arm in panel.arms:
            choose("arms", arm, study.arms)
        if missing := [key for key in KINDS[panel.kind] if not getattr(panel, key)]:
            raise ConfigError(f"In {name}.yaml, a panel of kind {panel.kind} has no {missing[0]}. Give it one.")
    if not study.panels:
        raise ConfigError(f"The study in {name}.yaml has no panels. Give it one.")
    return study


def plan(study: Study, budget: str, overrides: Overrides) -> list[Trial]:
    """Every seed of every setting is a job, so that studies can share it and each seed has all its KPIs."""
    _check_changes(study, overrides)
    task: runs.Task = "train" if study.task == "train" else "evaluate"
    trials = []
    for name, arm in study.arms.items():
        for point in _points(study, arm, budget, overrides):
            run = build(RunSettings, str, {key: value for key, value in point.given.items() if value is not None})
            for seed in range(run.seed, run.seed + run.seeds):
                trials.append(Trial(name, point.swept, resolve(point.given | {"seed": seed, "seeds": 1}), task))
            if len(trials) > MAX_JOBS:
                raise ConfigError(f"This study is over the limit of {MAX_JOBS} jobs. Lower seeds, or sweep less.")
    for key in (key for panel in study.panels for key in panel.keys):
        choose("a panel's key", key, trials[0].swept | trials[0].settings.flat)
    return trials


def _points(study: Study, arm: Arm, budget: str, overrides: Overrides) -> Iterator[Point]:
    """A later source of a key wins: the preset, the budget, the arm, and then the user."""
    words = (study.thesis, arm.runs) if budget == "thesis" else (study.quick, arm.runs, arm.quick)
    axes = overrides.preset_axes | overrides.parse(" ".join(words).split())
    if budget == "smoke":
        axes = {key: values[:1] + values[1:][-1:] for key, values in axes.items()}
    axes |= {key: values for key, values in overrides.typed.items() if len(values) == 1 or key in _swept(axes)}
    for point in overrides.points(axes):
        small: Flat = {}
        if budget == "smoke":
            in_cell = isinstance(resolve({"scenario": point.given.get("scenario")}), Settings)
            small = SMOKE | (SMOKE_CELL if in_cell else SMOKE_UNDERLAY)
        yield Point(point.given | {k: v for k, v in small.items() if k not in overrides.typed}, point.swept)


def _check_changes(study: Study, overrides: Overrides) -> None:
    """Refuse an override that would leave the figure's labels or axes wrong."""
    if study.task == "evaluate":
        runs.refuse_training_keys(overrides.typed)
    if "init" in overrides.typed:
        raise ConfigError("init means nothing in a study, which trains from the start. Drop it.")
    swept = _swept(overrides.preset_axes)
    for name, arm in study.arms.items():
        own = overrides.parse(arm.runs.split())
        swept += _swept(own)
        for key in (key for key in overrides.typed if len(own.get(key, ())) == 1):
            raise ConfigError(f"{key} is what sets {name} apart in this study. To change it, copy the preset.")
    for key in (key for key in _swept(overrides.typed) if key not in swept):
        allowed = ", ".join(dict.fromkeys(swept)) or "nothing"
        raise ConfigError(f"{key} lists several values, but this study sweeps {allowed}. Give {key} one value.")


def _swept(axes: Axes) -> list[str]:
    return [key for key, values in axes.items() if len(values) > 1]
