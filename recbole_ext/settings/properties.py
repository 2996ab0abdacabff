"""The YAML under properties/, where every default lives."""

from pathlib import Path

from recbole_ext.settings.parsing import Settings, read_yaml

# A wheel carries the folder inside the package; a checkout has it beside the package.
_PACKAGE = Path(__file__).parents[1]
ROOT = (_PACKAGE if (_PACKAGE / "properties").is_dir() else _PACKAGE.parent) / "properties"


def load(name: str) -> Settings:
    """The content of properties/<name>.yaml, which is empty if there is no such file."""
    path = ROOT / f"{name}.yaml"
    return read_yaml(path) if path.is_file() else {}


def names(folder: str) -> list[str]:
    """The names of the files in properties/<folder>/."""
    return sorted(path.stem for path in (ROOT / folder).glob("*.yaml"))
