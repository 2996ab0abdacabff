"""What a dataset's name stands for: a user's folder, a catalogue entry or RecBole's ml-100k."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recbole_ext.errors import InputError, did_you_mean
from recbole_ext.files import read_versioned_json
from recbole_ext.settings import properties, stock

BUNDLED = "ml-100k"
PARTS = "train", "valid", "test"
PROVENANCE_FILE = "recbole_ext.json"
PROVENANCE_FORMAT = 1


@dataclass(frozen=True)
class Source:
    name: str
    folder: Path

    @property
    def needs_fetching(self) -> bool:
        return not self.folder.exists() and self.name in properties.names("catalogue")

    @property
    def is_standard(self) -> bool:
        """Whether this is the very data that the shipped settings of its name were made for."""
        is_bundled = self.folder.is_relative_to(stock.root())
        return is_bundled or self.needs_fetching or self.provenance.get("catalogue") == self.name

    @property
    def form(self) -> str | None:
        """How the catalogue's dataset of this name is published."""
        return properties.load(f"catalogue/{self.name}").get("form")

    @property
    def provenance(self) -> dict[str, Any]:
        """What the catalogue or `convert` recorded in the folder, if either made it."""
        path = self.folder / PROVENANCE_FILE
        return read_versioned_json(path, PROVENANCE_FORMAT) if path.is_file() else {}

    def inter_files(self, parts: list[str] | None = None) -> list[Path]:
        """The files of `parts`. By default NAME.inter, or else the three pre-split files."""
        whole = self.folder / f"{self.name}.inter"
        split = [self.folder / f"{self.name}.{part}.inter" for part in parts or PARTS]
        return split if parts or (split[0].exists() and not whole.exists()) else [whole]

    def check(self) -> None:
        """Refuse a name that stands for nothing."""
        if (path := Path(self.name)).name != self.name:
            raise InputError(
                f"A dataset is a name: --dataset={path.name} --data_path={path.parent}"
            )
        if self.folder.is_dir() or self.needs_fetching:
            return
        problem = f"There is no dataset {self.name!r}: {self.folder} is not a folder."
        if url := stock.dataset_urls().get(self.name):
            raise InputError(f"{problem} RecBole's authors offer it at {url}; unpack it there.")
        known = [BUNDLED, *properties.names("catalogue"), *local_names(self.folder.parent)]
        raise InputError(problem + did_you_mean(self.name, known))


def local_names(data_path: Path) -> list[str]:
    """The datasets in `data_path`."""
    folders = {file.parent.name for file in data_path.glob("*/*.inter")}
    return sorted(name for name in folders if not name.startswith("."))
