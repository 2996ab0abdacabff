"""Reads arguments: fixed options with errors like the plugin's others, or any settings."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from recbole_ext.errors import InputError
from recbole_ext.settings.parsing import Settings, parse_arguments

_SHORT_OPTIONS = {"-m": "--model", "-d": "--dataset"}  # As in RecBole's scripts.


def parse_settings(arguments: Sequence[str]) -> Settings:
    return parse_arguments([_SHORT_OPTIONS.get(argument, argument) for argument in arguments])


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"recbole-ext {command}", description=description, allow_abbrev=False)

    def add_saved_model(self) -> None:
        self.add_argument(
            "run", metavar="RUN", help="a run's folder, or a copy of its folder `model`"
        )
        self.add_argument(
            "--device", default="cpu", help="to score on, such as cuda (default: cpu)"
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\n\n{self.format_usage().strip()}")
