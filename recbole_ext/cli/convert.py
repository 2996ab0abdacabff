"""`recbole-ext convert`."""

import argparse
from collections.abc import Sequence

from recbole_ext.cli.arguments import Parser
from recbole_ext.conversion.options import Options, flag
from recbole_ext.errors import InputError, did_you_mean
from recbole_ext.settings import properties


def _parser() -> Parser:
    parser = Parser(
        "convert", "Turns an event log into a dataset. A column is a name, or a number from 1."
    )
    parser.usage = "%(prog)s LOG [LOG ...] --out dataset/NAME --user COLUMN --item COLUMN [OPTIONS]"
    parser.argument_default = argparse.SUPPRESS
    parser.add_argument(
        "log", nargs="+", metavar="LOG", help="CSV, TSV, gzip or Parquet files, or a glob"
    )
    parser.add_argument("--out", required=True, metavar="FOLDER", help="the dataset's folder")
    parser.add_argument("--preset", metavar="NAME", help=", ".join(properties.names("presets")))
    for name, field in Options.model_fields.items():
        text = (field.description or "").replace("%", "%%")
        if field.annotation in (bool, bool | None):
            parser.add_argument(
                flag(name), nargs="?", const="true", metavar="true|false", help=text
            )
        else:
            parser.add_argument(flag(name), metavar="X", help=text)
    return parser


HELP = _parser().format_help().rstrip()


def main(arguments: Sequence[str]) -> None:
    from recbole_ext.conversion import convert

    parsed, unknown = _parser().parse_known_intermixed_args(arguments)
    for argument in unknown:
        hint = did_you_mean(
            argument.partition("=")[0], map(flag, [*Options.model_fields, "preset"])
        )
        raise InputError(f"There is no option {argument}.{hint}")
    print(convert(**vars(parsed)))
