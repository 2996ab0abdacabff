"""An argument parser whose errors read like the plugin's others."""

import argparse
from typing import NoReturn

from recbole_ext.errors import InputError


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"recbole-ext {command}", description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\n\n{self.format_usage().strip()}")
