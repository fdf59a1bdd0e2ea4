"""The entry point: verbs, flags and exit codes."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from emergentmac.api.plugins import load_plugins
from emergentmac.api.settings import Settings, of_cell, resolve
from emergentmac.cli.loading import loading
from emergentmac.cli.reference import help_text
from emergentmac.core.errors import ConfigError, UserError
from emergentmac.core.settings import suggestion

READERS = ("explain", "report", "export")  # each is a module of cli/ with a main(words)
VERBS = ("train", "evaluate", "resume", "check", "reproduce", *READERS)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}. --help lists the flags.")


def main(argv: Sequence[str] | None = None) -> int:
    """Exit codes: 0 done, 1 a job failed, 2 refused before any work, 128 + N stopped by signal N."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(_parse(argv))
    except (UserError, OSError) as error:
        print("\\n".join(str(error).splitlines()), file=sys.stderr)
        return 2 if isinstance(error, ConfigError) else 1
    except KeyboardInterrupt:
        return 130


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("words", nargs="*")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("--version", action="store_true")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-cd", "--config-dir", action="append", type=Path, default=[])
    parser.add_argument("--plugin", action="append", type=Path, default=[])
    parser.add_argument("-c", "--cfg", choices=["job"])
    parser.add_argument("--resolve", action="store_true")  # Hydra's habit; --cfg always resolves
    return parser.parse_intermixed_args(argv)


def _dispatch(args: argparse.Namespace) -> int:
    with loading():
        load_plugins(args.plugin)
    if args.help or args.version:
        print(help_text() if args.help else f"emergentmac {version('emergentmac')}")
        return 0
    words = list(args.words)
    verb = words.pop(0) if words and _is_bare(words[0]) else "train"
    if verb not in VERBS:
        hint = suggestion(verb, {name: name for name in VERBS})
        raise ConfigError(f"{verb} is not a command.{hint} Choose from: {', '.join(VERBS)}; or write key=value.")
    if verb in READERS:
        if args.multirun or args.config_dir or args.cfg:
            raise ConfigError(f"{verb} takes none of -m, --config-dir and --cfg. Leave the flag out.")
        return int(import_module(f"emergentmac.cli.{verb}").main(words))
    if verb == "reproduce":
        from emergentmac.cli import reproduce

        name = next(filter(_is_bare, words), None)
        return reproduce.main(name, [word for word in words if word != name], args.config_dir, args.cfg is not None)
    folders = (word for word in words if _is_bare(word) or _is_folder(word))
    run = None if verb in ("train", "check") else next(folders, None)
    if run is not None:
        words.remove(run)
    elif verb == "resume":
        raise ConfigError("resume needs an existing folder. Write: resume RUN [episodes=N].")

    from emergentmac.cli.commands import Command  # Hydra and Rich are not needed for --help
    from emergentmac.cli.overrides import Overrides
    from emergentmac.cli.studies import refuse_arms

    overrides = Overrides(words, args.multirun, args.config_dir)
    refuse_arms(overrides, args.config_dir)
    command = Command(overrides, only_print=args.cfg is not None)
    if verb == "check":
        return _check([of_cell(resolve(given), "check") for given in command.given])
    if run is None:
        return command.train() if verb == "train" else command.evaluate(None)
    return command.resume(Path(run)) if verb == "resume" else command.evaluate(Path(run))


def _check(configurations: Sequence[Settings]) -> int:
    with loading():
        from emergentmac.api.checking import check_parts  # torch takes seconds to load

    for settings in configurations:
        print(f"Conforms: {', '.join(check_parts(settings))}.")
    return 0


def _is_bare(word: str) -> bool:
    return "=" not in word and not word.startswith("~")


def _is_folder(word: str) -> bool:
    """Tells a run whose path holds `=` from an override."""
    return os.path.isdir(word)  # noqa: PTH112  # Path.is_dir raises on a long override
