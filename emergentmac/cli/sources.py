"""How the YAML files of `conf/` and of a user's `--config-dir` are read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from emergentmac.cli.options import CONF
from emergentmac.core.errors import ConfigError


class YamlSource(FileConfigSource):
    """Hydra's own reader misses the `# @package` line after a byte-order mark, and misplaces every key."""

    @staticmethod
    def scheme() -> str:
        return "yaml"

    def load_config(self, config_path: str) -> ConfigResult:
        text, config = _read(Path(self.path, self._normalize_file_name(config_path)))
        header = self._get_header_dict(text)
        if config_path.startswith("experiment/"):
            header["package"] = header["package"] or "_global_"
            if "study" in config.keys():  # noqa: SIM118  # `in config` would expand a ${...}
                del config["study"]
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, header)


def experiments(config_dirs: Sequence[Path]) -> dict[str, Path]:
    """The file of each preset. As in Hydra, a user's hides a shipped one."""
    folders = (CONF, *reversed(config_dirs))
    return {path.stem: path for folder in folders for path in sorted(folder.glob("experiment/*.yaml"))}


def study_block(path: Path | None) -> dict[str, Any]:
    """What a preset declares for `reproduce`, which Hydra never sees."""
    preset: Any = OmegaConf.to_container(_read(path)[1]) if path else {}
    if not isinstance(block := preset.get("study", {}), dict):
        raise ConfigError(f"{path} has a study with no keys. See docs/reproduction.md.")
    return block


def _read(path: Path) -> tuple[str, DictConfig]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        config = OmegaConf.create(text)
    except UnicodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path}{line}: {error.problem}. Correct the file.") from error
    except (OSError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise ConfigError(f"{path} cannot be read: {str(error).splitlines()[0]}.") from error
    if not isinstance(config, DictConfig):
        raise ConfigError(f"{path} is a list. Write one `key: value` a line.")
    return text, config
