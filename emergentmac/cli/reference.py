"""`--help` and docs/configuration.md, both made from the settings' own rules.

`python -m emergentmac.cli.reference` prints the page.
"""

import inspect
import textwrap
import typing
from collections.abc import Iterator

import yaml

from emergentmac.api.settings import CHOICES, FIXED, key_of, resolve
from emergentmac.cli.options import CONF, MAX_JOBS, Options
from emergentmac.core.settings import Group, Rule

USAGE = """\
Learn a MAC protocol, and measure it against the best hand-made ones.

usage: emergentmac [KEY=VALUE ...] [-m]            train, then test
       emergentmac evaluate [RUN] [KEY=VALUE ...]  test the baselines, and RUN
       emergentmac resume RUN [episodes=N]         continue a run or a multirun
       emergentmac explain RUN...                  say what the symbols mean
       emergentmac report DIR... [out=FOLDER]      compare runs in one HTML page
       emergentmac export RUN                      write the policies as ONNX
       emergentmac reproduce [NAME] [KEY=...]      redo a study, or list them
       emergentmac check [KEY=VALUE ...]           test a plug-in's conformance

examples:
  python -m emergentmac
  python -m emergentmac scenario=contiguous reward=jfi -m U=2,4,6,8
  python -m emergentmac evaluate scenario=contiguous U=6
  python -m emergentmac evaluate runs/mine U=8 p_a=0.2
  python -m emergentmac explain runs/mine
  python -m emergentmac scenario=underlay_power U=3
  python -m emergentmac reproduce fig_4_4 budget=quick tbler=0.01
  python -m emergentmac -m "seed=range(8)" hydra/launcher=slurm

flags:
  -m, --multirun      one job per combination of the listed values
  --config-dir DIR    also read presets from DIR, such as DIR/experiment/x.yaml
  --plugin FILE       load your own scenario, learner or other part from FILE
  --cfg job           print every job's full configuration, and run nothing
  --version
"""

INTRODUCTION = f"""\
# Configuration

<!-- Generated: python -m emergentmac.cli.reference > docs/configuration.md -->

Set any key as `key=value`, with no `+`. `key=null` restores its default. `--cfg job` prints the values that a command
would use. A key that does not exist, or belongs to another choice, is refused before any job starts.

Each range below is an enforced limit, ends included. A job is also refused when its estimated peak memory exceeds
`memory_gb`, and a multirun when it has more than {MAX_JOBS:,} jobs.
"""


def help_text() -> str:
    defaults = resolve().flat | {"logger": Options.rules()["logger"].default}
    lines = [USAGE, "groups (* is the default; some follow the scenario or the algorithm):"]
    for group in (*CHOICES, "vocab", "experiment"):
        names = CHOICES.get(group) or _presets(group)
        lines.append(_entry(group, ", ".join(name + "*" * (name == defaults.get(group)) for name in names)))
    docs: dict[str, str] = {}
    for group, cls in _groups():
        for name, rule in cls.rules().items():
            docs.setdefault(key_of(group, name), rule.doc.partition(" (default")[0])
    lines += ["", "keys:", *(_entry(key, doc) for key, doc in docs.items() if "." not in key)]
    lines += ["", "keys within groups, as in scenario.fading=jakes (see docs/configuration.md):"]
    for group in (*CHOICES, *FIXED):
        if keys := [key.partition(".")[2] for key in docs if key.startswith(f"{group}.")]:
            lines.append(_entry(f"{group}.", ", ".join(keys)))
    return "\n".join(lines)


def page() -> str:
    parts = [INTRODUCTION, "## command line\n", _about(Options), _table("run", {"": Options})]
    for group, cls in FIXED.items():
        parts += [f"## {group}\n", _about(cls), _table(group, {"": cls})]
    for group, choices in CHOICES.items():
        rows = [f"| `{name}` | {_about(cls).strip()} | {_sets(cls)} |" for name, cls in choices.items()]
        parts += [f"## {group}\n", _rows("| Choice | Meaning | Changes these defaults |", rows)]
        parts.append(_table(group, dict(choices)))
    for group in ("vocab", "experiment"):
        rows = [f"| `{name}` | {about} |" for name, about in _presets(group).items()]
        parts += [f"## {group}\n", _rows("| Preset | Meaning |", rows)]
    return "\n".join(part for part in parts if part)


def _groups() -> Iterator[tuple[str, type[Group]]]:
    yield from ((group, cls) for group, choices in CHOICES.items() for cls in choices.values())
    yield from FIXED.items()
    yield "run", Options


def _presets(group: str) -> dict[str, str]:
    """Each shipped preset, with the comment on its second line. A study with arms is for `reproduce` alone."""
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted((CONF / group).glob("*.yaml"))}
    names = (name for name, text in texts.items() if "arms" not in yaml.safe_load(text).get("study", {}))
    return {name: texts[name].splitlines()[1].removeprefix("# ") for name in names}


def _entry(name: str, text: str) -> str:
    return textwrap.fill(text, 80, initial_indent=f"  {name:<12}", subsequent_indent=" " * 14)


def _about(cls: type[Group]) -> str:
    return " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split()) + "\n"


def _sets(cls: type[Group]) -> str:
    return ", ".join(f"`{key}={_value(value)}`" for key, value in cls.defaults.items())


def _table(group: str, choices: dict[str, type[Group]]) -> str:
    """A row per key, or several where choices differ in it."""
    owners: dict[str, dict[str, list[str]]] = {}
    for choice, cls in choices.items():
        types = typing.get_type_hints(cls)
        for name, rule in cls.rules().items():
            cells = f"{_value(rule.default)} | {_range(rule, types[name])} | {rule.doc}"
            owners.setdefault(key_of(group, name), {}).setdefault(cells, []).append(choice)
    rows = [
        f"| `{key}` | {cells}{'' if len(names) == len(choices) else ' (' + ', '.join(names) + ')'} |"
        for key, variants in owners.items()
        for cells, names in variants.items()
    ]
    return _rows("| Key | Default | Range | Meaning |", rows) if rows else ""


def _rows(heading: str, rows: list[str]) -> str:
    return "\n".join([heading, "|---" * (heading.count("|") - 1) + "|", *rows, ""])


def _value(value: object) -> str:
    if callable(value):
        return "derived"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _range(rule: Rule, kind: object) -> str:
    if typing.get_origin(kind) is typing.Literal:
        return ", ".join(typing.get_args(kind))
    if rule.low is not None and rule.high is not None:
        return f"{rule.low:,} to {rule.high:,}"
    return "true, false" if kind is bool else ""


if __name__ == "__main__":
    print(page(), end="")
