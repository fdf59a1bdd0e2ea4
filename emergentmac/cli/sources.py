"""How Hydra reads the YAML files of `conf/` and of a user's `--config-dir`."""

from pathlib import Path

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from emergentmac.core.errors import ConfigError


class YamlSource(FileConfigSource):
    """Hydra's own reader misses the `# @package` line after a byte-order mark, and misplaces every key."""

    @staticmethod
    def scheme() -> str:
        return "yaml"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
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
        header = self._get_header_dict(text)
        if config_path.startswith("experiment/"):
            header["package"] = header["package"] or "_global_"
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, header)
