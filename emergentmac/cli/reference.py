"""`--help` and docs/configuration.md, both made from the comments in conf/ and the settings' limits.

`python -m emergentmac.cli.reference` prints the page.
"""

import re
import textwrap
import typing
from itertools import groupby
from pathlib import Path

from emergentmac.config.checks import Options
from emergentmac.config.choices import BASES, CHOICES, CONF, FIXED, every_choice, keys_of
from emergentmac.core.settings import Rule

USAGE = """\
Learn a MAC protocol, and measure it against the best hand-made ones.

usage: emergentmac [KEY=VALUE ...] [-m]            train, then test
       emergentmac evaluate [RUN] [KEY=VALUE ...]  test the baselines, and RUN
       emergentmac capacity [KEY=VALUE ...]        count the UEs a cell carries
       emergentmac resume RUN [episodes=N]         continue a run or a multirun
       emergentmac explain RUN...                  say what the symbols mean
       emergentmac report DIR... [out=FOLDER]      compare runs in one HTML page
       emergentmac export RUN [U=N] [out=FOLDER]   write the policies as ONNX
       emergentmac reproduce [NAME] [KEY=...]      redo a study, or list them
       emergentmac check [KEY=VALUE ...]           test a plug-in's conformance

examples:
  python -m emergentmac
  python -m emergentmac scenario=contiguous reward=jfi -m U=2,4,6,8
  python -m emergentmac evaluate scenario=contiguous U=6
  python -m emergentmac evaluate runs/mine U=8 p_a=0.2
  python -m emergentmac capacity scenario=nr traffic=factory
  python -m emergentmac explain runs/mine
  python -m emergentmac scenario=underlay_power U=3
  python -m emergentmac reproduce fig_4_4 budget=quick tbler=0.01
  python -m emergentmac -m "seed=range(8)" hydra/launcher=slurm

flags:
  -m, --multirun      one job per combination of the listed values
  --config-dir DIR    also read presets from DIR, such as DIR/experiment/x.yaml
  --config-name FILE  start from your own config, or from a run's config.yaml
  --plugin FILE       load your own scenario, learner or other part from FILE
  --cfg job           print each job's configuration; --resolve works it out
  --hydra-help        Hydra's other flags, such as --info and tab completion
  --version
"""

INTRODUCTION = """\
# Configuration

<!-- Generated: python -m emergentmac.cli.reference > docs/configuration.md -->

Every default is in [conf/](../conf/), and an edit there changes the next run. Set any key as `key=value`, with no `+`.
`key=null` restores its default. `--cfg job --resolve` prints the values that a command would use. A key that does not
exist, or belongs to another choice, is refused before any job starts.

A scenario's file chooses its reward and its learner, and a learner's file its network and prior. A prior, network,
mode or reward that you choose brings its `default_algorithm` or `default_prior`, unless you name one.
No value changes the learner.

A derived value is an interpolation. `${mac.by:KEY,{a:1,else:2}}` picks a value by another key's, where a scenario also
answers to the files that it extends, such as `grid`. The other `mac.` functions are arithmetic.

Each range below is an enforced limit, ends included. A job is also refused when its estimated peak memory exceeds
`memory_gb`, and a multirun when it has more than 10,000 jobs.
"""
LINE = r"(?:^ *# (.*)\n)?^( *)(\w+): *(.*?)(?:  # (.*))?$"
"""A key in conf/, with its comment above it or beside it."""


def help_text() -> str:
    lines = [USAGE, "groups (* is the default; some follow the scenario or the algorithm):"]
    defaults = ("slotted", "bernoulli", "maddpg_plus", "delivery", "grounded", "none", "emergence", "wandb")
    for group in (*CHOICES, "logger", "vocab", "experiment"):
        names = CHOICES.get(group) or sorted(path.stem for path in (CONF / group).glob("*.yaml"))
        lines.append(_entry(group, ", ".join(name + "*" * (name in defaults) for name in names)))
    docs = {key: doc for file in reversed(_files()) for key, _, doc in _keys(file)}
    rules = {key: rule for group, _, cls in every_choice() for key, (*_, rule) in keys_of(group, cls).items()}
    short = [key for key in (*rules, "out", "workers") if "." not in key]
    lines += ["", "keys:", *(_entry(key, docs.get(key) or rules[key].doc) for key in short)]
    lines += ["", "keys within groups, as in scenario.fading=jakes (see docs/configuration.md):"]
    for group in (*CHOICES, *FIXED):
        if keys := [key.partition(".")[2] for key in rules if key.startswith(f"{group}.")]:
            lines.append(_entry(f"{group}.", ", ".join(keys)))
    return "\n".join(lines)


def page() -> str:
    """For each group, its choices and then each of their keys once."""
    parts = [INTRODUCTION]
    for group, files in groupby(_files(), lambda file: file.relative_to(CONF).with_suffix("").parts[0]):
        choices, defaults = [], dict[tuple[str, str, str], dict[str, list[str]]]()
        for file in files:
            choice = file.relative_to(CONF).with_suffix("").as_posix().removeprefix(f"{group}/")
            choices.append(f"- `{choice}`: {_about(file)}")
            limits = _limits(group, choice)
            for key, value, doc in _keys(file):
                values = defaults.setdefault((key, limits.get(key, ""), doc), {})
                values.setdefault("derived" if "${" in value else value, []).append(f"`{choice}`")
        parts.append("\n".join([f"## {group}\n", *choices, ""]))
        rows = ["| Key | Default | Range | Meaning |", "|---|---|---|---|"]
        for (key, limit, doc), values in sorted(defaults.items(), key=lambda row: row[0][0]):
            given = (value + f" ({', '.join(names)})" * (len(choices) > 1) for value, names in values.items())
            rows.append(f"| `{key}` | {'; '.join(given)} | {limit} | {doc} |")
        if defaults:
            parts.append("\n".join([*rows, ""]))
    return "\n".join(parts)


def _about(file: Path) -> str:
    """Its opening comment, and the files that it builds on."""
    text = file.read_text(encoding="utf-8")
    about = " ".join(re.findall(r"^# (?!@)(.*)", re.match(r"(#.*\n)*", text)[0], re.MULTILINE))  # type: ignore[index]
    uses = re.findall(r"^  - (?:override )?/?([\w/]+(?:: \w+)?)(?:  #.*)?$", text, re.MULTILINE)
    uses = [f"`{use.replace(': ', '=')}`" for use in uses if use != "_self_" and not use.endswith("null")]
    return about + f" It uses {', '.join(uses)}." * bool(uses)


def _limits(group: str, choice: str) -> dict[str, str]:
    own = [cls for cls, base in BASES.items() if base == choice] or [CHOICES.get(group, {}).get(choice, Options)]
    classes: list[tuple[str, typing.Any]] = [(kind, cls) for kind, _, cls in every_choice()]
    classes += [("run", Options), (group, own[0])]
    return {key: _range(*rule[1:]) for each in classes for key, rule in keys_of(*each).items()}


def _files() -> list[Path]:
    groups = ("evaluation", *CHOICES, "vocab", "logger")
    files = (
        sorted((CONF / group).rglob("*.yaml"), key=lambda x: ("base" not in x.parts[-2], x.name)) for group in groups
    )
    return [CONF / "config.yaml", *(file for group in files for file in group)]


def _keys(file: Path) -> list[tuple[str, str, str]]:
    """Each commented key of a file, with its value and its comment."""
    text, group = file.read_text(encoding="utf-8"), file.relative_to(CONF).parts[0]
    top = "" if "_global_\n" in text or group == "config.yaml" else f"{group}."
    keys, section = [], ""
    for above, indent, name, value, beside in re.findall(LINE, re.sub(r"^(#.*\n)*", "", text), re.MULTILINE):
        section = section if indent else f"{name}."
        if value and (beside or above):
            keys.append(((section if indent else top) + name, value, beside or above))
    return keys


def _entry(name: str, text: str) -> str:
    return textwrap.fill(text, 80, initial_indent=f"  {name:<11} ", subsequent_indent=" " * 14)


def _range(kind: object, rule: Rule) -> str:
    if typing.get_origin(kind) is typing.Literal:
        return ", ".join(typing.get_args(kind))
    return "true, false" if kind is bool else "" if rule.low is None else f"{rule.low:,} to {rule.high:,}"


if __name__ == "__main__":
    print(page(), end="")
